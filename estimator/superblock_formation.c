/*
 * Forms superblocks as Pang and Sun do, on blocks of machine code.
 *
 * Trace selection: the hottest block that is in no trace seeds one, which grows by the likeliest
 * successor of the whole path so far. It stops at a block of another trace or at the head of a
 * loop, so traces are disjoint. Enlargement: the superblock grows on in the same way, into other
 * traces and round loops, while enough of its entries still follow it. Tail duplication: from the
 * first block that has another way in, it needs copies.
 *
 * Modes: where a few long paths from one head take most of its runs, as the values of a mode word
 * make them, the likeliest would be the only one to get a superblock. So the others get one too.
 *
 * Counts only fall along a superblock. So when the coldest copies are dropped to meet the budget,
 * each superblock loses a tail, and what is left still has a single entry.
 */
#include "base/compare.h"
#include "estimator/block_flow.h"
#include "estimator/markov_chain.h"
#include "estimator/methods.h"
#include "estimator/superblock.h"

#define FREQUENT_SHARE (1.0 / 16) /* of a superblock's entries */
#define LEAST_SEED_SHARE 1e-4     /* of the hottest block's count: GCC's own bound of hot code */
#define LEAST_MODE_SHARE 0.1      /* of a head's count */
#define LEAST_MODES_SHARE 0.8     /* of all of them */
#define SOLE_WAY_SHARE 0.9        /* of a block's count */

enum {
    MAX_ROUNDS = 4,
    MAX_STEPS = 512,
    MAX_MODES = 6,
    LEAST_MODE_STEPS = 8,
    /* A chain is renewed at this size, which grows with the cost of renewing it. */
    CHAIN_BYTES_PER_STEP = 32,
    LEAST_CHAIN_BYTES = 16 << 20,
    MOST_CHAIN_BYTES = 56 << 20,
    LEAST_BUDGET_BASE = 4096, /* bytes: the hot loop of a tiny program may be all of it */
};

typedef struct {
    BlockFlow graph;
    MarkovChain *chain;
    guint owned_before_chain; /* how many of the set's allocations are not the chain's */
    bool *in_trace;
    uint8_t *rounds; /* of each block, in the superblock at hand */
} Formation;

/* The end of a growing superblock. */
typedef struct {
    uint32_t block;
    double count;
    double left_behind; /* the runs that took the second likeliest way at its last branch */
    bool has_state;     /* else it has taken no branch yet */
    ChainState state;
} TraceEnd;

/* A path from a head, by the steps at which it takes the second likeliest way. */
typedef struct {
    uint32_t turns[MAX_MODES], turn_count;
} Mode;

/* Those that have been found from one head. The first is the likeliest path. */
typedef struct {
    Mode modes[MAX_MODES];
    uint32_t count; /* it may exceed the room */
} ModeList;

/* The likeliest outcome of the site after the path so far, or the next if `turns`; and its
 * probability. */
static double choose_edge(Formation *formation, TraceEnd *end, uint32_t site, bool turns)
{
    const FlowGraph *flow = formation->graph.flow;
    ChainState best = {0}, second = {0};
    double whole = end->has_state ? end->state.count : flow->sites[site].flow;
    const GArray *states =
        end->has_state ? markov_chain_extend(formation->chain, &end->state, 1, 0) : NULL;
    for (guint i = 0; i < (states ? states->len : flow->sites[site].count); i++) {
        ChainState state =
            states ? g_array_index(states, ChainState, i)
                   : chain_state_start(flow, flow->outcomes[flow->sites[site].first + i]);
        if (flow->site[state.step] != site || state.count <= second.count)
            continue;
        second = state.count > best.count ? best : state;
        best = state.count > best.count ? state : best;
    }
    end->left_behind = end->count * MIN(second.count / whole, 1);
    best = turns ? second : best;
    end->state = best;
    end->state.count = 1;
    end->has_state = true;
    return MIN(best.count / whole, 1);
}

