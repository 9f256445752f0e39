/*
 * Finds the hottest paths of a Markov chain by beam search. Paths grow an edge at a time, and of
 * each length only the `width` best are kept. A path's priority is its count times the heuristic's
 * probability that it grows into an answer.
 *
 * A count never grows along a path, so it is an upper bound on every extension. A narrow search
 * comes first, and its answer is exact if it never had to drop a path for lack of room. If it had
 * to, its last answer is a floor: a path below that cannot rank, so the wide search drops it at
 * once. This makes the two together about three times as fast as the wide one alone.
 *
 * If the wide search too drops a path whose priority is above its last answer, a hotter path may be
 * missing, and the result says that it was cut short.
 *
 * Shares need the count of all paths of the full length. In program scope every edge starts one, so
 * that is the flow of all edges. In function scope paths can end, so each path that is dropped adds
 * its count times its probability of reaching the full length, with no filter.
 */
#include "estimator/methods.h"

#include "base/compare.h"

enum {
    LEAST_WIDTH = 256,
};

/* A return is followed if it has this share of its path's count, and of the lowest that matters. */
#define LEAST_SHARE_OF_PATH 1e-6
#define LEAST_SHARE_OF_FLOOR 1e-2

/* Paths share their beginnings, as a tree of links that point backwards. */
typedef struct {
    uint32_t before; /* the link of the path without its last edge */
    uint32_t edge;
} Link;

typedef struct {
    double count, priority;
    Link link;
    uint32_t first_state, state_count;
    bool has_wanted;
} Candidate;

/* The paths of one length. */
typedef struct {
    GArray *candidates, *states;
    uint32_t length;
    double cutoff; /* the priority of the best that did not fit */
} Beam;

typedef struct {
    const FlowGraph *graph;
    const PathQuery *query;
    MarkovChain *chain;
    const PathHeuristic *heuristic;
    const PathHeuristic *unfiltered; /* NULL if the total is known */
    uint32_t width;
    double floor;

    GArray *links;
    double total;       /* of the paths that were dropped, had they grown to the full length */
    double best_missed; /* the highest cutoff of a length before the last */
} Search;

static Beam beam_new(uint32_t length)
{
    return (Beam){g_array_new(FALSE, FALSE, sizeof(Candidate)),
                  g_array_new(FALSE, FALSE, sizeof(ChainState)), length, 0};
}

static void beam_clear(Beam *beam)
{
    g_array_unref(beam->candidates);
    g_array_unref(beam->states);
}

static void drop(Search *search, const Beam *beam, const Candidate *candidate)
{
    if (search->unfiltered)
        search->total += candidate->count * path_heuristic_chance(search->unfiltered, beam->length,
                                                                  candidate->link.edge, true);
}

static int compare_priorities(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    return COMPARE(b->priority, a->priority);
}

/* Sorts the beam, and keeps the best `width` with their states. */
static void prune(Search *search, Beam *beam, uint32_t width)
{
    g_array_sort(beam->candidates, compare_priorities);
    if (beam->candidates->len <= width)
        return;
    Candidate *all = (Candidate *)beam->candidates->data;
    beam->cutoff = all[width].priority;
    for (guint i = width; i < beam->candidates->len; i++)
        drop(search, beam, &all[i]);
    g_autoptr(GArray) old_states = beam->states;
    beam->states = g_array_sized_new(FALSE, FALSE, sizeof(ChainState), width);
    for (guint i = 0; i < width; i++) {
        const ChainState *states = &g_array_index(old_states, ChainState, all[i].first_state);
        all[i].first_state = beam->states->len;
        g_array_append_vals(beam->states, states, all[i].state_count);
    }
    g_array_set_size(beam->candidates, width);
}

/* `states` are those of one path: the one at link `before`, and one more edge. */
static void offer(Search *search, Beam *beam, uint32_t before, bool had_wanted,
                  const ChainState *states, uint32_t state_count)
{
    const PathQuery *query = search->query;
    uint32_t edge = states[0].step;
    Candidate candidate = {
        .link = {before, edge},
        .first_state = beam->states->len,
        .state_count = state_count,
        .has_wanted = had_wanted || !query->wanted || query->wanted[edge],
    };
    for (uint32_t i = 0; i < state_count; i++)
        candidate.count += states[i].count;
    if (candidate.count >= search->floor && (!query->allowed || query->allowed[edge]))
        candidate.priority =
            candidate.count *
            path_heuristic_chance(search->heuristic, beam->length, edge, candidate.has_wanted);
    if (candidate.priority <= beam->cutoff) {
        drop(search, beam, &candidate);
        return;
    }
    g_array_append_val(beam->candidates, candidate);
    g_array_append_vals(beam->states, states, state_count);
    if (beam->candidates->len == 2 * search->width)
        prune(search, beam, search->width);
}

