#include "report/paths/group.h"

#include <string.h>

#include "base/compare.h"
#include "report/paths/fold.h"

/* A neighbour with less than this share of the first path's count is a side exit. */
#define LEAST_NEIGHBOUR_RATIO 0.5

typedef struct {
    const GArray *paths;
    uint32_t length;
    GArray *groups;
    bool *placed;
    /* From length - 1 edges to a GPtrArray of the HotPaths that begin or end so, hottest first. */
    GHashTable *by_head, *by_tail;
} Grouper;

static GHashTable *edges_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                 free_value);
}

static GBytes *edges_key(const uint32_t *edges, uint32_t count)
{
    return g_bytes_new(edges, count * sizeof *edges);
}

static bool *placed_flag(const Grouper *grouper, const HotPath *path)
{
    return &grouper->placed[path - (const HotPath *)grouper->paths->data];
}

static PathGroup *add_group(Grouper *grouper, const uint32_t *edges, uint32_t count)
{
    PathGroup group = {.edges = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_array_append_vals(group.edges, edges, count);
    g_array_append_val(grouper->groups, group);
    return &g_array_index(grouper->groups, PathGroup, grouper->groups->len - 1);
}

static void add_member(Grouper *grouper, PathGroup *group, const HotPath *path)
{
    group->members++;
    group->count += path->count;
    group->error += path->error;
    *placed_flag(grouper, path) = true;
}

/* The path holds two turns at least, so each rotation of its cycle is a window on it. */
static const uint32_t *least_rotation(const HotPath *path, uint32_t period)
{
    const uint32_t *least = path->edges;
    for (uint32_t start = 1; start < period; start++)
        if (memcmp(path->edges + start, least, period * sizeof *least) < 0)
            least = path->edges + start;
    return least;
}

static void group_short_loops(Grouper *grouper)
{
    g_autoptr(GHashTable) group_of_cycle = edges_table_new(NULL);
    for (guint i = 0; i < grouper->paths->len; i++) {
        const HotPath *path = &g_array_index(grouper->paths, HotPath, i);
        uint32_t period = fold_period(path->edges, grouper->length);
        if (2 * period > grouper->length)
            continue;
        const uint32_t *cycle = least_rotation(path, period);
        g_autoptr(GBytes) key = edges_key(cycle, period);
        void *index = GUINT_TO_POINTER(grouper->groups->len);
        if (!g_hash_table_lookup_extended(group_of_cycle, key, NULL, &index)) {
            index = GUINT_TO_POINTER(grouper->groups->len);
            g_hash_table_insert(group_of_cycle, g_bytes_ref(key), index);
            add_group(grouper, cycle, period)->is_loop = true;
        }
        add_member(grouper, &g_array_index(grouper->groups, PathGroup, GPOINTER_TO_UINT(index)),
                   path);
    }
}

static void index_path(GHashTable *table, const uint32_t *edges, uint32_t count, HotPath *path)
{
    g_autoptr(GBytes) key = edges_key(edges, count);
    GPtrArray *paths = g_hash_table_lookup(table, key);
    if (!paths) {
        paths = g_ptr_array_new();
        g_hash_table_insert(table, g_bytes_ref(key), paths);
    }
    g_ptr_array_add(paths, path);
}

/* The hottest path of `table` under the overlap that is free to join `seed`, or is `wanted`. */
static const HotPath *neighbour(const Grouper *grouper, GHashTable *table, const uint32_t *overlap,
                                const HotPath *seed, const HotPath *wanted)
{
    g_autoptr(GBytes) key = edges_key(overlap, grouper->length - 1);
    const GPtrArray *paths = g_hash_table_lookup(table, key);
    for (guint i = 0; paths && i < paths->len; i++) {
        const HotPath *path = paths->pdata[i];
        if (path->count < LEAST_NEIGHBOUR_RATIO * seed->count)
            break;
        if (path == wanted || !*placed_flag(grouper, path))
            return path;
    }
    return NULL;
}

/* Grows the group one path at a time, at the hotter end, until it is a loop or ends. */
static void group_overlaps(Grouper *grouper, const HotPath *seed)
{
    uint32_t length = grouper->length;
    PathGroup *group = add_group(grouper, seed->edges, length);
    add_member(grouper, group, seed);
    const HotPath *first = seed, *last = seed;
    while (length > 1) {
        const HotPath *next = neighbour(grouper, grouper->by_head, last->edges + 1, seed, first);
        if (next == first) {
            group->is_loop = true;
            g_array_set_size(group->edges, group->members);
            return;
        }
        const HotPath *previous = neighbour(grouper, grouper->by_tail, first->edges, seed, NULL);
        if ((!next && !previous) || group->members == MAX_OVERLAPPING_PATHS)
            return;
        if (next && (!previous || next->count >= previous->count)) {
            g_array_append_vals(group->edges, &next->edges[length - 1], 1);
            add_member(grouper, group, last = next);
        } else {
            g_array_prepend_vals(group->edges, previous->edges, 1);
            add_member(grouper, group, first = previous);
        }
    }
}

static void group_clear(void *group)
{
    g_array_unref(((PathGroup *)group)->edges);
}

static int hotter_first(const void *left, const void *right)
{
    const PathGroup *a = left, *b = right;
    return COMPARE(b->count, a->count);
}

GArray *group_paths(const GArray *paths, uint32_t length)
{
    g_autofree bool *placed = g_new0(bool, paths->len + 1);
    g_autoptr(GHashTable) by_head = edges_table_new((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_tail = edges_table_new((GDestroyNotify)g_ptr_array_unref);
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(PathGroup));
    g_array_set_clear_func(groups, group_clear);
    Grouper grouper = {paths, length, groups, placed, by_head, by_tail};

    group_short_loops(&grouper);
    for (guint i = 0; i < paths->len; i++) {
        HotPath *path = &g_array_index(paths, HotPath, i);
        index_path(by_head, path->edges, length - 1, path);
        index_path(by_tail, path->edges + 1, length - 1, path);
    }
    for (guint i = 0; i < paths->len; i++)
        if (!placed[i])
            group_overlaps(&grouper, &g_array_index(paths, HotPath, i));
    g_array_sort(groups, hotter_first);
    return groups;
}
