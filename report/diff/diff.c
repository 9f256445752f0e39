#include "report/diff/diff.h"

#include <math.h>

#include "base/compare.h"

/* Exact shares that differ by less are rounding. */
#define LEAST_CHANGE 1e-12

static int larger_unmatched_first(const void *left, const void *right)
{
    const Unmatched *a = left, *b = right;
    return COMPARE(b->share, a->share);
}

/* Returns the part of the profile's edges that lies within the side's module. */
static double weigh_edges(Diff *diff, int side)
{
    SymbolizedProfile *symbols = diff->sides[side].view.symbols;
    const Profile *profile = symbolized_profile(symbols);
    g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(Unmatched));
    double all = 0, within = 0, weights[MATCH_KINDS] = {0};
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = symbolized_transfer(symbols, i);
        double weight = g_array_index(profile->transfer_tallies, Tally, i).weight;
        MatchKind kind = diff->matches[side][i].kind;
        all += transfer_is_edge(transfer) ? weight : 0;
        if (!transfer_is_edge(transfer) || !transfer_is_within(transfer, diff->sides[side].module))
            continue;
        within += weight;
        weights[kind] += weight;
        if (!match_is_found(kind) && weight > 0)
            g_array_append_vals(edges, &(Unmatched){side, kind, transfer->from, weight}, 1);
    }
    if (within == 0)
        return 1;
    for (int kind = 0; kind < MATCH_KINDS; kind++)
        diff->edge_shares[side][kind] = MIN(weights[kind] / within, 1);

    g_array_sort(edges, larger_unmatched_first);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < edges->len; i++) {
        Unmatched edge = g_array_index(edges, Unmatched, i);
        edge.share /= within;
        const Frame *frame = symbolized_innermost(symbols, edge.address);
        char *key =
            g_strdup_printf("%d %u %s", edge.reason, code_module(edge.address), frame->function);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
        if (number == 0)
            number = g_array_append_val(diff->unmatched, edge)->len;
        else
            g_array_index(diff->unmatched, Unmatched, number - 1).share += edge.share;
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
    }
    return within / all;
}

/* NULL if an edge is unmatched. */
static GBytes *keys_of(const Diff *diff, int side, const uint32_t *edges)
{
    uint32_t keys[MAX_PATH_LENGTH], length = diff->sides[side].view.length;
    for (uint32_t i = 0; i < length; i++) {
        EdgeMatch match = diff->matches[side][edges[i]];
        if (!match_is_found(match.kind))
            return NULL;
        keys[i] = match.key;
    }
    return g_bytes_new(keys, length * sizeof *keys);
}

const PathChange *diff_find(const Diff *diff, int side, const uint32_t *edges)
{
    g_autoptr(GBytes) keys = keys_of(diff, side, edges);
    return keys ? g_hash_table_lookup(diff->by_keys, keys) : NULL;
}

/* Copies of one source path add up. Returns the most share that an unlisted path can have. */
static double add_paths(Diff *diff, int side, double total)
{
    const HotPaths *hot = diff->sides[side].view.hot;
    double share = 0;
    for (guint i = 0; i < hot->paths->len; i++) {
        const HotPath *path = &g_array_index(hot->paths, HotPath, i);
        g_autoptr(GBytes) keys = keys_of(diff, side, path->edges);
        share = path->count / total;
        (keys ? diff->compared : diff->skipped)[side] += share;
        if (!keys)
            continue;
        PathChange *change = g_hash_table_lookup(diff->by_keys, keys);
        if (!change) {
            change = g_new0(PathChange, 1);
            g_ptr_array_add(diff->changes, change);
            g_hash_table_insert(diff->by_keys, g_bytes_ref(keys), change);
        }
        change->paths[side] = change->paths[side] ?: path;
        change->shares[side] += share;
        change->errors[side] += path->error / total;
    }
    return hot->paths->len == diff->sides[side].depth || hot->cut_short ? share : 0;
}

/* The side whose path shows the change: where it is hotter, or else the one that lists it. */
static int change_side(const PathChange *change)
{
    if (!change->paths[SIDE_A] || !change->paths[SIDE_B])
        return change->paths[SIDE_A] ? SIDE_A : SIDE_B;
    return change->shares[SIDE_A] > change->shares[SIDE_B] ? SIDE_A : SIDE_B;
}

