#include "report/cfg/dot.h"

#include <inttypes.h>
#include <math.h>

#include "base/figure.h"
#include "report/cfg/subgraph.h"
#include "report/format/dot.h"
#include "report/symbols/describe.h"

enum {
    COLUMN_WEIGHT = 100,
    MOST_CALLS_NAMED = 2,
    NAME_CHARACTERS = 60,
};

static void put_position(GString *graph, const CodeGraphSource *code, CodeAddress address)
{
    SymbolizedProfile *symbols = code->map->symbols;
    const Frame *frame = symbolized_innermost(symbols, address);
    g_autofree char *source =
        code->sources
            ? source_text_line(code->sources, cite_frame(code->guard, address, frame), frame->line)
            : NULL;
    if (source)
        dot_line(graph, "%" PRIu32 "  %s", frame->line, source);
    else
        dot_line(graph, "%s", describe_position(symbols, address));
}

/* The line on which it ends, and the functions to which it goes. */
static void put_block(GString *graph, const CodeGraphSource *code, const char *prefix,
                      uint32_t index)
{
    SymbolizedProfile *symbols = code->map->symbols;
    const CodeBlock *block = code_block(code->map, index);
    g_string_append_printf(graph, "  %sb%u [id=%sb%u, label=\"", prefix, index, prefix, index);
    put_position(graph, code, code_block_last(block));
    guint calls = 0;
    bool returns = false;
    for (uint32_t i = block->first_transfer; i < block->end_transfer; i++) {
        const Transfer *transfer = symbolized_transfer(symbols, i);
        returns |= transfer->kind == TRANSFER_RETURN;
        bool goes_away =
            transfer_is_call(transfer) || symbolized_leaves_function(symbols, transfer);
        if (transfer->kind == TRANSFER_RETURN || !goes_away || ++calls > MOST_CALLS_NAMED)
            continue;
        dot_line(graph, "→ %s", describe_target(symbols, transfer));
    }
    if (calls > MOST_CALLS_NAMED)
        dot_line(graph, "→ and %u more", calls - MOST_CALLS_NAMED);
    if (returns)
        dot_line(graph, "← return");
    g_string_append(graph, "\"]\n");
}

static void put_arc(GString *graph, const CodeMap *map, const char *prefix, uint32_t index,
                    double heaviest, int descent)
{
    bool rises = descent < 0;
    const CodeArc *arc = code_arc(map, index);
    double heat = heaviest > 0 ? sqrt(arc->weight / heaviest) : 0, share = code_arc_share(map, arc);
    g_string_append_printf(graph, "  %sb%u -> %sb%u [id=%sa%u, penwidth=%.1f, weight=%d", prefix,
                           rises ? arc->to : arc->from, prefix, rises ? arc->from : arc->to, prefix,
                           index, 0.8 + 1.6 * heat,
                           descent == 1 ? COLUMN_WEIGHT : 1 + (int)(9 * heat));
    if (rises)
        g_string_append(graph, ", dir=back");
    if (share < 0.01)
        g_string_append(graph, ", label=\" <1%\"");
    else if (share < 1)
        g_string_append_printf(graph, ", label=\" %.0f%%\"", MIN(100 * share, 99));
    g_string_append(graph, "]\n");
}

/*
 * Stacks the blocks in one column, which suits a narrow pane. Graphviz puts a block below another
 * only if an arc leads there, so invisible arcs are added where there is none.
 */
static void put_column(GString *graph, const CodeMap *map, const Subgraph *subgraph)
{
    g_autoptr(GHashTable) held = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < subgraph->arcs->len; i++) {
        const CodeArc *arc = code_arc(map, g_array_index(subgraph->arcs, uint32_t, i));
        if (subgraph_descent(subgraph, arc) == 1)
            g_hash_table_add(held, GUINT_TO_POINTER(arc->to));
    }
    const uint32_t *blocks = (const uint32_t *)subgraph->column->data;
    for (guint i = 0; i < subgraph->column->len; i++) {
        g_string_append_printf(graph, "  b%u [group=column]\n", blocks[i]);
        if (i > 0 && !g_hash_table_contains(held, GUINT_TO_POINTER(blocks[i])))
            g_string_append_printf(graph, "  b%u -> b%u [style=invis, weight=%d]\n", blocks[i - 1],
                                   blocks[i], COLUMN_WEIGHT);
    }
}

