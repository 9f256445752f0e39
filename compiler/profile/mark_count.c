#include "compiler/profile/mark_count.h"

#include <stdlib.h>

#include "base/binary_search.h"
#include "base/compare.h"

/* An empty array has no address, and C allows no arithmetic on NULL. */
MarkCounts mark_counts_at(const void *first, size_t count)
{
    static const MarkCount none;
    const MarkCount *begin = count > 0 ? first : &none;
    return (MarkCounts){begin, begin + count};
}

int mark_count_order(const void *left, const void *right)
{
    const MarkCount *a = left, *b = right;
    return COMPARE(a->function, b->function)
               ?: COMPARE(a->kind, b->kind)
               ?: COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to) ?: COMPARE(a->block, b->block);
}

size_t mark_counts_merge(MarkCount *counts, size_t count)
{
    if (count == 0)
        return 0;
    qsort(counts, count, sizeof *counts, mark_count_order);
    MarkCount *last = counts;
    for (const MarkCount *each = counts + 1; each < counts + count; each++) {
        if (mark_count_order(last, each) != 0)
            *++last = *each;
        else if (__builtin_add_overflow(last->count, each->count, &last->count))
            last->count = UINT64_MAX;
    }
    return last - counts + 1;
}

static const MarkCount *first_not_before(MarkCounts counts, FunctionKey function, uint32_t kind)
{
    MarkCount wanted = {.function = function, .kind = kind};
    return counts.begin + FIRST_INDEX(i, counts.end - counts.begin,
                                      mark_count_order(&counts.begin[i], &wanted) >= 0);
}

MarkCounts mark_counts_of_functions(MarkCounts counts, FunctionKey lowest, FunctionKey highest)
{
    return (MarkCounts){first_not_before(counts, lowest, 0),
                        first_not_before(counts, highest, MARK_COUNT_KINDS)};
}

MarkCounts mark_counts_of_hash(MarkCounts counts, uint32_t name_hash)
{
    return mark_counts_of_functions(counts, function_key(name_hash, 0),
                                    function_key(name_hash, UINT32_MAX));
}

MarkCounts mark_counts_of_kind(MarkCounts counts, MarkCountKind kind)
{
    FunctionKey function = counts.begin < counts.end ? counts.begin->function : 0;
    return (MarkCounts){first_not_before(counts, function, kind),
                        first_not_before(counts, function, kind + 1)};
}

MarkCounts mark_counts_first_group(MarkCounts counts)
{
    MarkCounts group = {counts.begin, counts.begin};
    while (group.end < counts.end && group.end->from == group.begin->from)
        group.end++;
    return group;
}

MarkCounts mark_counts_first_function(MarkCounts counts)
{
    return counts.begin < counts.end
               ? mark_counts_of_functions(counts, counts.begin->function, counts.begin->function)
               : counts;
}

double mark_counts_weight(MarkCounts counts)
{
    double weight = 0;
    for (const MarkCount *each = counts.begin; each < counts.end; each++)
        weight += each->kind == COUNT_OF_BLOCK ? (double)each->count : 0;
    return weight;
}

bool mark_counts_show_a_run(MarkCounts counts)
{
    while (counts.begin < counts.end && counts.begin->count == 0)
        counts.begin++;
    return counts.begin < counts.end;
}
