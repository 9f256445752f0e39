/* Flow repair and dominators, on random graphs, against what they are defined to be. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "compiler/balance.h"
#include "compiler/dominators.h"

enum {
    NODES = 24,
    TRIALS = 200,
    BLOCK_BYTES = 16,
};

static bool is_reached(const GArray *links, uint32_t node, uint32_t avoided)
{
    bool reached[NODES] = {avoided != 0};
    for (int round = 0; round < NODES; round++) {
        for (guint i = 0; i < links->len; i++) {
            Link link = g_array_index(links, Link, i);
            reached[link.to] |= reached[link.from] && link.to != avoided;
        }
    }
    return reached[node];
}

static void dominators_are_what_no_way_avoids(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < TRIALS / 4; trial++) {
        g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
        for (int i = 0; i < 2 * NODES; i++) {
            Link link = {g_rand_int_range(random, 0, NODES), g_rand_int_range(random, 0, NODES)};
            g_array_append_val(links, link);
        }
        g_autofree uint32_t *found = dominators_find(links, NODES, 0, false);
        for (uint32_t node = 1; node < NODES; node++) {
            assert_int_equal(found[node] != UNREACHED, is_reached(links, node, NODES));
            bool dominates[NODES] = {true};
            for (uint32_t at = node; at != 0 && at != UNREACHED; at = found[at])
                dominates[at] = true;
            for (uint32_t other = 0; found[node] != UNREACHED && other < NODES; other++)
                assert_int_equal(dominates[other], !is_reached(links, node, other));
        }
    }
}

static uint64_t start_of(uint32_t block)
{
    return (uint64_t)(block + 1) * BLOCK_BYTES;
}

/* Each block goes on to the next or to one other, and the last returns. */
static BlockGraph *random_function(GRand *random, int calls, double noise)
{
    uint32_t others[NODES];
    double weights[NODES][2] = {0};
    for (int i = 0; i < NODES; i++)
        others[i] = g_rand_int_range(random, MAX(i - 3, 0), NODES);
    for (int call = 0; call < calls; call++) {
        for (uint32_t at = 0; at != NODES - 1;) {
            bool taken = g_rand_int_range(random, 0, 4) == 0;
            weights[at][taken]++;
            at = taken ? others[at] : at + 1;
        }
    }
    BlockGraph *graph = g_new(BlockGraph, 1);
    *graph = (BlockGraph){g_array_new(FALSE, FALSE, sizeof(BasicBlock)),
                          g_array_new(FALSE, FALSE, sizeof(Arc)), 1};
    g_array_append_vals(graph->arcs, &(Arc){OUTSIDE_MODULE, start_of(0), TRANSFER_CALL, calls, 0},
                        1);
    for (uint32_t i = 0; i < NODES; i++) {
        BasicBlock block = {start_of(i), start_of(i + 1), weights[i][0] + weights[i][1]};
        g_array_append_val(graph->blocks, block);
        for (int taken = 0; taken < 2 && i < NODES - 1; taken++) {
            Arc arc = {block.end - 1, start_of(taken ? others[i] : i + 1), taken,
                       weights[i][taken] * g_rand_double_range(random, 1 - noise, 1 + noise), 0};
            g_array_append_val(graph->arcs, arc);
        }
    }
    Arc leave = {start_of(NODES) - 1, OUTSIDE_MODULE, TRANSFER_RETURN, calls, 0};
    g_array_append_val(graph->arcs, leave);
    return graph;
}

static void repaired_flow_is_conserved_and_close_to_the_truth(void **state G_GNUC_UNUSED)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(trial);
        double noise = trial % 2 ? 0.1 : 0;
        g_autoptr(BlockGraph) graph = random_function(random, 1000, noise);
        g_autoptr(GArray) truth = g_array_copy(graph->blocks);
        balance_flow(graph);

        double in[NODES + 1] = {0}, out[NODES + 1] = {0};
        for (guint i = 0; i < graph->arcs->len; i++) {
            const Arc *arc = &g_array_index(graph->arcs, Arc, i);
            assert_true(arc->weight >= 0);
            in[block_graph_find(graph, arc->to)] += arc->weight;
            out[block_graph_find(graph, arc->from)] += arc->weight;
        }
        /* The first block is left out: a callee's count does not change its callers'. */
        for (int i = 1; i < NODES - 1; i++) {
            double weight = g_array_index(graph->blocks, BasicBlock, i).weight;
            double true_weight = g_array_index(truth, BasicBlock, i).weight;
            assert_true(fabs(in[i] - weight) < 0.1 && fabs(out[i] - weight) < 0.1);
            assert_true(fabs(weight - true_weight) <= 4 * noise * true_weight);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dominators_are_what_no_way_avoids),
        cmocka_unit_test(repaired_flow_is_conserved_and_close_to_the_truth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