char *dot_function(const CodeGraphSource *code, uint32_t function, const FunctionVisit *focus,
                   guint *shown)
{
    const CodeMap *map = code->map;
    g_auto(Subgraph) subgraph = subgraph_choose(map, function, focus);
    *shown = subgraph.blocks->len;
    GString *graph = dot_begin();
    for (guint i = 0; i < subgraph.blocks->len; i++)
        put_block(graph, code, "", g_array_index(subgraph.blocks, uint32_t, i));
    put_column(graph, map, &subgraph);
    for (guint i = 0; i < subgraph.arcs->len; i++) {
        uint32_t index = g_array_index(subgraph.arcs, uint32_t, i);
        put_arc(graph, map, "", index,
                code_arc(map, g_array_index(subgraph.arcs, uint32_t, 0))->weight,
                subgraph_descent(&subgraph, code_arc(map, index)));
    }
    return dot_end(graph);
}

static void put_visit(GString *graph, const CodeGraphSource *code, const char *prefix,
                      const FunctionVisit *visit)
{
    g_string_append_printf(graph, "subgraph cluster_%sf%u {\n  label=\"", prefix, visit->function);
    dot_text(graph, code_map_name(code->map, visit->function), NAME_CHARACTERS);
    g_string_append(graph, "\"\n");
    for (guint i = 0; i < visit->blocks->len; i++)
        put_block(graph, code, prefix, g_array_index(visit->blocks, uint32_t, i));
    for (guint i = 0; i < visit->arcs->len; i++)
        put_arc(graph, code->map, prefix, g_array_index(visit->arcs, uint32_t, i), 0, 0);
    g_string_append(graph, "}\n");
}

static void put_ways_between_functions(GString *graph, const CodeMap *map, const char *prefix,
                                       const GArray *steps, Scope scope)
{
    g_autoptr(GHashTable) drawn = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < steps->len; i++) {
        uint32_t step = g_array_index(steps, uint32_t, i);
        if (step == UNKNOWN_STEPS || scope == SCOPE_FUNCTION ||
            !g_hash_table_add(drawn, GUINT_TO_POINTER(step)))
            continue;
        const Transfer *transfer = symbolized_transfer(map->symbols, step);
        uint32_t from = code_map_find(map, transfer->from), to = code_map_find(map, transfer->to);
        bool is_arc = code_block(map, from)->function == code_block(map, to)->function &&
                      !transfer_is_call(transfer) && transfer->kind != TRANSFER_RETURN;
        if (!is_arc)
            g_string_append_printf(graph, "  %sb%u -> %sb%u [style=dashed, label=\" %s\"]\n",
                                   prefix, from, prefix, to, transfer_kind_names[transfer->kind]);
    }
}

void paths_print_dot(const PathsView *view, const CodeMap *map, FILE *stream)
{
    g_autoptr(GArray) groups = group_paths(view->hot->paths, view->length);
    g_autoptr(SourceText) sources = source_text_new();
    CodeGraphSource code = {map, sources, view->guard};
    GString *graph = dot_begin();
    g_string_append(graph, "  newrank=true\n");
    for (guint rank = 1; rank <= MIN(view->top, groups->len); rank++) {
        const PathGroup *group = &g_array_index(groups, PathGroup, rank - 1);
        g_autoptr(GArray) steps = paths_expand(view, group);
        g_autoptr(GArray) visits =
            path_visits(map, steps, group->is_loop, view->scope == SCOPE_FUNCTION);
        g_autofree char *prefix = g_strdup_printf("p%u", rank);
        g_string_append_printf(graph, "subgraph cluster_%s {\n  label=\"#%u  %s\"\n", prefix, rank,
                               figure_share(group->count / view->hot->total).text);
        for (guint i = 0; i < visits->len; i++)
            put_visit(graph, &code, prefix, &g_array_index(visits, FunctionVisit, i));
        put_ways_between_functions(graph, map, prefix, steps, view->scope);
        g_string_append(graph, "}\n");
    }
    dot_print(graph, stream);
    source_text_log_withheld(sources);
}
