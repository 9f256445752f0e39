/*
 * Threads an interpreter. With a jump of its own at the end of each handler, a round saves one
 * taken branch, and the processor predicts each opcode from the one before.
 */
#include "compiler/plugin/superblocks/duplicator.h"

#include <predict.h>

enum {
    LEAST_HANDLERS = 4,
    MAX_HANDLERS = 24,
    MAX_HANDLER_BLOCKS = 32,
    MAX_DISPATCH_SIZE = 24, /* statements, without the switch */
};

static edge likeliest_way(basic_block block)
{
    edge best = nullptr;
    for (edge way : block->succs)
        best = !best || way->probability > best->probability ? way : best;
    return best;
}

/* Gives the handler its own copy of the way back to the switch, and of the switch. */
static bool thread_handler(TailDuplicator *duplicator, basic_block dispatch, basic_block handler)
{
    if (handler == dispatch)
        return false;
    GimplePath path;
    path.append(handler, 1);
    while (path.blocks.last() != dispatch) {
        edge way = likeliest_way(path.blocks.last());
        if (!way || path.blocks.length() == MAX_HANDLER_BLOCKS ||
            !can_follow(way->src, way->dest) || !can_copy(way->dest) ||
            path.blocks.contains(way->dest))
            return false;
        path.descriptions.last().staying = share_of(way);
        path.append(way->dest, 1);
    }
    SuperblockPlan plan = {PLAN_MADE, 0, path.blocks.length() - 1, 0, 0, 0, 0};
    while (plan.fork + 1 < plan.last && !path.descriptions[plan.fork + 1].joins)
        plan.fork++;
    for (uint32_t i = plan.fork + 1; i <= plan.last; i++)
        plan.size += path.descriptions[i].size;
    if (!path.descriptions[plan.fork + 1].joins ||
        plan.size > MIN(duplicator->budget, MAX_DISPATCH_SIZE))
        return false;
    duplicator->copy(path, plan);
    return true;
}

static int likeliest_first(const void *left, const void *right)
{
    edge a = *static_cast<const edge *>(left), b = *static_cast<const edge *>(right);
    return COMPARE(share_of(b), share_of(a)) ?: a->dest->index - b->dest->index;
}

/* The hot cases of a switch in a loop, the hottest first; none unless it has several. */
static void list_handlers(basic_block block, vec<edge> *ways)
{
    if (!safe_dyn_cast<gswitch *>(last_nondebug_stmt(block)) || !loop_outer(block->loop_father))
        return;
    for (edge way : block->succs)
        if (share_of(way) * 2 * MAX_HANDLERS >= 1 && maybe_hot_edge_p(way))
            ways->safe_push(way);
    ways->qsort(likeliest_first);
    ways->truncate(ways->length() < LEAST_HANDLERS ? 0 : MIN(ways->length(), MAX_HANDLERS));
}

void thread_dispatches(TailDuplicator *duplicator, const BlockNumbering &numbering)
{
    for (basic_block dispatch : numbering.blocks) {
        auto_vec<edge> ways;
        if (is_alive(dispatch) && dispatch->index >= NUM_FIXED_BLOCKS)
            list_handlers(dispatch, &ways);
        auto_vec<basic_block> handlers;
        for (edge way : ways)
            handlers.safe_push(way->dest);
        unsigned threaded = 0;
        for (basic_block handler : handlers) {
            duplicator->prepare();
            threaded += duplicator->budget > 0 && is_alive(handler) && is_alive(dispatch) &&
                        thread_handler(duplicator, dispatch, handler);
        }
        if (threaded > 0 && dump_enabled_p())
            dump_printf_loc(MSG_OPTIMIZED_LOCATIONS, place_of(dispatch),
                            "pathprof: dispatch threaded into %u handlers\n", threaded);
    }
}
