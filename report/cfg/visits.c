#include "report/cfg/visits.h"

#include "report/paths/expand.h"

static void visit_clear(void *data)
{
    FunctionVisit *visit = data;
    g_array_unref(visit->blocks);
    g_array_unref(visit->arcs);
}

static void add_once(GArray *indices, uint32_t index)
{
    if (!indices_hold(indices, index))
        g_array_append_val(indices, index);
}

static FunctionVisit *visit_of(GArray *visits, uint32_t function)
{
    for (guint i = 0; i < visits->len; i++)
        if (g_array_index(visits, FunctionVisit, i).function == function)
            return &g_array_index(visits, FunctionVisit, i);
    FunctionVisit visit = {function, g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                           g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_array_append_val(visits, visit);
    return &g_array_index(visits, FunctionVisit, visits->len - 1);
}

static FunctionVisit *enter(const CodeMap *map, GArray *visits, uint32_t block)
{
    FunctionVisit *visit = visit_of(visits, code_block(map, block)->function);
    add_once(visit->blocks, block);
    return visit;
}

static void leave(const CodeMap *map, GArray *visits, uint32_t block, uint32_t transfer)
{
    FunctionVisit *visit = enter(map, visits, block);
    for (uint32_t i = code_block(map, block)->first_arc; i < code_block(map, block)->end_arc; i++)
        if (code_arc(map, i)->transfer == transfer)
            add_once(visit->arcs, i);
}

GArray *path_visits(const CodeMap *map, const GArray *steps, bool is_loop, bool steps_over_calls)
{
    GArray *visits = g_array_new(FALSE, FALSE, sizeof(FunctionVisit));
    g_array_set_clear_func(visits, visit_clear);
    for (guint i = 0; i < steps->len; i++) {
        uint32_t step = g_array_index(steps, uint32_t, i);
        if (step == UNKNOWN_STEPS)
            continue;
        const Transfer *transfer = symbolized_transfer(map->symbols, step);
        uint32_t block = code_map_find(map, transfer->from);
        leave(map, visits, block, step);
        if (!transfer_is_call(transfer) || !steps_over_calls)
            block = code_map_find(map, transfer->to);
        enter(map, visits, block);

        uint32_t next = g_array_index(steps, uint32_t, (i + 1) % steps->len);
        if (next == UNKNOWN_STEPS || (i + 1 == steps->len && !is_loop))
            continue;
        uint32_t goal = code_map_find(map, symbolized_transfer(map->symbols, next)->from);
        for (; block < goal && !code_block(map, block)->ends_in_branch; block++)
            leave(map, visits, block, NO_TRANSFER);
    }
    return visits;
}
