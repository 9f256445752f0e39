/* Counts from marks, against those of the walk that passed the marks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "compiler/plugin/mark_routing.h"
#include "compiler/profile/module_profile.h"

enum {
    BLOCKS = 20,
    EDGES = 2 * BLOCKS,
    CALLS = 2000,
};

typedef struct {
    FlowEdge edges[EDGES];
    size_t edge_count;
    double walked[EDGES], counts[BLOCKS];
    bool lost[BLOCKS];
    GArray *observed;
} Graph;

static void graph_clear(Graph *graph)
{
    g_array_unref(graph->observed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Graph, graph_clear)

static void add_edge(Graph *graph, uint32_t from, uint32_t to, double guess)
{
    graph->edges[graph->edge_count++] = (FlowEdge){from, to, guess, 0};
}

static void add_count(Graph *graph, MarkCountKind kind, uint32_t from, uint32_t to,
                      uint64_t observations)
{
    graph->observed = graph->observed ?: g_array_new(FALSE, FALSE, sizeof(MarkCount));
    g_array_append_vals(graph->observed,
                        &(MarkCount){1, kind, from, to, 0, observations * OBSERVATION}, 1);
}

static MarkCounts counts_of(Graph *graph)
{
    mark_counts_sort(graph->observed);
    const MarkCount *first = (const MarkCount *)graph->observed->data;
    return (MarkCounts){first, first + graph->observed->len};
}

static void solve(Graph *graph, uint32_t block_count)
{
    mark_routing_solve(counts_of(graph), block_count, graph->edges, graph->edge_count,
                       graph->counts);
}

/* Each block leads to the next, and some also further on or back. */
static void make_random_graph(GRand *random, Graph *graph)
{
    add_edge(graph, ENTRY_NUMBER, 2, 1);
    for (uint32_t block = 2; block < BLOCKS - 1; block++) {
        uint32_t other = g_rand_int_range(random, MAX(block, 4) - 2, MIN(block + 4, BLOCKS));
        add_edge(graph, block, block + 1, other == block + 1 ? 1 : 0.5);
        if (other != block + 1)
            add_edge(graph, block, other, 0.5);
    }
    add_edge(graph, BLOCKS - 1, EXIT_NUMBER, 1);
}

static void walk(GRand *random, Graph *graph)
{
    for (uint32_t block = ENTRY_NUMBER, last = block; block != EXIT_NUMBER;) {
        size_t at = 0;
        while (graph->edges[at].from != block)
            at++;
        at += graph->edges[at].guess < 1 && g_rand_double(random) < 0.3;
        graph->walked[at] += OBSERVATION;
        block = graph->edges[at].to;
        if (graph->lost[block])
            continue;
        add_count(graph, COUNT_OF_TRANSITION, last, block, 1);
        if (block != EXIT_NUMBER)
            add_count(graph, COUNT_OF_BLOCK, block, 0, 1);
        last = block;
    }
}

static void with_every_mark_the_counts_are_exact(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 5; trial++) {
        g_auto(Graph) graph = {0};
        make_random_graph(random, &graph);
        for (int i = 0; i < CALLS; i++)
            walk(random, &graph);
        solve(&graph, BLOCKS);
        for (size_t i = 0; i < graph.edge_count; i++)
            assert_float_equal(graph.edges[i].count / graph.walked[i], 1, 1e-6);
    }
}

static void with_marks_lost_flow_is_still_conserved(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int trial = 0; trial < 10; trial++) {
        g_auto(Graph) graph = {0};
        make_random_graph(random, &graph);
        for (uint32_t block = 2; block < BLOCKS; block++)
            graph.lost[block] = g_rand_double(random) < 0.3;
        for (int i = 0; i < CALLS; i++)
            walk(random, &graph);
        solve(&graph, BLOCKS);
        double in[BLOCKS] = {0}, out[BLOCKS] = {0}, truth[BLOCKS] = {0};
        for (size_t i = 0; i < graph.edge_count; i++) {
            in[graph.edges[i].to] += graph.edges[i].count;
            out[graph.edges[i].from] += graph.edges[i].count;
            truth[graph.edges[i].to] += graph.walked[i];
        }
        for (uint32_t block = 2; block < BLOCKS; block++) {
            assert_float_equal(in[block] / out[block], 1, 0.02);
            if (!graph.lost[block])
                assert_float_equal(graph.counts[block] / truth[block], 1, 0.02);
        }
    }
}

