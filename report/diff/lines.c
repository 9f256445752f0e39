/*
 * An edit shifts the lines below it and leaves their columns alone. So every two spots in the same
 * column vote for the shift between them. Each line then takes one of the likeliest shifts, so that
 * the most spots meet with the fewest changes of shift.
 */
#include "report/diff/lines.h"

#include <stdbool.h>

#include "base/compare.h"

enum {
    MAX_SHIFT = 8192,
    MAX_SHIFTS = 32,
    /* One spot that meets another may be chance, so it takes two to pay for a change. */
    SPOT_GAIN = 2,
    CHANGE_COST = 3,
};

typedef struct {
    int32_t values[MAX_SHIFTS]; /* the first is 0 */
    int count;
} Shifts;

/* For each shift of one line: how many spots meet, and the best shift for the line before. */
typedef struct {
    uint32_t line;
    uint32_t meets[MAX_SHIFTS];
    uint8_t previous[MAX_SHIFTS];
} Choice;

static int compare_spots(const void *left, const void *right)
{
    const Spot *a = left, *b = right;
    return COMPARE(a->column, b->column) ?: COMPARE(a->line, b->line);
}

static int compare_lines(const void *left, const void *right)
{
    const Spot *a = left, *b = right;
    return COMPARE(a->line, b->line);
}

static void sort_distinct(GArray *spots)
{
    g_array_sort(spots, compare_spots);
    Spot *all = (Spot *)spots->data;
    guint kept = 0;
    for (guint i = 0; i < spots->len; i++)
        if (kept == 0 || compare_spots(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
    g_array_set_size(spots, kept);
}

/* The index of the first spot that is not below `least`. */
static guint lower_bound(const GArray *spots, Spot least)
{
    guint low = 0, high = spots->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (compare_spots(&g_array_index(spots, Spot, middle), &least) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_spot(const GArray *spots, int64_t line, uint32_t column)
{
    Spot wanted = {line, column};
    guint index = lower_bound(spots, wanted);
    return wanted.line == line && index < spots->len &&
           compare_spots(&g_array_index(spots, Spot, index), &wanted) == 0;
}

static Shifts find_likely_shifts(const GArray *before, const GArray *after)
{
    g_autofree uint32_t *votes = g_new0(uint32_t, 2 * MAX_SHIFT + 1);
    g_autoptr(GArray) voted = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (guint i = 0; i < after->len; i++) {
        Spot spot = g_array_index(after, Spot, i);
        Spot least = {spot.line - MIN(spot.line, MAX_SHIFT), spot.column};
        for (guint j = lower_bound(before, least); j < before->len; j++) {
            Spot other = g_array_index(before, Spot, j);
            int64_t shift = (int64_t)other.line - spot.line;
            if (other.column != spot.column || shift > MAX_SHIFT)
                break;
            if (shift != 0 && votes[shift + MAX_SHIFT]++ == 0)
                g_array_append_vals(voted, &(int32_t){shift}, 1);
        }
    }
    Shifts shifts = {.count = 1};
    for (; shifts.count < MAX_SHIFTS && voted->len > 0; shifts.count++) {
        const int32_t *all = (const int32_t *)voted->data;
        guint best = 0;
        for (guint i = 1; i < voted->len; i++)
            if (votes[all[i] + MAX_SHIFT] > votes[all[best] + MAX_SHIFT])
                best = i;
        shifts.values[shifts.count] = all[best];
        g_array_remove_index_fast(voted, best);
    }
    return shifts;
}

static int best_of(const int64_t *scores, int count)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        best = scores[i] > scores[best] ? i : best;
    return best;
}

/* Appends a Choice for each line of `after`, and returns the best shift for the last. */
static int weigh_choices(const GArray *before, const GArray *after, const Shifts *shifts,
                         GArray *choices)
{
    bool has_no_choice = before->len == 1 && after->len == 1;
    int64_t scores[MAX_SHIFTS] = {0};
    for (int k = 1; k < shifts->count; k++)
        scores[k] = has_no_choice ? 0 : -CHANGE_COST;
    const Spot *spots = (const Spot *)after->data;
    for (guint i = 0; i < after->len;) {
        Choice choice = {.line = spots[i].line};
        int best = best_of(scores, shifts->count);
        for (int k = 0; k < shifts->count; k++) {
            choice.previous[k] = scores[k] >= scores[best] - CHANGE_COST ? k : best;
            scores[k] = MAX(scores[k], scores[best] - CHANGE_COST);
        }
        for (; i < after->len && spots[i].line == choice.line; i++) {
            for (int k = 0; k < shifts->count; k++) {
                bool meets =
                    has_spot(before, (int64_t)choice.line + shifts->values[k], spots[i].column);
                choice.meets[k] += meets;
                scores[k] += meets ? SPOT_GAIN : 0;
            }
        }
        g_array_append_val(choices, choice);
    }
    return best_of(scores, shifts->count);
}

typedef struct {
    uint32_t after, before, spots;
} Match;

/* They come from the last line up. Of two that cross, the one with more spots stays. */
static void add_in_order(GArray *matches, Match match)
{
    guint kept = matches->len;
    for (; kept > 0 && g_array_index(matches, Match, kept - 1).before <= match.before; kept--)
        if (g_array_index(matches, Match, kept - 1).spots >= match.spots)
            return;
    g_array_append_val(g_array_set_size(matches, kept), match);
}

GHashTable *lines_align(GArray *before, GArray *after)
{
    sort_distinct(before);
    sort_distinct(after);
    g_array_sort(after, compare_lines);
    Shifts shifts = find_likely_shifts(before, after);
    g_autoptr(GArray) choices = g_array_new(FALSE, FALSE, sizeof(Choice));
    int k = weigh_choices(before, after, &shifts, choices);

    g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(Match));
    for (guint i = choices->len; i-- > 0;) {
        const Choice *choice = &g_array_index(choices, Choice, i);
        if (choice->meets[k] > 0)
            add_in_order(matches,
                         (Match){choice->line, choice->line + shifts.values[k], choice->meets[k]});
        k = choice->previous[k];
    }
    GHashTable *map = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < matches->len; i++) {
        Match match = g_array_index(matches, Match, i);
        g_hash_table_insert(map, GUINT_TO_POINTER(match.after), GUINT_TO_POINTER(match.before));
    }
    return map;
}
