/*
 * Optimization loses marks: all of a block's when it becomes a conditional move, and one copy's
 * when a jump is threaded through it. So a passage is a route, not an edge. Of the routes that pass
 * the fewest blocks whose marks were kept, each gets the share that the compiler would have
 * guessed.
 */
#include "compiler/plugin/mark_counts.h"

#include <math.h>

#include "base/compare.h"
#include "compiler/adjacency.h"
#include "compiler/mark_facts.h"

#define LEAST_GUESS 1e-6

enum {
    MAX_KEPT_PASSED = 2,
    MAX_REGION_BLOCKS = 4096,
    SWEEPS_OF_A_LOOP = 12,
    CONVINCING_OBSERVATIONS = 32,
};

typedef struct {
    bool kept;
    double observed;
    /* The rest is of the region whose number is `region`. */
    uint32_t region;
    uint32_t passed; /* kept blocks on the way here */
    double reach;    /* the sum of the probabilities of the routes to here */
    double ending;   /* the flow that ends here, for each unit of reach */
    double worth;    /* the same with all that goes on from here */
} Block;

typedef struct {
    FlowEdge *edges; /* the last leads from the exit to the entry of the next inlined call */
    Adjacency out;
    Block *blocks;
    uint32_t region, source;
    GArray *members; /* uint32_t: the region's blocks */
    bool has_loop;
    bool source_repeats; /* a passage leads from it to itself */
} Solver;

#define FOR_EACH_WAY_OUT(solver, block, edge)                                                      \
    for (uint32_t at = (solver)->out.first[block];                                                 \
         at < (solver)->out.first[(block) + 1] &&                                                  \
         ((edge) = &(solver)->edges[(solver)->out.order[at]]);                                     \
         at++)

static bool is_member(const Solver *solver, uint32_t block)
{
    return solver->blocks[block].region == solver->region;
}

static void enter_successors(Solver *solver, uint32_t block, uint32_t passed)
{
    const FlowEdge *edge = NULL;
    FOR_EACH_WAY_OUT (solver, block, edge) {
        Block *next = &solver->blocks[edge->to];
        if (is_member(solver, edge->to) || solver->members->len >= MAX_REGION_BLOCKS)
            continue;
        *next = (Block){next->kept, next->observed, solver->region, passed, 0, 0, 0};
        g_array_append_val(solver->members, edge->to);
    }
}

static bool has_all_ends(const Solver *solver, FactRange passages)
{
    for (const MarkFact *passage = passages.begin; passage < passages.end; passage++)
        if (!is_member(solver, passage->to))
            return false;
    return true;
}

/*
 * Passing the exit counts like passing a mark, so that a route within one call is preferred. A loop
 * that became a call of memset() keeps only its head's mark, and passes that once for all rounds.
 */
static bool is_barrier(const Solver *solver, uint32_t block)
{
    return block == EXIT_NUMBER ||
           (solver->blocks[block].kept && (block != solver->source || solver->source_repeats));
}

