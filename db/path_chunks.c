#include "db/path_chunks.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/compare.h"
#include "db/blob.h"

enum {
    /* Longer ones are cut, so that no single path is a large part of the bound. */
    MAX_SAMPLE_STEPS = 16384,
    EXACT_PIECE_STEPS = 1024,
};

/* A partial path, or a part of a long one, with all its equals in the batch folded into it. */
typedef struct {
    const uint32_t *steps;
    PathHead head;
    uint64_t hash;
    int64_t level;
} Piece;

static GArray *cut_pieces(const Batch *batch, uint64_t salt)
{
    GArray *pieces = g_array_sized_new(FALSE, FALSE, sizeof(Piece), batch->paths->len);
    for (guint i = 0; i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        size_t most = path->thread ? EXACT_PIECE_STEPS : MAX_SAMPLE_STEPS;
        for (size_t done = 0; done < path->step_count && path->weight > 0; done += most) {
            Piece piece = {
                .steps = &g_array_index(batch->steps, uint32_t, path->first_step + done),
                .head = {MIN(most, path->step_count - done), 1, path->weight},
            };
            piece.hash =
                XXH3_64bits_withSeed(piece.steps, piece.head.step_count * sizeof(uint32_t), salt);
            g_array_append_val(pieces, piece);
        }
    }
    return pieces;
}

static int compare_hashes(const void *left, const void *right)
{
    const Piece *a = left, *b = right;
    return COMPARE(a->hash, b->hash) ?: COMPARE(a->head.weight, b->head.weight);
}

static bool same_steps(const Piece *a, const Piece *b)
{
    return a->hash == b->hash && a->head.step_count == b->head.step_count &&
           memcmp(a->steps, b->steps, a->head.step_count * sizeof(uint32_t)) == 0;
}

static void fold(GArray *pieces)
{
    g_array_sort(pieces, compare_hashes);
    Piece *all = (Piece *)pieces->data;
    guint kept = 0;
    for (guint i = 0; i < pieces->len; i++) {
        if (kept > 0 && same_steps(&all[kept - 1], &all[i])) {
            all[kept - 1].head.count++;
            all[kept - 1].head.weight += all[i].head.weight;
        } else {
            all[kept++] = all[i];
        }
    }
    g_array_set_size(pieces, kept);
}

static int64_t draw_level(const Piece *piece)
{
    double draw = ldexp((double)(piece->hash >> 11) + 1, -53);
    double level = floor(LEVELS_PER_DOUBLING * log2(piece->head.weight / draw));
    return CLAMP(level, LOWEST_LEVEL, HIGHEST_LEVEL);
}

static int compare_levels(const void *left, const void *right)
{
    return ((const Piece *)right)->level - ((const Piece *)left)->level;
}

/* The floor at which the stored paths and the new ones, highest level first, fit together. */
static int64_t find_floor(Store *store, int64_t segment, const GArray *pieces)
{
    int64_t floor = sql_run(store, "SELECT path_floor FROM segment WHERE id = ?", segment);
    sqlite3_stmt *row = sql_query(store,
                                  "SELECT level, total(step_count) FROM path_chunk"
                                  " WHERE segment = ? GROUP BY level ORDER BY level DESC",
                                  segment);
    bool has_row = sql_next(store, row);
    double steps = 0;
    guint next = 0;
    for (int64_t level = HIGHEST_LEVEL; level >= MAX(floor, LOWEST_LEVEL); level--) {
        for (; has_row && sql_int(row, 0) >= level; has_row = sql_next(store, row))
            steps += sqlite3_column_double(row, 1);
        for (; next < pieces->len && g_array_index(pieces, Piece, next).level == level; next++)
            steps += g_array_index(pieces, Piece, next).head.step_count;
        if (steps > MAX_KEPT_STEPS)
            floor = level + 1;
    }
    sqlite3_reset(row);
    return floor;
}

void path_chunk_write(Store *store, int64_t segment, int64_t level, GBytes *heads,
                      const GArray *steps)
{
    g_autoptr(GBytes) blob = blob_from_steps(steps);
    sql_run(store, "INSERT INTO path_chunk VALUES (NULL, ?, ?, ?, ?, ?)", segment, level,
            steps->len, heads, blob);
}

