/* docs/superblocks.md describes the method. */
#include "estimator/superblock_former.h"

#include "base/compare.h"
#include "estimator/superblock_graph.h"
#include "estimator/walker.h"

#define FREQUENT_SHARE (1.0 / 16) /* of a superblock's entries */
#define LEAST_SEED_SHARE 1e-4     /* of the hottest block's count: GCC's own bound of hot code */
#define SOLE_WAY_SHARE 0.9        /* of a block's count */

enum {
    MAX_ROUNDS = 4,
    MAX_STEPS = 512,
    LEAST_BUDGET_BASE = 4096, /* bytes: the hot loop of a tiny program may be all of it */
};

typedef struct {
    BlockFlow graph;
    Walker *walker;
    bool *in_trace;
    uint8_t *rounds; /* of each block, in the superblock at hand */
} Former;

/* A path as it grows. */
typedef struct {
    uint32_t block;
    double count;
    bool has_route; /* else it has taken no branch yet */
    Route route;
} Tip;

/* The likeliest outcome of the site after the path so far, and its probability. */
static double choose_edge(Former *former, Tip *tip, uint32_t site)
{
    const FlowGraph *flow = former->graph.flow;
    Route best = {0};
    double whole = tip->has_route ? tip->route.count : flow->sites[site].flow;
    const GArray *routes = tip->has_route ? walker_extend(former->walker, &tip->route, 1, 0) : NULL;
    for (guint i = 0; i < (routes ? routes->len : flow->sites[site].count); i++) {
        Route route = routes ? g_array_index(routes, Route, i)
                             : route_start(flow, flow->outcomes[flow->sites[site].first + i]);
        if (route.count > best.count && flow->site[route.step] == site)
            best = route;
    }
    tip->route = best;
    tip->route.count = 1;
    tip->has_route = true;
    return MIN(best.count / whole, 1);
}

static bool advance(Former *former, Tip *tip)
{
    const FlowGraph *flow = former->graph.flow;
    uint32_t site = former->graph.blocks[tip->block].site;
    if (site == NO_SITE) {
        tip->block++;
        return true;
    }
    uint32_t step = flow->outcomes[flow->sites[site].first];
    if (transfer_is_edge(&flow->corpus->transfers[step])) {
        double probability = choose_edge(former, tip, site);
        if (probability <= 0)
            return false;
        step = tip->route.step;
        /* Whatever a call's target, the function goes on after it. */
        tip->count *= transfer_is_call(&flow->corpus->transfers[step]) ? 1 : probability;
    } else if (!tip->has_route) {
        tip->route = route_start(flow, step);
        tip->has_route = true;
    }
    tip->block = former->graph.after[step];
    return tip->block != NO_BLOCK;
}

/*
 * The blocks of one round of a loop are equally hot but for the noise, which would seed the trace
 * anywhere in it. So it begins as far back as the code is still about as hot.
 */
static uint32_t find_head(const Former *former, uint32_t seed)
{
    const BlockNode *blocks = former->graph.blocks;
    uint32_t head = seed;
    for (uint32_t at = seed, steps = 0; steps < MAX_STEPS && !blocks[at].heads_loop; steps++) {
        at = blocks[at].before;
        if (at == NO_BLOCK || former->in_trace[at])
            break;
        if (blocks[at].count >= blocks[seed].count * SOLE_WAY_SHARE)
            head = at;
    }
    return head;
}

/* The way by which a block is nearly always entered tells something of what follows. */
static Tip start_at(const Former *former, uint32_t head)
{
    const FlowGraph *flow = former->graph.flow;
    const BlockNode *block = &former->graph.blocks[head];
    Tip tip = {.block = head, .count = block->count};
    if (block->step_before != NO_STEP && block->flow_before >= SOLE_WAY_SHARE * block->count) {
        tip.route = route_start(flow, block->step_before);
        tip.has_route = true;
    }
    return tip;
}

static Superblock grow(Former *former, uint32_t head)
{
    Superblock superblock = {g_array_new(FALSE, FALSE, sizeof(SuperblockStep)), 0};
    uint32_t visited[MAX_STEPS], length = 0;
    Tip tip = start_at(former, head);
    double frequent = tip.count * FREQUENT_SHARE;
    bool is_trace = true, copied = false;
    do {
        const BlockNode *block = &former->graph.blocks[tip.block];
        is_trace &= !former->in_trace[tip.block] && (length == 0 || !block->heads_loop);
        if (!is_trace && (tip.count <= frequent || former->rounds[tip.block] == MAX_ROUNDS))
            break;
        former->in_trace[tip.block] |= is_trace;
        former->rounds[tip.block]++;
        superblock.trace_length += is_trace;
        copied |= length > 0 && (!is_trace || block->ways_in > 1);
        SuperblockStep step = {block->start, block->end, tip.count, copied};
        g_array_append_val(superblock.steps, step);
        visited[length++] = tip.block;
    } while (length < MAX_STEPS && advance(former, &tip));
    while (length > 0)
        former->rounds[visited[--length]] = 0;
    return superblock;
}