static int by_number(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void find_region(Solver *solver, FactRange passages)
{
    GArray *members = g_array_set_size(solver->members, 0);
    solver->region++;
    solver->source = passages.begin->from;
    solver->source_repeats = false;
    for (const MarkFact *passage = passages.begin; passage < passages.end; passage++)
        solver->source_repeats |= passage->to == solver->source;
    enter_successors(solver, solver->source, 0);
    /* What seems to come from the entry may be only a sample that began in the middle. */
    uint32_t most = solver->source == ENTRY_NUMBER ? 1 : MAX_KEPT_PASSED;
    for (guint passed = 0, first = 0;; passed++) {
        for (guint i = first; i < members->len; i++)
            if (!is_barrier(solver, g_array_index(members, uint32_t, i)))
                enter_successors(solver, g_array_index(members, uint32_t, i), passed);
        if (passed == most || has_all_ends(solver, passages))
            break;
        for (guint end = members->len; first < end; first++)
            if (is_barrier(solver, g_array_index(members, uint32_t, first)))
                enter_successors(solver, g_array_index(members, uint32_t, first), passed + 1);
    }
    g_array_sort(members, by_number);
}

/* The edge's probability if it is on a best route, or else 0. */
static double usable(const Solver *solver, const FlowEdge *edge, bool from_start)
{
    uint32_t passed =
        from_start ? 0 : solver->blocks[edge->from].passed + is_barrier(solver, edge->from);
    return is_member(solver, edge->to) && solver->blocks[edge->to].passed == passed
               ? fmax(edge->guess, LEAST_GUESS)
               : 0;
}

/* Blocks are in reverse postorder, so each sweep takes flow once more round the loops. */
static void spread_reach(Solver *solver)
{
    const FlowEdge *edge = NULL;
    FOR_EACH_WAY_OUT (solver, solver->source, edge) {
        if (usable(solver, edge, true) > 0)
            solver->blocks[edge->to].worth += usable(solver, edge, true);
    }
    solver->has_loop = true;
    for (int sweep = 0; sweep < SWEEPS_OF_A_LOOP && solver->has_loop; sweep++) {
        solver->has_loop = false;
        for (guint i = 0; i < solver->members->len; i++) {
            uint32_t number = g_array_index(solver->members, uint32_t, i);
            Block *block = &solver->blocks[number];
            double fresh = block->worth;
            block->reach += fresh;
            block->worth = 0;
            FOR_EACH_WAY_OUT (solver, number, edge) {
                double onward = fresh * usable(solver, edge, false);
                if (onward > 0)
                    solver->blocks[edge->to].worth += onward;
                solver->has_loop |= onward > 0 && edge->to <= number;
            }
        }
    }
}

/*
 * Where two blocks were merged into one, the mark of the wrong one is passed, and no route leads to
 * it. That flow went on to some other block that ran.
 */
static void place_endings(Solver *solver, FactRange passages)
{
    double astray = 0, room = 0;
    for (const MarkFact *passage = passages.begin; passage < passages.end; passage++) {
        Block *end = &solver->blocks[passage->to];
        if (is_member(solver, passage->to) && end->reach > 0)
            end->ending += (double)passage->count / end->reach;
        else if (solver->source != ENTRY_NUMBER)
            astray += (double)passage->count;
    }
    for (int round = 0; round < 2 && astray > 0; round++) {
        for (guint i = 0; i < solver->members->len; i++) {
            Block *block = &solver->blocks[g_array_index(solver->members, uint32_t, i)];
            if (block->passed > 0 || block->observed <= 0 || block->reach <= 0)
                continue;
            if (round == 0)
                room += block->observed;
            else
                block->ending += astray * block->observed / room / block->reach;
        }
    }
}

static void add_flow(Solver *solver)
{
    const uint32_t *members = (const uint32_t *)solver->members->data;
    FlowEdge *edge = NULL;
    for (guint i = 0; i < solver->members->len; i++)
        solver->blocks[members[i]].worth = 0;
    bool changed = true;
    for (int sweep = 0; sweep < SWEEPS_OF_A_LOOP && changed; sweep++) {
        changed = false;
        for (guint i = solver->members->len; i-- > 0;) {
            Block *block = &solver->blocks[members[i]];
            double worth = block->ending;
            FOR_EACH_WAY_OUT (solver, members[i], edge)
                worth += usable(solver, edge, false) * solver->blocks[edge->to].worth;
            changed |= worth > block->worth;
            block->worth = worth;
        }
    }
    FOR_EACH_WAY_OUT (solver, solver->source, edge)
        edge->count += usable(solver, edge, true) * solver->blocks[edge->to].worth;
    for (guint i = 0; i < solver->members->len; i++)
        FOR_EACH_WAY_OUT (solver, members[i], edge)
            edge->count += solver->blocks[members[i]].reach * usable(solver, edge, false) *
                           solver->blocks[edge->to].worth;
}

static void route_passages(Solver *solver, FactRange all, uint32_t block_count)
{
    FOR_EACH_GROUP (some, all) {
        FactRange valid = some;
        while (valid.end > valid.begin && valid.end[-1].to >= block_count)
            valid.end--;
        if (valid.end == valid.begin || valid.begin->from >= block_count)
            continue;
        find_region(solver, valid);
        spread_reach(solver);
        place_endings(solver, valid);
        add_flow(solver);
    }
}

static double flow_through(const FlowEdge *edges, const Adjacency *side, uint32_t block)
{
    double sum = 0;
    for (uint32_t at = side->first[block]; at < side->first[block + 1]; at++)
        sum += edges[side->order[at]].count;
    return sum;
}

/* A block that ran was reached from the entry, even if no sample saw how. */
static void count_blocks(const Solver *solver, const Adjacency *in, uint32_t block_count,
                         double *counts)
{
    for (uint32_t block = 0; block < block_count; block++)
        counts[block] = fmax(fmax(counts[block], solver->blocks[block].observed),
                             fmax(flow_through(solver->edges, in, block),
                                  flow_through(solver->edges, &solver->out, block)));
    for (uint32_t block = block_count - 1; block > EXIT_NUMBER; block--) {
        FlowEdge *best = NULL;
        for (uint32_t at = in->first[block]; at < in->first[block + 1]; at++) {
            FlowEdge *edge = &solver->edges[in->order[at]];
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
    FlowEdge *edge = NULL;
    for (uint32_t block = 0; block < block_count; block++) {
        double seen = flow_through(solver->edges, &solver->out, block);
        if (block == EXIT_NUMBER || seen >= CONVINCING_OBSERVATIONS * OBSERVATION)
            continue;
        FOR_EACH_WAY_OUT (solver, block, edge) {
            if (edge->count <= 0)
                edge->count = edge->guess * (seen > 0 ? LEAST_COUNT : counts[block]);
            counts[edge->to] = fmax(counts[edge->to], edge->count);
        }
    }
}

void mark_counts_solve(FactRange facts, uint32_t block_count, FlowEdge *edges, size_t edge_count,
                       double *counts)
{
    g_autofree FlowEdge *all = g_new(FlowEdge, edge_count + 1);
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    for (size_t i = 0; i <= edge_count; i++) {
        all[i] = i < edge_count ? edges[i] : (FlowEdge){EXIT_NUMBER, ENTRY_NUMBER, 1, 0};
        all[i].count = 0;
        g_array_append_vals(links, &(Link){all[i].from, all[i].to}, 1);
    }
    g_auto(Adjacency) out = adjacency_new(links, block_count, false);
    g_autofree Block *blocks = g_new0(Block, block_count);
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Solver solver = {all, out, blocks, .members = members};

    FactRange marks = facts_of_kind(facts, FACT_BLOCK);
    for (const MarkFact *mark = marks.begin; mark < marks.end; mark++)
        if (mark->from < block_count)
            blocks[mark->from] = (Block){.kept = true, .observed = (double)mark->count};
    route_passages(&solver, facts_of_kind(facts, FACT_PASSAGE), block_count);
    all[edge_count].count = 0;
    g_auto(Adjacency) in = adjacency_new(links, block_count, true);
    count_blocks(&solver, &in, block_count, counts);
    guess_unseen_ways(&solver, block_count, counts);
    memcpy(edges, all, edge_count * sizeof *edges);
}