/* Writes as many pieces of one level as a row holds, and returns their number. */
static size_t write_chunk(Store *store, int64_t segment, const Piece *pieces, size_t available,
                          const uint32_t *ids)
{
    g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(PathHead));
    size_t count = 0, step_count = 0;
    for (; count < available && pieces[count].level == pieces[0].level &&
           step_count + pieces[count].head.step_count <= MAX_BLOB_STEPS;
         count++) {
        g_array_append_val(heads, pieces[count].head);
        step_count += pieces[count].head.step_count;
    }
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t *at = (uint32_t *)g_array_set_size(steps, step_count)->data;
    for (const Piece *piece = pieces; piece < pieces + count; piece++)
        for (size_t i = 0, end = piece->head.step_count; i < end; i++)
            *at++ = ids[piece->steps[i]];
    g_autoptr(GBytes) heads_blob = blob_from_heads(heads);
    path_chunk_write(store, segment, pieces[0].level, heads_blob, steps);
    g_assert(count > 0);
    return count;
}

void path_chunks_add(Store *store, int64_t segment, const Batch *batch, const uint32_t *ids,
                     uint64_t salt)
{
    g_autoptr(GArray) pieces = cut_pieces(batch, salt);
    fold(pieces);
    Piece *all = (Piece *)pieces->data;
    int64_t offered = 0;
    double mass = 0;
    for (guint i = 0; i < pieces->len; i++) {
        all[i].level = draw_level(&all[i]);
        offered += (int64_t)all[i].head.count * all[i].head.step_count;
        mass += all[i].head.weight * all[i].head.step_count;
    }
    g_array_sort(pieces, compare_levels);

    int64_t floor = find_floor(store, segment, pieces);
    sql_run(store, "DELETE FROM path_chunk WHERE segment = ? AND level < ?", segment, floor);
    for (size_t done = 0; done < pieces->len && all[done].level >= floor;)
        done += write_chunk(store, segment, all + done, pieces->len - done, ids);
    sql_run(store,
            "UPDATE segment SET path_steps = path_steps + ?, path_mass = path_mass + ?,"
            " path_floor = ? WHERE id = ?",
            offered, mass, floor, segment);
    path_chunks_count_kept(store, segment);
}

void path_chunks_count_kept(Store *store, int64_t segment)
{
    sql_run(store,
            "UPDATE segment SET kept_steps ="
            " (SELECT total(step_count) FROM path_chunk WHERE segment = ?1) WHERE id = ?1",
            segment);
}

/* The floor rises with each segment, so fewer rows of the later ones are read. */
int64_t path_chunks_common_floor(Store *store, const int64_t *segments, size_t count)
{
    double steps[HIGHEST_LEVEL - LOWEST_LEVEL + 1] = {0}, total = 0;
    int64_t floor = LOWEST_LEVEL;
    for (size_t i = 0; i < count; i++) {
        sqlite3_stmt *row = sql_query(store,
                                      "SELECT level, total(step_count) FROM path_chunk"
                                      " WHERE segment = ? AND level >= ? GROUP BY level",
                                      segments[i], floor);
        while (sql_next(store, row)) {
            int64_t level = sql_int(row, 0);
            if (level < LOWEST_LEVEL || level > HIGHEST_LEVEL)
                return sql_damaged(store, "an impossible level");
            steps[level - LOWEST_LEVEL] += sqlite3_column_double(row, 1);
            total += sqlite3_column_double(row, 1);
        }
        while (total > MAX_KEPT_STEPS && floor < HIGHEST_LEVEL)
            total -= steps[floor++ - LOWEST_LEVEL];
    }
    return floor;
}

bool path_chunk_decode(Store *store, sqlite3_stmt *row, GArray *heads, GArray *steps)
{
    g_autoptr(GBytes) heads_blob = sql_bytes(row, 0), steps_blob = sql_bytes(row, 1);
    if (!blob_to_heads(heads_blob, g_array_set_size(heads, 0)) ||
        !blob_to_steps(steps_blob, g_array_set_size(steps, 0)))
        return sql_damaged(store, "unreadable paths");
    int64_t total = 0;
    for (guint i = 0; i < heads->len; i++)
        total += g_array_index(heads, PathHead, i).step_count;
    return (total == steps->len && total == sql_int(row, 2)) ||
           sql_damaged(store, "paths of the wrong length");
}
