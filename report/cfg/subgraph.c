#include "report/cfg/subgraph.h"

#include "base/compare.h"

enum {
    MOST_BLOCKS = 28,
    MOST_NEIGHBOURS = 8,
    MOST_ARCS = 60,
    MANY_WAYS_OUT = 8,
};

#define RARE_ARC 0.05 /* of the ways out of a block that has many */

void subgraph_clear(Subgraph *subgraph)
{
    g_array_unref(subgraph->blocks);
    g_array_unref(subgraph->column);
    g_array_unref(subgraph->arcs);
}

static int compare_arcs(const void *left, const void *right, void *map)
{
    double a = code_arc(map, *(const uint32_t *)left)->weight;
    double b = code_arc(map, *(const uint32_t *)right)->weight;
    return COMPARE(b, a);
}

static GArray *arcs_by_weight(const CodeMap *map, const GArray *blocks)
{
    GArray *arcs = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < blocks->len; i++) {
        const CodeBlock *block = code_block(map, g_array_index(blocks, uint32_t, i));
        for (uint32_t arc = block->first_arc; arc < block->end_arc; arc++)
            g_array_append_val(arcs, arc);
    }
    g_array_sort_with_data(arcs, compare_arcs, (void *)map);
    return arcs;
}

static int compare_blocks(const void *left, const void *right, void *map)
{
    double a = code_block(map, *(const uint32_t *)left)->code.weight;
    double b = code_block(map, *(const uint32_t *)right)->code.weight;
    return COMPARE(b, a);
}

static int compare_indices(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(a, b);
}

/* In the order of their addresses. */
static GArray *hottest_blocks(const CodeMap *map, GArray *blocks)
{
    GArray *hottest = g_array_copy(blocks);
    g_array_sort_with_data(hottest, compare_blocks, (void *)map);
    g_array_sort(g_array_set_size(hottest, MIN(hottest->len, MOST_BLOCKS)), compare_indices);
    return hottest;
}

static bool is_rare_among_many(const CodeMap *map, const CodeArc *arc)
{
    const CodeBlock *block = code_block(map, arc->from);
    return block->end_arc - block->first_arc > MANY_WAYS_OUT && code_arc_share(map, arc) < RARE_ARC;
}

/* Each block of the column gets one at most, so that the picture stays narrow. */
static void add_neighbours(Subgraph *subgraph, const CodeMap *map, const GArray *arcs)
{
    g_autoptr(GHashTable) served = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < arcs->len && g_hash_table_size(served) < MOST_NEIGHBOURS; i++) {
        const CodeArc *arc = code_arc(map, g_array_index(arcs, uint32_t, i));
        if (indices_hold(subgraph->column, arc->from) && !indices_hold(subgraph->blocks, arc->to) &&
            !is_rare_among_many(map, arc) && g_hash_table_add(served, GUINT_TO_POINTER(arc->from)))
            g_array_append_vals(subgraph->blocks, &arc->to, 1);
    }
}

static bool is_worth_drawing(const Subgraph *subgraph, const CodeMap *map, const CodeArc *arc)
{
    if (subgraph->column->len == 0)
        return true;
    if (!indices_hold(subgraph->column, arc->from) || is_rare_among_many(map, arc))
        return false;
    return indices_hold(subgraph->column, arc->to) ? subgraph->arcs->len < MOST_ARCS
                                                   : indices_hold(subgraph->blocks, arc->to);
}

Subgraph subgraph_choose(const CodeMap *map, uint32_t function, const FunctionVisit *focus)
{
    GArray *blocks = code_function(map, function)->blocks;
    g_autoptr(GArray) arcs = arcs_by_weight(map, blocks);
    Subgraph subgraph = {.arcs = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    if (blocks->len <= MOST_BLOCKS && arcs->len <= MOST_ARCS) {
        subgraph.column = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        subgraph.blocks = g_array_copy(blocks);
    } else {
        subgraph.column = focus ? g_array_copy(focus->blocks) : hottest_blocks(map, blocks);
        subgraph.blocks = g_array_copy(subgraph.column);
        if (focus)
            add_neighbours(&subgraph, map, arcs);
    }
    for (guint i = 0; i < arcs->len; i++) {
        uint32_t arc = g_array_index(arcs, uint32_t, i);
        if ((focus && indices_hold(focus->arcs, arc)) ||
            is_worth_drawing(&subgraph, map, code_arc(map, arc)))
            g_array_append_val(subgraph.arcs, arc);
    }
    return subgraph;
}

int subgraph_descent(const Subgraph *subgraph, const CodeArc *arc)
{
    guint from = indices_find(subgraph->column, arc->from),
          to = indices_find(subgraph->column, arc->to);
    return MAX(from, to) < subgraph->column->len ? (int)to - (int)from : 0;
}