static Beam first_beam(Search *search)
{
    const FlowGraph *graph = search->graph;
    Beam beam = beam_new(1);
    for (uint32_t step = 0; step < graph->set->transfer_count; step++) {
        if (graph->flow[step] > 0 && sample_set_is_edge(graph->set, step)) {
            ChainState state = chain_state_start(graph, step);
            offer(search, &beam, 0, false, &state, 1);
        }
    }
    return beam;
}

static Beam next_beam(Search *search, const Beam *beam)
{
    Beam next = beam_new(beam->length + 1);
    for (guint i = 0; i < beam->candidates->len; i++) {
        const Candidate *path = &g_array_index(beam->candidates, Candidate, i);
        g_array_append_val(search->links, path->link);
        const GArray *longer = markov_chain_extend(
            search->chain, &g_array_index(beam->states, ChainState, path->first_state),
            path->state_count,
            MAX(path->count * LEAST_SHARE_OF_PATH, search->floor * LEAST_SHARE_OF_FLOOR));
        const ChainState *states = (const ChainState *)longer->data;
        for (guint first = 0, end = 0; first < longer->len; first = end) {
            while (end < longer->len && states[end].step == states[first].step)
                end++;
            offer(search, &next, search->links->len - 1, path->has_wanted, states + first,
                  end - first);
        }
    }
    return next;
}

static HotPath trace_back(const Search *search, const Beam *beam, const Candidate *candidate)
{
    const ChainState *states = &g_array_index(beam->states, ChainState, candidate->first_state);
    ChainState whole = states[0];
    for (uint32_t i = 1; i < candidate->state_count; i++)
        chain_state_merge(&whole, &states[i]);
    HotPath path = {.count = candidate->count,
                    .error = candidate->count * sketch_error(&whole.sketch)};
    Link link = candidate->link;
    for (uint32_t i = beam->length; i-- > 0;) {
        path.edges[i] = link.edge;
        if (i > 0)
            link = g_array_index(search->links, Link, link.before);
    }
    return path;
}

static HotPaths search_once(Search *search)
{
    g_autoptr(GArray) links = search->links = g_array_new(FALSE, FALSE, sizeof(Link));
    search->total = search->best_missed = 0;
    Beam beam = first_beam(search);
    while (beam.length < search->query->length) {
        prune(search, &beam, search->width);
        search->best_missed = MAX(search->best_missed, beam.cutoff);
        Beam next = next_beam(search, &beam);
        beam_clear(&beam);
        beam = next;
    }
    prune(search, &beam, search->query->top);

    HotPaths result = {.paths =
                           g_array_sized_new(FALSE, FALSE, sizeof(HotPath), beam.candidates->len)};
    for (guint i = 0; i < beam.candidates->len; i++) {
        HotPath path = trace_back(search, &beam, &g_array_index(beam.candidates, Candidate, i));
        g_array_append_val(result.paths, path);
        search->total += path.count;
    }
    result.total = search->unfiltered ? search->total : search->graph->edge_flow;
    beam_clear(&beam);
    return result;
}

static double last_count(const HotPaths *result, uint32_t top)
{
    return result->paths->len < top ? 0 : g_array_index(result->paths, HotPath, top - 1).count;
}

ChainTables chain_tables_new(const FlowGraph *graph, bool uses_context)
{
    const PathQuery *query = graph->set->query;
    ChainTables tables = {graph, markov_chain_new(graph, uses_context), NULL, NULL};
    tables.heuristic = path_heuristic_new(graph, query->allowed, query->wanted);
    if (query->scope == SCOPE_FUNCTION)
        tables.unfiltered =
            query->allowed ? path_heuristic_new(graph, NULL, NULL) : tables.heuristic;
    return tables;
}

void chain_tables_clear(ChainTables *tables)
{
    markov_chain_free(tables->chain);
}

HotPaths search_markov_chain(const ChainTables *tables)
{
    const PathQuery *query = tables->graph->set->query;
    Search search = {
        .graph = tables->graph,
        .query = query,
        .chain = tables->chain,
        .heuristic = tables->heuristic,
        .unfiltered = tables->unfiltered,
        .width = query->top + LEAST_WIDTH,
    };
    HotPaths result = search_once(&search);
    if (search.best_missed == 0)
        return result;
    /* The margin is for the returns that the wide search no longer follows. */
    search.floor = 0.9 * last_count(&result, query->top);
    search.width = search_width(query);
    hot_paths_clear(&result);
    result = search_once(&search);
    result.cut_short = search.best_missed > last_count(&result, query->top);
    return result;
}