/* The part of a side that one sample is; 0 if it is exact. */
static double sample_share(const DiffSide *side)
{
    return side->view.method ? 1.0 / (double)MAX(side->view.hot->samples, 1) : 0;
}

/*
 * The variance that the change would have if the path's true share were the same on both sides.
 *
 * The paths' own errors are not enough for a test: a side that by chance saw a path too seldom also
 * gives it too small an error. For a share p from n samples, the variance is f * p / n. The factor
 * f is 1 if every sample is all this path or none of it. It is at least the part of a sample that
 * one path is, because a rare path is seen whole or not at all. The side that saw more of the path
 * measures f, and p is pooled from both sides.
 */
static double variance_if_unmoved(const Diff *diff, const PathChange *change)
{
    double a = sample_share(&diff->sides[SIDE_A]), b = sample_share(&diff->sides[SIDE_B]);
    if (a + b == 0)
        return 0;
    int side = a == 0 ? SIDE_B : b == 0 ? SIDE_A : change_side(change);
    double factor = 1;
    if (change->paths[side] && change->shares[side] > 0)
        factor = pow(change->errors[side], 2) / (change->shares[side] * (side == SIDE_A ? a : b));
    factor = MAX(factor, 1 / MAX(diff->sides[side].view.sample_edges, 1));
    return factor * (change->shares[SIDE_A] * b + change->shares[SIDE_B] * a);
}

static void judge(Diff *diff, PathChange *change, const double bounds[SIDES])
{
    for (int side = 0; side < SIDES; side++)
        if (!change->paths[side])
            change->shares[side] = bounds[side];
    change->change = change->shares[SIDE_B] - change->shares[SIDE_A];
    if (!change->paths[change->change > 0 ? SIDE_B : SIDE_A])
        change->change = 0;
    change->error = MAX(hypot(change->errors[SIDE_A], change->errors[SIDE_B]),
                        sqrt(variance_if_unmoved(diff, change)));
    if (fabs(change->change) > DIFF_ERRORS_TO_MOVE * change->error + LEAST_CHANGE)
        change->trend = change->change > 0 ? TREND_ROSE : TREND_FELL;
    diff->trends[change->trend]++;
}

static int larger_change_first(const void *left, const void *right)
{
    const PathChange *a = *(PathChange *const *)left, *b = *(PathChange *const *)right;
    return (b->trend != TREND_NOISE) - (a->trend != TREND_NOISE)
               ?: COMPARE(fabs(b->change), fabs(a->change));
}

Diff *diff_new(const DiffSide sides[SIDES])
{
    Diff *diff = g_new0(Diff, 1);
    diff->sides = sides;
    diff->unmatched = g_array_new(FALSE, FALSE, sizeof(Unmatched));
    diff->changes = g_ptr_array_new_with_free_func(g_free);
    diff->by_keys =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    edges_match((SymbolizedProfile *[]){sides[SIDE_A].view.symbols, sides[SIDE_B].view.symbols},
                (uint32_t[]){sides[SIDE_A].module, sides[SIDE_B].module}, diff->matches);
    double bounds[SIDES];
    /* Shares are of the module, or two builds in one database would differ by how long each ran. */
    for (int side = 0; side < SIDES; side++)
        bounds[side] = add_paths(diff, side, sides[side].view.hot->total * weigh_edges(diff, side));
    for (guint i = 0; i < diff->changes->len; i++)
        judge(diff, diff->changes->pdata[i], bounds);
    g_ptr_array_sort(diff->changes, larger_change_first);
    g_array_sort(diff->unmatched, larger_unmatched_first);
    return diff;
}

void diff_free(Diff *diff)
{
    if (!diff)
        return;
    for (int side = 0; side < SIDES; side++)
        g_free(diff->matches[side]);
    g_array_unref(diff->unmatched);
    g_ptr_array_unref(diff->changes);
    g_hash_table_unref(diff->by_keys);
    g_free(diff);
}
