/*
 * The profile counts transitions: how often the mark of one block was followed by that of another.
 * If every block had kept its mark, each transition would be one edge. But optimization loses
 * marks. A block loses all of its own when it becomes a conditional move, and one copy loses them
 * when a jump is threaded through it. So a transition stands for some route through the flow graph.
 * If `if (c) x = a; else x = b;` became a conditional move, the profile has one transition from the
 * test to the join, and the routes are the two arms.
 *
 * A route is plausible if the blocks inside it have no marks, since theirs would have been seen. So
 * the best routes are those that skip the fewest marks, and a transition's count is divided among
 * them in proportion to the probabilities that GCC had guessed. Routes are not listed one by one.
 * All transitions from one source block are handled together, by the forward-backward algorithm:
 *
 * 1. A breadth-first search finds the region, which is the blocks within reach of the source, each
 *    with the fewest marks that must be skipped to get there. It skips one more mark at a time,
 *    until it has the ends of all the transitions or has skipped MAX_MARKS_SKIPPED. An edge is
 *    usable if a route over it arrives with that least number.
 * 2. The forward pass gives each block the summed probability of the usable routes from the source.
 * 3. Each transition's count is divided by that probability at its end.
 * 4. The backward pass gives each block the sum of those quotients over the routes that go on from
 *    it.
 * 5. An edge gains the forward value of its start, times its probability, times the backward value
 *    of its end. That is the sum of the shares of all routes through it.
 *
 * Each route adds the same amount to all of its edges, so flow is conserved at the blocks inside
 * it. This is exact unless the region has a loop, which is followed for only SWEEPS_OF_A_LOOP
 * rounds. With all marks present, every edge gets exactly its count.
 *
 * Two last steps make up for what sampling misses.
 * Each block that ran gets a path of edges with counts from the entry. And if a block was seldom
 * seen, each edge out of it that no sample took gets a small count.
 *
 * The counts are untrusted: they may name blocks that do not exist, or transitions that no route
 * explains. Only the graph is GCC's own. A false count makes code slower, but never wrong.
 */
#include "compiler/plugin/mark_routing.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#include "base/binary_search.h"
#include "base/compare.h"

#define LEAST_GUESS 1e-6

enum {
    MAX_MARKS_SKIPPED = 2,
    MAX_REGION_BLOCKS = 4096,
    MAX_EDGES_TRIED = 4096, /* for one path */
    SWEEPS_OF_A_LOOP = 12,
    CONVINCING_OBSERVATIONS = 32,
};

typedef struct RoutedEdge {
    uint32_t from, to;
    double guess, count;
    struct RoutedEdge *next_out, *next_in; /* with the same `from`, and with the same `to` */
} RoutedEdge;

