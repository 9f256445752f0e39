/*
 * Section 3 of Pang and Sun, "Impact of Path Profile Estimation on Superblock Formation".
 *
 * A path whose tail is the head of partial paths is joined with each, and takes the smaller count.
 * One that joins nothing is extended by one edge, times that edge's probability. Both repeat until
 * the length is reached or the count falls below a threshold. Where the paper is silent: the
 * longest overlap wins, a path that is found twice keeps its higher count, and the threshold of
 * each length is what keeps search_width() paths.
 */
#include "estimator/methods.h"

#include "base/compare.h"
#include "estimator/heuristic.h"
#include "estimator/markov_chain.h"
#include "estimator/partial_paths.h"

#define LEAST_SHARE_OF_PATH 1e-6

/* Only its first `length` edges are stored. */
typedef struct {
    double priority;
    HotPath path;
} Entry;

typedef struct {
    const FlowGraph *graph;
    const PathQuery *query;
    const PartialPaths *partial;
    const PathHeuristic *heuristic;
    MarkovChain *chain;
    uint32_t width;
    GArray *entries[MAX_PATH_LENGTH + 1]; /* by length */
    double thresholds[MAX_PATH_LENGTH + 1];
} Joiner;

static size_t entry_size(uint32_t length)
{
    return offsetof(Entry, path.edges) + (length + length % 2) * sizeof(uint32_t);
}

static Entry load_entry(const Joiner *joiner, uint32_t length, guint index)
{
    Entry entry = {0};
    memcpy(&entry, joiner->entries[length]->data + index * entry_size(length), entry_size(length));
    return entry;
}

static int compare_priorities(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return COMPARE(b, a);
}

/* Sorts the paths of one length, and keeps the best `width` different ones. */
static void prune(Joiner *joiner, uint32_t length, uint32_t width)
{
    GArray *entries = joiner->entries[length];
    size_t size = entry_size(length), edges_at = offsetof(Entry, path.edges);
    g_array_sort(entries, compare_priorities);
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    guint kept = 0;
    for (guint i = 0; i < entries->len && kept <= width; i++) {
        char *slot = memmove(entries->data + kept * size, entries->data + i * size, size);
        g_autoptr(GBytes) edges = g_bytes_new_static(slot + edges_at, length * sizeof(uint32_t));
        if (!g_hash_table_contains(seen, edges))
            kept += g_hash_table_add(seen, g_steal_pointer(&edges));
    }
    if (kept > width)
        joiner->thresholds[length] = load_entry(joiner, length, width).priority;
    g_array_set_size(entries, MIN(kept, width));
}

static void offer(Joiner *joiner, Entry *entry, uint32_t length)
{
    const PathQuery *query = joiner->query;
    const uint32_t *edges = entry->path.edges;
    if (entry->path.count <= joiner->thresholds[length])
        return;
    bool has_wanted = false;
    for (uint32_t i = 0; i < length; i++) {
        if (query->allowed && !query->allowed[edges[i]])
            return;
        has_wanted |= query->wanted && query->wanted[edges[i]];
    }
    /*
     * A join keeps its count however unlikely the way on is. So the heuristic only rules out paths
     * that cannot go on, and ranks those that still lack a wanted edge.
     */
    double chance = path_heuristic_chance(joiner->heuristic, length, edges[length - 1], has_wanted);
    entry->priority = entry->path.count * (query->wanted && !has_wanted ? chance : chance > 0);
    if (entry->priority <= joiner->thresholds[length])
        return;
    g_array_append_vals(joiner->entries[length], entry, 1);
    if (joiner->entries[length]->len == 2 * joiner->width)
        prune(joiner, length, joiner->width);
}

static bool join(Joiner *joiner, const Entry *entry, uint32_t length)
{
    const PartialPaths *partial = joiner->partial;
    for (uint32_t overlap = partial->length - 1; overlap > 0; overlap--) {
        const CountedPath *others;
        size_t count =
            partial_paths_find(partial, entry->path.edges + length - overlap, overlap, &others);
        uint32_t added = MIN(partial->length - overlap, joiner->query->length - length);
        Entry joined = *entry;
        for (size_t i = 0; i < count; i++) {
            bool is_smaller = others[i].count < entry->path.count;
            joined.path.count = is_smaller ? others[i].count : entry->path.count;
            joined.path.error = is_smaller ? others[i].error : entry->path.error;
            memcpy(joined.path.edges + length, others[i].edges + overlap, added * sizeof(uint32_t));
            offer(joiner, &joined, length + added);
        }
        if (count > 0)
            return true;
    }
    return false;
}

static void extend(Joiner *joiner, const Entry *entry, uint32_t length)
{
    ChainState start = {.count = 1, .step = entry->path.edges[length - 1]};
    const GArray *next = markov_chain_extend(joiner->chain, &start, 1, LEAST_SHARE_OF_PATH);
    Entry longer = *entry;
    for (guint i = 0; i < next->len; i++) {
        const ChainState *state = &g_array_index(next, ChainState, i);
        longer.path.edges[length] = state->step;
        longer.path.count = entry->path.count * state->count;
        longer.path.error = state->count * hypot(entry->path.error,
                                                 entry->path.count * sketch_error(&state->sketch));
        offer(joiner, &longer, length + 1);
    }
}

HotPaths search_join_min(const FlowGraph *graph)
{
    const PathQuery *query = graph->set->query;
    const PartialPaths *partial = partial_paths_new(graph->set);
    g_autoptr(GArray) partial_paths = partial->paths;
    const PathHeuristic *heuristic = path_heuristic_new(graph, query->allowed, query->wanted);
    g_autoptr(MarkovChain) chain = markov_chain_new(graph, false);
    Joiner joiner = {graph, query, partial, heuristic, chain, .width = search_width(query)};
    for (uint32_t length = 1; length <= MAX_PATH_LENGTH; length++)
        joiner.entries[length] = g_array_new(FALSE, FALSE, entry_size(length));

    for (guint i = 0; i < partial_paths->len; i++) {
        const CountedPath *path = &g_array_index(partial_paths, CountedPath, i);
        Entry entry = {.path = {.count = path->count, .error = path->error}};
        memcpy(entry.path.edges, path->edges, partial->length * sizeof(uint32_t));
        offer(&joiner, &entry, partial->length);
    }
    for (uint32_t length = partial->length; length < query->length; length++) {
        prune(&joiner, length, joiner.width);
        for (guint i = 0; i < joiner.entries[length]->len; i++) {
            Entry entry = load_entry(&joiner, length, i);
            if (!join(&joiner, &entry, length))
                extend(&joiner, &entry, length);
        }
        g_free(g_array_steal(joiner.entries[length], NULL));
    }

    prune(&joiner, query->length, joiner.width);
    HotPaths result = {.paths = g_array_new(FALSE, FALSE, sizeof(HotPath))};
    double found = 0;
    for (guint i = 0; i < joiner.entries[query->length]->len; i++) {
        Entry entry = load_entry(&joiner, query->length, i);
        if (i < query->top)
            g_array_append_val(result.paths, entry.path);
        found += entry.path.count;
    }
    for (uint32_t length = 1; length <= MAX_PATH_LENGTH; length++)
        g_array_unref(joiner.entries[length]);
    /* The minimum does not conserve flow, so the paths can add up to more than their parts. */
    result.total = MAX(partial->total, found);
    return result;
}