static bool take_successor(Formation *formation, TraceEnd *end, bool turns)
{
    const FlowGraph *flow = formation->graph.flow;
    end->left_behind = 0;
    uint32_t site = formation->graph.blocks[end->block].site;
    if (site == NO_SITE) {
        end->block++;
        return true;
    }
    uint32_t step = flow->outcomes[flow->sites[site].first];
    if (transfer_is_edge(&flow->set->transfers[step])) {
        double probability = choose_edge(formation, end, site, turns);
        if (probability <= 0)
            return false;
        step = end->state.step;
        /* Whatever a call's target, the function goes on after it. */
        bool is_call = transfer_is_call(&flow->set->transfers[step]);
        end->count *= is_call ? 1 : probability;
        end->left_behind = is_call ? 0 : end->left_behind;
    } else if (!end->has_state) {
        end->state = chain_state_start(flow, step);
        end->has_state = true;
    }
    end->block = formation->graph.after[step];
    return end->block != NO_BLOCK;
}

/*
 * The blocks of one round of a loop are equally hot but for sampling error, which would seed the
 * trace anywhere in it. So it begins as far back as the code is still about as hot.
 */
static uint32_t find_head(const Formation *formation, uint32_t seed)
{
    const BlockNode *blocks = formation->graph.blocks;
    uint32_t head = seed;
    for (uint32_t at = seed, steps = 0; steps < MAX_STEPS && !blocks[at].heads_loop; steps++) {
        at = blocks[at].before;
        if (at == NO_BLOCK || formation->in_trace[at])
            break;
        if (blocks[at].count >= blocks[seed].count * SOLE_WAY_SHARE)
            head = at;
    }
    return head;
}

/* If one step nearly always enters the head, it is the first context of what follows. */
static TraceEnd start_at(const Formation *formation, uint32_t head)
{
    const FlowGraph *flow = formation->graph.flow;
    const BlockNode *block = &formation->graph.blocks[head];
    TraceEnd end = {.block = head, .count = block->count};
    if (block->step_before != NO_STEP && block->flow_before >= SOLE_WAY_SHARE * block->count) {
        end.state = chain_state_start(flow, block->step_before);
        end.has_state = true;
    }
    return end;
}

static Superblock grow(Formation *formation, uint32_t head)
{
    Superblock superblock = {g_array_new(FALSE, FALSE, sizeof(SuperblockStep)), 0};
    uint32_t visited[MAX_STEPS], length = 0;
    TraceEnd end = start_at(formation, head);
    double frequent = end.count * FREQUENT_SHARE;
    bool is_trace = true, copied = false;
    do {
        const BlockNode *block = &formation->graph.blocks[end.block];
        is_trace &= !formation->in_trace[end.block] && (length == 0 || !block->heads_loop);
        if (!is_trace && (end.count <= frequent || formation->rounds[end.block] == MAX_ROUNDS))
            break;
        formation->in_trace[end.block] |= is_trace;
        formation->rounds[end.block]++;
        superblock.trace_length += is_trace;
        copied |= length > 0 && (!is_trace || block->ways_in > 1);
        SuperblockStep step = {block->start, block->end, end.count, copied};
        g_array_append_val(superblock.steps, step);
        visited[length++] = end.block;
    } while (length < MAX_STEPS && take_successor(formation, &end, false));
    while (length > 0)
        formation->rounds[visited[--length]] = 0;
    return superblock;
}