#define FOR_EACH_ROUTED_EDGE(edge, solver, block, side)                                            \
    for (RoutedEdge * (edge) = (solver)->blocks[block].side; edge; (edge) = (edge)->next_##side)

typedef struct {
    RoutedEdge *out, *in;
    bool has_mark;
    double observed; /* the count of that mark */
    /* The rest holds only while the region with this number is the current one. */
    uint32_t region;
    uint32_t skipped; /* marks on the way here */
    double forward, backward;
    double pending; /* the part of `forward` that is yet to be passed on */
    double ending;  /* the count of the transitions that end here, divided by `forward` */
} RoutedBlock;

typedef struct {
    RoutedBlock *blocks;
    uint32_t region, source;
    GArray *members;     /* uint32_t: the region's blocks, in the end by number */
    bool source_repeats; /* a transition leads from it to itself */
} Solver;

static bool is_member(const Solver *solver, uint32_t block)
{
    return solver->blocks[block].region == solver->region;
}

static void enter_successors(Solver *solver, uint32_t block, uint32_t skipped)
{
    FOR_EACH_ROUTED_EDGE (edge, solver, block, out) {
        RoutedBlock *next = &solver->blocks[edge->to];
        if (is_member(solver, edge->to) || solver->members->len >= MAX_REGION_BLOCKS)
            continue;
        *next = (RoutedBlock){next->out,      next->in,       next->has_mark,
                              next->observed, solver->region, .skipped = skipped};
        g_array_append_val(solver->members, edge->to);
    }
}

static bool has_all_ends(const Solver *solver, MarkCounts transitions)
{
    for (const MarkCount *transition = transitions.begin; transition < transitions.end;
         transition++)
        if (!is_member(solver, transition->to))
            return false;
    return true;
}

/*
 * Whether going on from this block counts as skipping a mark. The exit does, so that a route within
 * one call is preferred. The source does only if its mark was seen to follow itself. Otherwise it
 * may head a loop that became a call of memset(), whose mark ran once for all the rounds.
 */
static bool is_barrier(const Solver *solver, uint32_t block)
{
    return block == EXIT_NUMBER ||
           (solver->blocks[block].has_mark && (block != solver->source || solver->source_repeats));
}

static int by_number(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void find_region(Solver *solver, MarkCounts transitions)
{
    GArray *members = g_array_set_size(solver->members, 0);
    solver->region++;
    solver->source = transitions.begin->from;
    solver->source_repeats = false;
    for (const MarkCount *transition = transitions.begin; transition < transitions.end;
         transition++)
        solver->source_repeats |= transition->to == solver->source;
    enter_successors(solver, solver->source, 0);
    /* What seems to come from the entry may be only a sample that began in the middle. */
    uint32_t most = solver->source == ENTRY_NUMBER ? 1 : MAX_MARKS_SKIPPED;
    for (guint skipped = 0, first = 0;; skipped++) {
        for (guint i = first; i < members->len; i++)
            if (!is_barrier(solver, g_array_index(members, uint32_t, i)))
                enter_successors(solver, g_array_index(members, uint32_t, i), skipped);
        if (skipped == most || has_all_ends(solver, transitions))
            break;
        for (guint end = members->len; first < end; first++)
            if (is_barrier(solver, g_array_index(members, uint32_t, first)))
                enter_successors(solver, g_array_index(members, uint32_t, first), skipped + 1);
    }
    g_array_sort(members, by_number);
}

/* The edge's probability if it is on a best route, or else 0. */
static double usable(const Solver *solver, const RoutedEdge *edge, bool from_start)
{
    uint32_t skipped =
        from_start ? 0 : solver->blocks[edge->from].skipped + is_barrier(solver, edge->from);
    return is_member(solver, edge->to) && solver->blocks[edge->to].skipped == skipped
               ? fmax(edge->guess, LEAST_GUESS)
               : 0;
}

/* Blocks are numbered in reverse postorder, so each sweep goes once more round the loops. */
static void run_forward(Solver *solver)
{
    FOR_EACH_ROUTED_EDGE (edge, solver, solver->source, out)
        solver->blocks[edge->to].pending += usable(solver, edge, true);
    bool has_loop = true;
    for (int sweep = 0; sweep < SWEEPS_OF_A_LOOP && has_loop; sweep++) {
        has_loop = false;
        for (guint i = 0; i < solver->members->len; i++) {
            uint32_t number = g_array_index(solver->members, uint32_t, i);
            RoutedBlock *block = &solver->blocks[number];
            double fresh = block->pending;
            block->forward += fresh;
            block->pending = 0;
            FOR_EACH_ROUTED_EDGE (edge, solver, number, out) {
                double onward = fresh * usable(solver, edge, false);
                solver->blocks[edge->to].pending += onward;
                has_loop |= onward > 0 && edge->to <= number;
            }
        }
    }
}

/*
 * Where GCC merged two equal blocks, control passes the mark of the wrong one, to which no route
 * may lead. Such a count is shared among the blocks that ran and can be reached without skipping a
 * mark.
 */
static void place_endings(Solver *solver, MarkCounts transitions)
{
    double unroutable = 0, total = 0;
    for (const MarkCount *transition = transitions.begin; transition < transitions.end;
         transition++) {
        RoutedBlock *end = &solver->blocks[transition->to];
        if (is_member(solver, transition->to) && end->forward > 0)
            end->ending += (double)transition->count / end->forward;
        else if (solver->source != ENTRY_NUMBER)
            unroutable += (double)transition->count;
    }
    for (int round = 0; round < 2 && unroutable > 0; round++) {
        for (guint i = 0; i < solver->members->len; i++) {
            RoutedBlock *block = &solver->blocks[g_array_index(solver->members, uint32_t, i)];
            if (block->skipped > 0 || block->observed <= 0 || block->forward <= 0)
                continue;
            if (round == 0)
                total += block->observed;
            else
                block->ending += unroutable * block->observed / total / block->forward;
        }
    }
}

static void run_backward(Solver *solver)
{
    const uint32_t *members = (const uint32_t *)solver->members->data;

    bool changed = true;
    for (int sweep = 0; sweep < SWEEPS_OF_A_LOOP && changed; sweep++) {
        changed = false;
        for (guint i = solver->members->len; i-- > 0;) {
            RoutedBlock *block = &solver->blocks[members[i]];
            double backward = block->ending;
            FOR_EACH_ROUTED_EDGE (edge, solver, members[i], out)
                backward += usable(solver, edge, false) * solver->blocks[edge->to].backward;
            changed |= backward > block->backward;
            block->backward = backward;
        }
    }
    FOR_EACH_ROUTED_EDGE (edge, solver, solver->source, out)
        edge->count += usable(solver, edge, true) * solver->blocks[edge->to].backward;
    for (guint i = 0; i < solver->members->len; i++)
        FOR_EACH_ROUTED_EDGE (edge, solver, members[i], out)
            edge->count += solver->blocks[members[i]].forward * usable(solver, edge, false) *
                           solver->blocks[edge->to].backward;
}

static void route_transitions(Solver *solver, MarkCounts all, uint32_t block_count)
{
    FOR_EACH_GROUP (some, all) {
        MarkCounts valid = some;
        while (valid.end > valid.begin && valid.end[-1].to >= block_count)
            valid.end--;
        if (valid.end == valid.begin || valid.begin->from >= block_count)
            continue;
        find_region(solver, valid);
        run_forward(solver);
        place_endings(solver, valid);
        run_backward(solver);
    }
}

static double flow_out_of(const Solver *solver, uint32_t block)
{
    double sum = 0;
    FOR_EACH_ROUTED_EDGE (edge, solver, block, out)
        sum += edge->count;
    return sum;
}

static void count_blocks(const Solver *solver, uint32_t block_count, double *counts)
{
    for (uint32_t block = 0; block < block_count; block++) {
        double in = 0;
        FOR_EACH_ROUTED_EDGE (edge, solver, block, in)
            in += edge->count;
        counts[block] = fmax(fmax(counts[block], solver->blocks[block].observed),
                             fmax(in, flow_out_of(solver, block)));
    }
}

/* A block that ran was reached from the entry, even if no sample saw how. */
static void connect_to_entry(const Solver *solver, uint32_t block_count, double *counts)
{
    for (uint32_t block = block_count - 1; block > EXIT_NUMBER; block--) {
        RoutedEdge *best = NULL;
        FOR_EACH_ROUTED_EDGE (edge, solver, block, in) {
            if (edge->from < block &&
                (!best || (COMPARE(edge->count, best->count)
                               ?: COMPARE(counts[edge->from], counts[best->from])) > 0))
                best = edge;
        }
        if (best && counts[block] > 0) {
            best->count = fmax(best->count, LEAST_COUNT);
            counts[best->from] = fmax(counts[best->from], LEAST_COUNT);
            counts[block] = fmax(counts[block], LEAST_COUNT);
        }
    }
    counts[ENTRY_NUMBER] = fmax(counts[ENTRY_NUMBER], LEAST_COUNT);
}

/* After only a few observations of a block, a way out that none of them took is still likely. */
static void guess_unseen_ways(const Solver *solver, uint32_t block_count, double *counts)
{
    for (uint32_t block = 0; block < block_count; block++) {
        double seen = flow_out_of(solver, block);
        if (block == EXIT_NUMBER || seen >= CONVINCING_OBSERVATIONS * OBSERVATION)
            continue;
        FOR_EACH_ROUTED_EDGE (edge, solver, block, out) {
            if (edge->count <= 0)
                edge->count = edge->guess * (seen > 0 ? LEAST_COUNT : counts[block]);
            counts[edge->to] = fmax(counts[edge->to], edge->count);
        }
    }
}

void mark_routing_solve(MarkCounts observed, uint32_t block_count, FlowEdge *edges,
                        size_t edge_count, double *counts)
{
    g_autofree RoutedEdge *all = g_new(RoutedEdge, edge_count + 1);
    g_autofree RoutedBlock *blocks = g_new0(RoutedBlock, block_count);
    /* An inlined call may be followed by another, so one more edge leads from exit to entry. */
    for (size_t i = edge_count + 1; i-- > 0;) {
        FlowEdge edge = i < edge_count ? edges[i] : (FlowEdge){EXIT_NUMBER, ENTRY_NUMBER, 1, 0};
        g_assert(edge.from < block_count && edge.to < block_count);
        all[i] = (RoutedEdge){edge.from,         edge.to, edge.guess, 0, blocks[edge.from].out,
                              blocks[edge.to].in};
        blocks[edge.from].out = blocks[edge.to].in = &all[i];
    }
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Solver solver = {blocks, .members = members};

    MarkCounts marks = mark_counts_of_kind(observed, COUNT_OF_BLOCK);
    for (const MarkCount *mark = marks.begin; mark < marks.end; mark++)
        if (mark->from < block_count) {
            blocks[mark->from].has_mark = true;
            blocks[mark->from].observed = (double)mark->count;
        }
    route_transitions(&solver, mark_counts_of_kind(observed, COUNT_OF_TRANSITION), block_count);
    all[edge_count].count = 0;
    count_blocks(&solver, block_count, counts);
    connect_to_entry(&solver, block_count, counts);
    guess_unseen_ways(&solver, block_count, counts);
    for (size_t i = 0; i < edge_count; i++)
        edges[i].count = all[i].count;
}

typedef struct {
    MarkCounts marks;
    const FlowEdge *edges, *end;
    uint32_t goal, tried;
    uint32_t route[MAX_BLOCKS_BETWEEN_MARKS], best[MAX_BLOCKS_BETWEEN_MARKS];
    uint32_t best_length, best_skipped;
    bool is_tied;
} PathSearch;

static int by_block(const void *block, const void *mark)
{
    return COMPARE(*(const uint32_t *)block, ((const MarkCount *)mark)->from);
}

static bool has_mark(const PathSearch *search, uint32_t block)
{
    return bsearch(&block, search->marks.begin, search->marks.end - search->marks.begin,
                   sizeof(MarkCount), by_block);
}

/* A depth-first search, which gives up on routes that skip more marks than the best so far. */
static void extend(PathSearch *search, uint32_t block, uint32_t length, uint32_t skipped)
{
    size_t first = FIRST_INDEX(i, search->end - search->edges, search->edges[i].from >= block);
    for (const FlowEdge *edge = search->edges + first;
         edge < search->end && edge->from == block && skipped <= search->best_skipped; edge++) {
        if (++search->tried > MAX_EDGES_TRIED)
            return;
        search->route[length] = edge->to;
        if (edge->to == search->goal) {
            search->is_tied = search->best_length > 0 && skipped == search->best_skipped;
            search->best_length = length + 1;
            search->best_skipped = skipped;
            memcpy(search->best, search->route, sizeof search->best);
        } else if (length + 1 < MAX_BLOCKS_BETWEEN_MARKS) {
            extend(search, edge->to, length + 1, skipped + has_mark(search, edge->to));
        }
    }
}

uint32_t mark_routing_find_path(MarkCounts observed, const FlowEdge *edges, size_t edge_count,
                                uint32_t from, uint32_t to,
                                uint32_t route[MAX_BLOCKS_BETWEEN_MARKS])
{
    PathSearch search = {mark_counts_of_kind(observed, COUNT_OF_BLOCK), edges, edges + edge_count,
                         to, .best_skipped = MAX_MARKS_SKIPPED};
    extend(&search, from, 0, 0);
    memcpy(route, search.best, sizeof search.best);
    return search.is_tied || search.tried > MAX_EDGES_TRIED ? 0 : search.best_length;
}
