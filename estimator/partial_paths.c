#include "estimator/partial_paths.h"

#include <math.h>
#include <xxhash.h>

#include "base/binary_search.h"
#include "base/compare.h"

enum {
    MAX_PARTIAL_PATHS = 1 << 18,
    /* Windows are counted in several passes, so that the table stays small. */
    WINDOWS_IN_A_PASS = 1 << 20,
};

typedef struct {
    uint64_t hash; /* first, as the table's key; 64 bits tell a few million windows apart */
    uint32_t start, span;
    double weight, squares;
    double in_span; /* the deviation of the occurrences in `span`, which are not independent */
} Window;

/* The set's spans, over its edges alone. */
static GArray *keep_edges(const SampleSet *set, uint32_t *edges)
{
    GArray *spans = g_array_copy(set->spans);
    uint32_t count = 0;
    for (guint i = 0; i < spans->len; i++) {
        SampleSpan *span = &g_array_index(spans, SampleSpan, i);
        uint32_t start = count;
        for (uint32_t at = span->start; at < span->end; at++)
            if (sample_set_is_edge(set, set->steps[at]))
                edges[count++] = set->steps[at];
        span->start = start;
        span->end = count;
    }
    return spans;
}

/* The greatest length such that half of the edges seen lie in spans that have it. */
static uint32_t typical_length(const GArray *spans, uint32_t most)
{
    double by_length[MAX_PATH_LENGTH + 1] = {0}, total = 0;
    for (guint i = 0; i < spans->len; i++) {
        const SampleSpan *span = &g_array_index(spans, SampleSpan, i);
        double weight = (double)span->weight * (span->end - span->start);
        by_length[MIN(span->end - span->start, most)] += weight;
        total += weight;
    }
    uint32_t length = most;
    for (double reach = by_length[length]; length > 1 && reach < total / 2;)
        reach += by_length[--length];
    return length;
}

static void count_window(GHashTable *table, Window *windows, Window key, const SampleSpan *span)
{
    Window *window = g_hash_table_lookup(table, &key);
    if (!window) {
        window = &windows[g_hash_table_size(table)];
        *window = key;
        g_hash_table_add(table, window);
    }
    if (window->span != key.span) {
        window->squares += window->in_span * window->in_span;
        window->in_span = 0;
        window->span = key.span;
    }
    window->weight += span->weight;
    window->in_span += span->deviation;
}

static bool is_candidate(const PathQuery *query, const uint32_t *edges, uint32_t length)
{
    bool has_wanted = !query->wanted || length < query->length;
    for (uint32_t i = 0; i < length; i++) {
        if (query->allowed && !query->allowed[edges[i]])
            return false;
        has_wanted = has_wanted || query->wanted[edges[i]];
    }
    return has_wanted;
}

/* Adds the windows whose hash leaves the remainder `pass`. */
static void count_pass(PartialPaths *partial, const SampleSet *set, const GArray *spans,
                       uint32_t pass, uint32_t passes)
{
    g_autofree Window *windows = g_new0(Window, set->step_count + 1);
    g_autoptr(GHashTable) table = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < spans->len; i++) {
        const SampleSpan *span = &g_array_index(spans, SampleSpan, i);
        for (uint32_t at = span->start; at + partial->length <= span->end; at++) {
            uint64_t hash = XXH3_64bits(partial->edges + at, partial->length * sizeof(uint32_t));
            if ((uint32_t)(hash >> 32) % passes == pass)
                count_window(table, windows, (Window){.hash = hash, .start = at, .span = i}, span);
        }
    }
    for (guint i = 0; i < g_hash_table_size(table); i++) {
        const Window *window = &windows[i];
        CountedPath path = {partial->edges + window->start, window->weight * set->unit,
                            sqrt(window->squares + window->in_span * window->in_span) * set->unit};
        partial->total += path.count;
        /* Shorter ones stay, since they decide where a join is possible. */
        if (partial->length < set->query->length ||
            is_candidate(set->query, path.edges, partial->length))
            g_array_append_val(partial->paths, path);
    }
}

static int compare_counts(const void *left, const void *right)
{
    const CountedPath *a = left, *b = right;
    return COMPARE(b->count, a->count);
}

static int compare_edges(const void *left, const void *right, void *length)
{
    const CountedPath *a = left, *b = right;
    return memcmp(a->edges, b->edges, GPOINTER_TO_UINT(length) * sizeof(uint32_t));
}

PartialPaths *partial_paths_new(const SampleSet *set)
{
    PartialPaths *partial = sample_set_own(set, g_new0(PartialPaths, 1));
    partial->edges = SAMPLE_SET_ALLOCATE(set, uint32_t, set->step_count);
    partial->paths = g_array_new(FALSE, FALSE, sizeof(CountedPath));
    g_autoptr(GArray) spans = keep_edges(set, partial->edges);
    partial->length = typical_length(spans, set->query->length);
    uint32_t passes = set->step_count / WINDOWS_IN_A_PASS + 1;
    for (uint32_t pass = 0; pass < passes; pass++) {
        count_pass(partial, set, spans, pass, passes);
        if (partial->paths->len > MAX_PARTIAL_PATHS) {
            g_array_sort(partial->paths, compare_counts);
            g_array_set_size(partial->paths, MAX_PARTIAL_PATHS);
        }
    }
    g_array_sort_with_data(partial->paths, compare_edges, GUINT_TO_POINTER(partial->length));
    return partial;
}

/* The first path whose head compares at least `least` with this one. */
static size_t find_bound(const PartialPaths *partial, const uint32_t *head, uint32_t head_length,
                         int least)
{
    const CountedPath *paths = (const CountedPath *)partial->paths->data;
    return FIRST_INDEX(i, partial->paths->len,
                       memcmp(paths[i].edges, head, head_length * sizeof *head) >= least);
}

size_t partial_paths_find(const PartialPaths *partial, const uint32_t *head, uint32_t head_length,
                          const CountedPath **first)
{
    size_t start = find_bound(partial, head, head_length, 0);
    size_t count = find_bound(partial, head, head_length, 1) - start;
    *first = count ? &g_array_index(partial->paths, CountedPath, start) : NULL;
    return count;
}