/* Follows one mode for one round, and lists those that part from it after its own last turn. */
static Superblock follow_mode(Formation *formation, uint32_t head, ModeList *list, uint32_t index)
{
    Superblock superblock = {g_array_new(FALSE, FALSE, sizeof(SuperblockStep)), 0};
    const Mode mode = list->modes[index];
    uint32_t visited[MAX_STEPS], length = 0, turn = 0;
    TraceEnd end = start_at(formation, head);
    double least = end.count * LEAST_MODE_SHARE;
    for (bool goes_on = true; goes_on && length < MAX_STEPS && list->count <= MAX_MODES;) {
        const BlockNode *block = &formation->graph.blocks[end.block];
        if (formation->rounds[end.block] > 0 || (length > 0 && block->heads_loop))
            break;
        formation->rounds[end.block]++;
        visited[length++] = end.block;
        g_array_append_vals(superblock.steps,
                            &(SuperblockStep){block->start, block->end, end.count, length > 1}, 1);
        bool is_past_turns = turn == mode.turn_count,
             turns = !is_past_turns && mode.turns[turn] == length;
        turn += turns;
        goes_on = take_successor(formation, &end, turns);
        if (is_past_turns && end.left_behind >= least && list->count++ < MAX_MODES) {
            Mode *other = &list->modes[list->count - 1];
            *other = mode;
            other->turns[other->turn_count++] = length;
        }
    }
    while (length > 0)
        formation->rounds[visited[--length]] = 0;
    return superblock;
}

static void add_modes(Formation *formation, uint32_t head, GArray *formed)
{
    ModeList list = {.count = 1};
    g_autoptr(GArray) modes = superblocks_new();
    double covered = 0;
    for (uint32_t i = 0; i < list.count; i++) {
        Superblock mode = follow_mode(formation, head, &list, i);
        g_array_append_val(modes, mode);
        if (list.count > MAX_MODES || mode.steps->len < LEAST_MODE_STEPS)
            return;
        covered += superblock_completion(&mode);
    }
    /* The first is the start of the head's own superblock. */
    for (guint i = 1; i < modes->len && covered >= LEAST_MODES_SHARE; i++) {
        g_array_ref(g_array_index(modes, Superblock, i).steps);
        g_array_append_val(formed, g_array_index(modes, Superblock, i));
    }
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

/* The budget goes to the copies that would run most. The others get a count of 0. */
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

/* Later superblocks seldom need the contexts of earlier ones, and a full tree would learn no more.
 */
static void renew_large_chain(Formation *formation)
{
    const FlowGraph *flow = formation->graph.flow;
    size_t bytes = (size_t)CHAIN_BYTES_PER_STEP * flow->set->step_count;
    if (markov_chain_bytes(formation->chain) < CLAMP(bytes, LEAST_CHAIN_BYTES, MOST_CHAIN_BYTES))
        return;
    markov_chain_free(formation->chain);
    g_ptr_array_set_size(flow->set->memory, (int)formation->owned_before_chain);
    formation->chain = markov_chain_new(flow, true);
}

GArray *superblocks_form(const FlowGraph *flow, uint32_t module, uint32_t growth_percent)
{
    BlockFlow graph = block_flow_build(flow);
    guint owned = flow->set->memory->len;
    g_autofree bool *in_trace = g_new0(bool, graph.count + 1);
    g_autofree uint8_t *rounds = g_new0(uint8_t, graph.count + 1);
    Formation formation = {graph, markov_chain_new(flow, true), owned, in_trace, rounds};

    uint64_t bytes = 0;
    g_autoptr(GArray) seeds = list_seeds(&graph, module, &bytes);
    g_autoptr(GArray) formed = superblocks_new();
    for (guint i = 0; i < seeds->len; i++) {
        uint32_t seed = g_array_index(seeds, uint32_t, i);
        if (graph.blocks[seed].count <
            LEAST_SEED_SHARE * graph.blocks[g_array_index(seeds, uint32_t, 0)].count)
            break;
        while (!in_trace[seed]) {
            renew_large_chain(&formation);
            uint32_t head = find_head(&formation, seed);
            Superblock superblock = grow(&formation, head);
            g_array_append_val(formed, superblock);
            add_modes(&formation, head, formed);
        }
    }
    markov_chain_free(formation.chain);
    keep_within(formed, MAX(bytes, LEAST_BUDGET_BASE) * growth_percent / 100);
    GArray *result = without_dropped_steps(formed);
    g_array_sort(result, most_entered_first);
    return result;
}