static int hottest_block_first(const void *left, const void *right, void *blocks)
{
    double a = ((const BlockNode *)blocks)[*(const uint32_t *)left].count;
    double b = ((const BlockNode *)blocks)[*(const uint32_t *)right].count;
    return COMPARE(b, a);
}

static GArray *list_seeds(const BlockFlow *graph, uint32_t module, uint64_t *bytes)
{
    GArray *seeds = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < graph->count; i++) {
        if (module >= MAX_MODULES || code_module(graph->blocks[i].start) == module) {
            g_array_append_val(seeds, i);
            *bytes += graph->blocks[i].end - graph->blocks[i].start;
        }
    }
    g_array_sort_with_data(seeds, hottest_block_first, graph->blocks);
    return seeds;
}

static int hottest_step_first(const void *left, const void *right)
{
    double a = (*(SuperblockStep *const *)left)->count,
           b = (*(SuperblockStep *const *)right)->count;
    return COMPARE(b, a);
}

/* The budget goes to the copies that would run most. Counts only fall along a superblock. */
static void keep_within(GArray *superblocks, uint64_t budget)
{
    g_autoptr(GPtrArray) copies = g_ptr_array_new();
    for (guint i = 0; i < superblocks->len; i++) {
        GArray *steps = g_array_index(superblocks, Superblock, i).steps;
        for (guint j = 0; j < steps->len; j++)
            if (g_array_index(steps, SuperblockStep, j).copied)
                g_ptr_array_add(copies, &g_array_index(steps, SuperblockStep, j));
    }
    g_ptr_array_sort(copies, hottest_step_first); /* stable */
    uint64_t spent = 0;
    for (guint i = 0; i < copies->len; i++) {
        SuperblockStep *copy = copies->pdata[i];
        spent += copy->end - copy->start;
        copy->count = spent <= budget ? copy->count : 0;
    }
}

static GArray *without_dropped_steps(GArray *formed)
{
    GArray *kept = superblocks_new();
    for (guint i = 0; i < formed->len; i++) {
        Superblock superblock = g_array_index(formed, Superblock, i);
        guint length = 0;
        while (length < superblock.steps->len && superblock_step(&superblock, length)->count > 0)
            length++;
        superblock.trace_length = MIN(superblock.trace_length, length);
        if (length >= 2) {
            g_array_ref(g_array_set_size(superblock.steps, length));
            g_array_append_val(kept, superblock);
        }
    }
    return kept;
}

static int most_entered_first(const void *left, const void *right)
{
    double a = superblock_step(left, 0)->count, b = superblock_step(right, 0)->count;
    return COMPARE(b, a);
}

GArray *superblocks_form(const FlowGraph *flow, uint32_t module, uint32_t growth_percent)
{
    g_auto(BlockFlow) graph = block_flow_build(flow);
    g_autoptr(Walker) walker = walker_new(flow, true);
    g_autofree bool *in_trace = g_new0(bool, graph.count + 1);
    g_autofree uint8_t *rounds = g_new0(uint8_t, graph.count + 1);
    Former former = {graph, walker, in_trace, rounds};

    uint64_t bytes = 0;
    g_autoptr(GArray) seeds = list_seeds(&graph, module, &bytes);
    g_autoptr(GArray) formed = superblocks_new();
    for (guint i = 0; i < seeds->len; i++) {
        uint32_t seed = g_array_index(seeds, uint32_t, i);
        if (graph.blocks[seed].count <
            LEAST_SEED_SHARE * graph.blocks[g_array_index(seeds, uint32_t, 0)].count)
            break;
        while (!in_trace[seed]) {
            Superblock superblock = grow(&former, find_head(&former, seed));
            g_array_append_val(formed, superblock);
        }
    }
    keep_within(formed, MAX(bytes, LEAST_BUDGET_BASE) * growth_percent / 100);
    GArray *result = without_dropped_steps(formed);
    g_array_sort(result, most_entered_first);
    return result;
}
