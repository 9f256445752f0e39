#include "report/paths/fold.h"

#include <string.h>

typedef struct {
    const uint32_t *symbols;
    const uint64_t *start_costs;
    GArray *tokens;
} Folder;

typedef struct {
    uint32_t start, period, times;
} Repeat;

static uint32_t items_saved(Repeat repeat)
{
    return repeat.period * (repeat.times - 1);
}

/* The whole turns that fit in [begin, end), which has the given period. */
static Repeat place_repeat(const Folder *folder, uint32_t begin, uint32_t end, uint32_t period)
{
    Repeat repeat = {begin, period, (end - begin) / period};
    for (uint32_t start = begin + 1; start + repeat.times * period <= end; start++)
        if (folder->start_costs[start] < folder->start_costs[repeat.start])
            repeat.start = start;
    return repeat;
}

static Repeat best_repeat(const Folder *folder, uint32_t begin, uint32_t end)
{
    Repeat best = {begin, 0, 1};
    for (uint32_t period = 1; 2 * period <= end - begin; period++) {
        uint32_t run_start = begin;
        for (uint32_t at = begin + period; at <= end; at++) {
            if (at < end && folder->symbols[at] == folder->symbols[at - period])
                continue;
            if (at - run_start >= 2 * period) {
                Repeat repeat = place_repeat(folder, run_start, at, period);
                if (items_saved(repeat) > items_saved(best))
                    best = repeat;
            }
            run_start = at - period + 1;
        }
    }
    return best;
}

static void emit(Folder *folder, FoldKind kind, uint32_t value)
{
    FoldToken token = {kind, value};
    g_array_append_val(folder->tokens, token);
}

static void fold_range(Folder *folder, uint32_t begin, uint32_t end)
{
    Repeat repeat = best_repeat(folder, begin, end);
    if (repeat.times < 2) {
        for (uint32_t at = begin; at < end; at++)
            emit(folder, FOLD_ITEM, at);
        return;
    }
    fold_range(folder, begin, repeat.start);
    emit(folder, FOLD_OPEN, repeat.times);
    fold_range(folder, repeat.start, repeat.start + repeat.period);
    emit(folder, FOLD_CLOSE, repeat.times);
    fold_range(folder, repeat.start + repeat.times * repeat.period, end);
}

GArray *fold_repeats(const uint32_t *symbols, const uint64_t *start_costs, uint32_t count)
{
    Folder folder = {symbols, start_costs, g_array_new(FALSE, FALSE, sizeof(FoldToken))};
    fold_range(&folder, 0, count);
    return folder.tokens;
}

uint32_t fold_period(const uint32_t *symbols, uint32_t count)
{
    for (uint32_t period = 1; period < count; period++)
        if (memcmp(symbols, symbols + period, (count - period) * sizeof *symbols) == 0)
            return period;
    return count;
}
