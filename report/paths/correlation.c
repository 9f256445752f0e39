#include "report/paths/correlation.h"

#include <string.h>

#include "base/compare.h"

#define LAST (CORRELATION_LENGTH - 1)
#define ERRORS_TO_BELIEVE 2.0
#define LEAST_GAIN 0.05    /* of the branch's outcomes */
#define ENOUGH_OF_BEST 0.8 /* of the gain, for a shorter explanation to be preferred */

typedef struct {
    const HotPath *const *paths;
    guint count;
} PathList;

typedef struct {
    uint32_t edge;
    double count, error;
} Outcome;

static CodeAddress branch_of(const HotPath *path, const Transfer *transfers)
{
    return transfers[path->edges[LAST]].from;
}

/* By branch, and then by the edges before it, the nearest first. */
static int compare_backwards(const void *left, const void *right, void *transfers)
{
    const HotPath *a = *(const HotPath *const *)left, *b = *(const HotPath *const *)right;
    if (branch_of(a, transfers) != branch_of(b, transfers))
        return COMPARE(branch_of(a, transfers), branch_of(b, transfers));
    for (int i = LAST - 1; i >= 0; i--)
        if (a->edges[i] != b->edges[i])
            return COMPARE(a->edges[i], b->edges[i]);
    return 0;
}

static Outcome sum_outcome(PathList list, uint32_t edge)
{
    Outcome sum = {edge, 0, 0};
    for (guint i = 0; i < list.count; i++) {
        if (list.paths[i]->edges[LAST] != edge)
            continue;
        sum.count += list.paths[i]->count;
        sum.error += list.paths[i]->error;
    }
    return sum;
}

static Outcome commonest_outcome(PathList list, double *total)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    uint32_t best = list.paths[0]->edges[LAST];
    double most = 0;
    *total = 0;
    for (guint i = 0; i < list.count; i++) {
        uint32_t edge = list.paths[i]->edges[LAST];
        double *count = g_hash_table_lookup(counts, GUINT_TO_POINTER(edge));
        if (!count)
            g_hash_table_insert(counts, GUINT_TO_POINTER(edge), count = g_new0(double, 1));
        *count += list.paths[i]->count;
        *total += list.paths[i]->count;
        if (*count > most) {
            most = *count;
            best = edge;
        }
    }
    return sum_outcome(list, best);
}

static bool have_same_history(const HotPath *a, const HotPath *b, uint32_t depth)
{
    return memcmp(a->edges + LAST - depth, b->edges + LAST - depth, depth * sizeof *a->edges) == 0;
}

/* Returns how many more outcomes they predict than `usual` does. `histories` may be NULL. */
static double split_by_history(PathList branch, uint32_t usual, uint32_t depth, GArray *histories)
{
    double gain = 0;
    for (guint first = 0, end = 0; first < branch.count; first = end) {
        while (end < branch.count &&
               have_same_history(branch.paths[first], branch.paths[end], depth))
            end++;
        PathList list = {branch.paths + first, end - first};
        BranchHistory history = {0};
        Outcome best = commonest_outcome(list, &history.count), expected = sum_outcome(list, usual);
        if (best.count - expected.count <= ERRORS_TO_BELIEVE * (best.error + expected.error))
            best = expected;
        gain += best.count - expected.count;
        if (!histories)
            continue;
        memcpy(history.edges, list.paths[0]->edges + LAST - depth, depth * sizeof *history.edges);
        history.edges[depth] = best.edge;
        history.predicted = best.count;
        g_array_append_val(histories, history);
    }
    return gain;
}

static int compare_histories(const void *left, const void *right)
{
    const BranchHistory *a = left, *b = right;
    return COMPARE(b->count, a->count);
}

static void judge_branch(PathList branch, GArray *found)
{
    Correlation correlation = {.depth = 1};
    Outcome usual = commonest_outcome(branch, &correlation.count);
    double gains[CORRELATION_LENGTH] = {0}, best = 0;
    for (uint32_t depth = 1; depth <= LAST; depth++) {
        gains[depth] = split_by_history(branch, usual.edge, depth, NULL);
        best = MAX(best, gains[depth]);
    }
    if (best <= LEAST_GAIN * correlation.count)
        return;
    while (correlation.depth < LAST && gains[correlation.depth] < ENOUGH_OF_BEST * best)
        correlation.depth++;
    correlation.usual = usual.edge;
    correlation.right_by_edge = usual.count;
    correlation.right_by_path = usual.count + gains[correlation.depth];
    correlation.histories = g_array_new(FALSE, FALSE, sizeof(BranchHistory));
    split_by_history(branch, usual.edge, correlation.depth, correlation.histories);
    g_array_sort(correlation.histories, compare_histories);
    g_array_append_val(found, correlation);
}

static int compare_gains(const void *left, const void *right)
{
    const Correlation *a = left, *b = right;
    double gain_a = a->right_by_path - a->right_by_edge;
    double gain_b = b->right_by_path - b->right_by_edge;
    return COMPARE(gain_b, gain_a);
}

static void correlation_clear(void *correlation)
{
    g_array_unref(((Correlation *)correlation)->histories);
}

GArray *correlations_find(const GArray *transfers, const GArray *paths)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(paths->len);
    for (guint i = 0; i < paths->len; i++)
        g_ptr_array_add(sorted, &g_array_index(paths, HotPath, i));
    g_ptr_array_sort_with_data(sorted, compare_backwards, transfers->data);

    GArray *found = g_array_new(FALSE, FALSE, sizeof(Correlation));
    g_array_set_clear_func(found, correlation_clear);
    const HotPath *const *each = (const HotPath *const *)sorted->pdata;
    const Transfer *table = (const Transfer *)transfers->data;
    for (guint first = 0, end = 0; first < sorted->len; first = end) {
        while (end < sorted->len && branch_of(each[end], table) == branch_of(each[first], table))
            end++;
        judge_branch((PathList){each + first, end - first}, found);
    }
    g_array_sort(found, compare_gains);
    return found;
}