/* Block 2 chooses between 3 and 4, which both lead to 5. */
static void make_diamond(Graph *graph, uint64_t calls)
{
    add_edge(graph, ENTRY_NUMBER, 2, 1);
    add_edge(graph, 2, 3, 0.25);
    add_edge(graph, 2, 4, 0.75);
    add_edge(graph, 3, 5, 1);
    add_edge(graph, 4, 5, 1);
    add_edge(graph, 5, EXIT_NUMBER, 1);
    add_count(graph, COUNT_OF_BLOCK, 2, 0, calls);
    add_count(graph, COUNT_OF_BLOCK, 5, 0, calls);
    add_count(graph, COUNT_OF_TRANSITION, ENTRY_NUMBER, 2, calls);
    add_count(graph, COUNT_OF_TRANSITION, 2, 5, calls);
    add_count(graph, COUNT_OF_TRANSITION, 5, EXIT_NUMBER, calls);
}

static uint32_t route_through(Graph *graph, uint32_t *route)
{
    return mark_routing_find_path(counts_of(graph), graph->edges, graph->edge_count, 2, 5, route);
}

static void a_conditional_move_keeps_the_guess_and_ends_a_path(void **state G_GNUC_UNUSED)
{
    g_auto(Graph) graph = {0};
    make_diamond(&graph, CALLS);
    solve(&graph, 6);
    assert_float_equal(graph.counts[3] / graph.counts[2], 0.25, 1e-6);
    uint32_t route[MAX_BLOCKS_BETWEEN_MARKS];
    assert_int_equal(route_through(&graph, route), 0);
}

static void an_unseen_side_is_rare_only_after_many_observations(void **state G_GNUC_UNUSED)
{
    for (uint64_t calls = 2; calls <= CALLS; calls *= 1000) {
        g_auto(Graph) graph = {0};
        make_diamond(&graph, calls);
        add_count(&graph, COUNT_OF_BLOCK, 4, 0, 0);
        solve(&graph, 6);
        assert_int_equal(graph.counts[4] > 0, calls == 2);
        assert_float_equal(graph.counts[3] / graph.counts[2], 1, 1e-6);
        uint32_t route[MAX_BLOCKS_BETWEEN_MARKS];
        assert_int_equal(route_through(&graph, route), 2);
        assert_int_equal(route[0], 3);
    }
}

static void a_block_that_must_have_run_gets_a_way_in(void **state G_GNUC_UNUSED)
{
    g_auto(Graph) graph = {0};
    make_diamond(&graph, CALLS);
    add_count(&graph, COUNT_OF_BLOCK, 4, 0, 0);
    graph.counts[4] = LEAST_COUNT;
    solve(&graph, 6);
    assert_true(graph.edges[2].count > 0 && graph.edges[4].count > 0);
}

static void a_loop_that_became_a_call_is_not_taken_for_dead(void **state G_GNUC_UNUSED)
{
    g_auto(Graph) graph = {0};
    add_edge(&graph, ENTRY_NUMBER, 2, 1);
    add_edge(&graph, 2, 3, 0.5);
    add_edge(&graph, 2, EXIT_NUMBER, 0.5);
    add_edge(&graph, 3, 2, 1);
    add_count(&graph, COUNT_OF_BLOCK, 2, 0, CALLS);
    add_count(&graph, COUNT_OF_TRANSITION, ENTRY_NUMBER, 2, CALLS);
    add_count(&graph, COUNT_OF_TRANSITION, 2, EXIT_NUMBER, CALLS);
    solve(&graph, 4);
    assert_float_equal(graph.counts[3] / graph.counts[ENTRY_NUMBER], 1, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_every_mark_the_counts_are_exact),
        cmocka_unit_test(with_marks_lost_flow_is_still_conserved),
        cmocka_unit_test(a_conditional_move_keeps_the_guess_and_ends_a_path),
        cmocka_unit_test(an_unseen_side_is_rare_only_after_many_observations),
        cmocka_unit_test(a_block_that_must_have_run_gets_a_way_in),
        cmocka_unit_test(a_loop_that_became_a_call_is_not_taken_for_dead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
