/*
 * An edit moves the lines below it by some offset, and leaves their columns alone. So each pair of
 * positions in the same column, one from each version, votes for the offset between their lines.
 * The offsets with the most votes are the states of a Viterbi search down the lines. A line gains
 * for each of its positions that has a match at its offset, and a change of offset has a cost.
 */
#include "report/diff/lines.h"

#include <stdbool.h>

#include "base/binary_search.h"
#include "base/compare.h"

enum {
    MAX_OFFSET = 8192,
    MAX_OFFSETS = 32,
    /* One position that meets another may be chance, so it takes two to pay for a change. */
    MATCH_GAIN = 2,
    CHANGE_COST = 3,
};

typedef struct {
    int32_t values[MAX_OFFSETS]; /* the first is 0 */
    int count;
} Offsets;

/* For each offset of one line: how many positions meet, and the best offset for the line before. */
typedef struct {
    uint32_t line;
    uint32_t meets[MAX_OFFSETS];
    uint8_t previous[MAX_OFFSETS];
} Choice;

static int compare_positions(const void *left, const void *right)
{
    const LineColumn *a = left, *b = right;
    return COMPARE(a->column, b->column) ?: COMPARE(a->line, b->line);
}

static int compare_lines(const void *left, const void *right)
{
    const LineColumn *a = left, *b = right;
    return COMPARE(a->line, b->line);
}

static void sort_distinct(GArray *positions)
{
    g_array_sort(positions, compare_positions);
    LineColumn *all = (LineColumn *)positions->data;
    guint kept = 0;
    for (guint i = 0; i < positions->len; i++)
        if (kept == 0 || compare_positions(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
    g_array_set_size(positions, kept);
}

/* The index of the first position that is not below `least`. */
static guint lower_bound(const GArray *positions, LineColumn least)
{
    return FIRST_INDEX(i, positions->len,
                       compare_positions(&g_array_index(positions, LineColumn, i), &least) >= 0);
}

static bool has_position(const GArray *positions, int64_t line, uint32_t column)
{
    LineColumn wanted = {line, column};
    guint index = lower_bound(positions, wanted);
    return wanted.line == line && index < positions->len &&
           compare_positions(&g_array_index(positions, LineColumn, index), &wanted) == 0;
}

static Offsets find_likely_offsets(const GArray *before, const GArray *after)
{
    g_autofree uint32_t *votes = g_new0(uint32_t, 2 * MAX_OFFSET + 1);
    g_autoptr(GArray) voted = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (guint i = 0; i < after->len; i++) {
        LineColumn position = g_array_index(after, LineColumn, i);
        LineColumn least = {position.line - MIN(position.line, MAX_OFFSET), position.column};
        for (guint j = lower_bound(before, least); j < before->len; j++) {
            LineColumn other = g_array_index(before, LineColumn, j);
            int64_t offset = (int64_t)other.line - position.line;
            if (other.column != position.column || offset > MAX_OFFSET)
                break;
            if (offset != 0 && votes[offset + MAX_OFFSET]++ == 0)
                g_array_append_vals(voted, &(int32_t){offset}, 1);
        }
    }
    Offsets offsets = {.count = 1};
    for (; offsets.count < MAX_OFFSETS && voted->len > 0; offsets.count++) {
        const int32_t *all = (const int32_t *)voted->data;
        guint best = 0;
        for (guint i = 1; i < voted->len; i++)
            if (votes[all[i] + MAX_OFFSET] > votes[all[best] + MAX_OFFSET])
                best = i;
        offsets.values[offsets.count] = all[best];
        g_array_remove_index_fast(voted, best);
    }
    return offsets;
}

static int best_of(const int64_t *scores, int count)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        best = scores[i] > scores[best] ? i : best;
    return best;
}

/* Appends a Choice for each line of `after`, and returns the best offset for the last. */
static int weigh_choices(const GArray *before, const GArray *after, const Offsets *offsets,
                         GArray *choices)
{
    bool has_no_choice = before->len == 1 && after->len == 1;
    int64_t scores[MAX_OFFSETS] = {0};
    for (int k = 1; k < offsets->count; k++)
        scores[k] = has_no_choice ? 0 : -CHANGE_COST;
    const LineColumn *positions = (const LineColumn *)after->data;
    for (guint i = 0; i < after->len;) {
        Choice choice = {.line = positions[i].line};
        int best = best_of(scores, offsets->count);
        for (int k = 0; k < offsets->count; k++) {
            choice.previous[k] = scores[k] >= scores[best] - CHANGE_COST ? k : best;
            scores[k] = MAX(scores[k], scores[best] - CHANGE_COST);
        }
        for (; i < after->len && positions[i].line == choice.line; i++) {
            for (int k = 0; k < offsets->count; k++) {
                bool meets = has_position(before, (int64_t)choice.line + offsets->values[k],
                                          positions[i].column);
                choice.meets[k] += meets;
                scores[k] += meets ? MATCH_GAIN : 0;
            }
        }
        g_array_append_val(choices, choice);
    }
    return best_of(scores, offsets->count);
}

typedef struct {
    uint32_t after, before, positions;
} Match;

/* They come from the last line up. Of two that cross, the one with more positions stays. */
static void add_in_order(GArray *matches, Match match)
{
    guint kept = matches->len;
    for (; kept > 0 && g_array_index(matches, Match, kept - 1).before <= match.before; kept--)
        if (g_array_index(matches, Match, kept - 1).positions >= match.positions)
            return;
    g_array_append_val(g_array_set_size(matches, kept), match);
}

GHashTable *lines_align(GArray *before, GArray *after)
{
    sort_distinct(before);
    sort_distinct(after);
    g_array_sort(after, compare_lines);
    Offsets offsets = find_likely_offsets(before, after);
    g_autoptr(GArray) choices = g_array_new(FALSE, FALSE, sizeof(Choice));
    int k = weigh_choices(before, after, &offsets, choices);

    g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(Match));
    for (guint i = choices->len; i-- > 0;) {
        const Choice *choice = &g_array_index(choices, Choice, i);
        if (choice->meets[k] > 0)
            add_in_order(matches,
                         (Match){choice->line, choice->line + offsets.values[k], choice->meets[k]});
        k = choice->previous[k];
    }
    GHashTable *map = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < matches->len; i++) {
        Match match = g_array_index(matches, Match, i);
        g_hash_table_insert(map, GUINT_TO_POINTER(match.after), GUINT_TO_POINTER(match.before));
    }
    return map;
}
