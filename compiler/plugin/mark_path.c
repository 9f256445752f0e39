#include "compiler/plugin/mark_path.h"

#include <stdlib.h>
#include <string.h>

#include "base/compare.h"

enum {
    MAX_KEPT_PASSED = 2,
    MAX_EDGES_TRIED = 4096,
};

typedef struct {
    FactRange marks;
    const FlowEdge *edges, *end;
    uint32_t goal, tried;
    uint32_t route[MAX_BLOCKS_BETWEEN_MARKS], best[MAX_BLOCKS_BETWEEN_MARKS];
    uint32_t best_length, best_passed;
    bool is_tied;
} Search;

static int by_block(const void *block, const void *mark)
{
    return COMPARE(*(const uint32_t *)block, ((const MarkFact *)mark)->from);
}

static bool is_kept(const Search *search, uint32_t block)
{
    return bsearch(&block, search->marks.begin, search->marks.end - search->marks.begin,
                   sizeof(MarkFact), by_block);
}

static const FlowEdge *first_edge_from(const Search *search, uint32_t block)
{
    const FlowEdge *low = search->edges, *high = search->end;
    while (low < high) {
        const FlowEdge *middle = low + (high - low) / 2;
        if (middle->from < block)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void extend(Search *search, uint32_t block, uint32_t length, uint32_t passed)
{
    for (const FlowEdge *edge = first_edge_from(search, block);
         edge < search->end && edge->from == block && passed <= search->best_passed; edge++) {
        if (++search->tried > MAX_EDGES_TRIED)
            return;
        search->route[length] = edge->to;
        if (edge->to == search->goal) {
            search->is_tied = search->best_length > 0 && passed == search->best_passed;
            search->best_length = length + 1;
            search->best_passed = passed;
            memcpy(search->best, search->route, sizeof search->best);
        } else if (length + 1 < MAX_BLOCKS_BETWEEN_MARKS) {
            extend(search, edge->to, length + 1, passed + is_kept(search, edge->to));
        }
    }
}

uint32_t mark_path_between(FactRange facts, const FlowEdge *edges, size_t edge_count, uint32_t from,
                           uint32_t to, uint32_t route[MAX_BLOCKS_BETWEEN_MARKS])
{
    Search search = {facts_of_kind(facts, FACT_BLOCK), edges, edges + edge_count, to,
                     .best_passed = MAX_KEPT_PASSED};
    extend(&search, from, 0, 0);
    memcpy(route, search.best, sizeof search.best);
    return search.is_tied || search.tried > MAX_EDGES_TRIED ? 0 : search.best_length;
}
