#include "report/dot_code.h"

#include <inttypes.h>
#include <math.h>

#include "base/figure.h"
#include "report/dot.h"
#include "report/excerpt.h"
#include "report/listing.h"
#include "report/place.h"

enum {
    COLUMN_WEIGHT = 100,
    MOST_CALLS_NAMED = 2,
    NAME_CHARACTERS = 60,
};

static void put_position(GString *graph, const CodePainter *painter, CodeAddress address)
{
    SymbolizedProfile *symbols = painter->map->symbols;
    const Frame *frame = location_frame(symbolized_location(symbols, address), 0);
    g_autofree char *source =
        painter->sources ? source_text_line(painter->sources,
                                            cite_frame(painter->guard, address, frame), frame->line)
                         : NULL;
    g_autofree char *position = place_position(symbols, address);
    if (source)
        dot_line(graph, "%" PRIu32 "  %s", frame->line, source);
    else
        dot_line(graph, "%s", position);
}

/* The line on which it ends, and the functions to which it goes. */
static void put_block(GString *graph, const CodePainter *painter, const char *prefix,
                      uint32_t index)
{
    SymbolizedProfile *symbols = painter->map->symbols;
    const CodeBlock *block = code_block(painter->map, index);
    g_string_append_printf(graph, "  %sb%u [id=%sb%u, label=\"", prefix, index, prefix, index);
    put_position(graph, painter, code_block_last(block));
    guint calls = 0;
    bool returns = false;
    for (uint32_t i = block->first_transfer; i < block->end_transfer; i++) {
        const Transfer *transfer = symbolized_transfer(symbols, i);
        returns |= transfer->kind == TRANSFER_RETURN;
        bool goes_away =
            transfer_is_call(transfer) || symbolized_leaves_function(symbols, transfer);
        if (transfer->kind == TRANSFER_RETURN || !goes_away || ++calls > MOST_CALLS_NAMED)
            continue;
        g_autofree char *target = place_target(symbols, transfer);
        dot_line(graph, "→ %s", target);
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

/* A column suits a narrow pane. Where no arc holds a block below the last, an invisible one does.
 */
static void put_column(GString *graph, const CodeMap *map, const Excerpt *excerpt)
{
    g_autoptr(GHashTable) held = index_set_new();
    for (guint i = 0; i < excerpt->arcs->len; i++) {
        const CodeArc *arc = code_arc(map, g_array_index(excerpt->arcs, uint32_t, i));
        if (excerpt_descent(excerpt, arc) == 1)
            index_set_add(held, arc->to);
    }
    const uint32_t *blocks = (const uint32_t *)excerpt->column->data;
    for (guint i = 0; i < excerpt->column->len; i++) {
        g_string_append_printf(graph, "  b%u [group=column]\n", blocks[i]);
        if (i > 0 && !index_set_has(held, blocks[i]))
            g_string_append_printf(graph, "  b%u -> b%u [style=invis, weight=%d]\n", blocks[i - 1],
                                   blocks[i], COLUMN_WEIGHT);
    }
}

char *dot_function(const CodePainter *painter, uint32_t function, const Visit *focus, guint *shown)
{
    const CodeMap *map = painter->map;
    g_auto(Excerpt) excerpt = excerpt_choose(map, function, focus);
    *shown = excerpt.blocks->len;
    GString *graph = dot_begin();
    for (guint i = 0; i < excerpt.blocks->len; i++)
        put_block(graph, painter, "", g_array_index(excerpt.blocks, uint32_t, i));
    put_column(graph, map, &excerpt);
    for (guint i = 0; i < excerpt.arcs->len; i++) {
        uint32_t index = g_array_index(excerpt.arcs, uint32_t, i);
        put_arc(graph, map, "", index,
                code_arc(map, g_array_index(excerpt.arcs, uint32_t, 0))->weight,
                excerpt_descent(&excerpt, code_arc(map, index)));
    }
    return dot_end(graph);
}

static void put_visit(GString *graph, const CodePainter *painter, const char *prefix,
                      const Visit *visit)
{
    g_autofree char *name = code_map_name(painter->map, visit->function);
    g_string_append_printf(graph, "subgraph cluster_%sf%u {\n  label=\"", prefix, visit->function);
    dot_text(graph, name, NAME_CHARACTERS);
    g_string_append(graph, "\"\n");
    for (guint i = 0; i < visit->blocks->len; i++)
        put_block(graph, painter, prefix, g_array_index(visit->blocks, uint32_t, i));
    for (guint i = 0; i < visit->arcs->len; i++)
        put_arc(graph, painter->map, prefix, g_array_index(visit->arcs, uint32_t, i), 0, 0);
    g_string_append(graph, "}\n");
}

static void put_ways_between_functions(GString *graph, const CodeMap *map, const char *prefix,
                                       const GArray *route, Scope scope)
{
    g_autoptr(GHashTable) drawn = index_set_new();
    for (guint i = 0; i < route->len; i++) {
        uint32_t step = g_array_index(route, uint32_t, i);
        if (step == ROUTE_GAP || scope == SCOPE_FUNCTION || !index_set_add(drawn, step))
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
    g_autoptr(Router) router =
        router_new(symbolized_profile(view->symbols)->transfers, view->scope);
    g_autoptr(SourceText) sources = source_text_new();
    CodePainter painter = {map, sources, view->guard};
    GString *graph = dot_begin();
    g_string_append(graph, "  newrank=true\n");
    for (guint rank = 1; rank <= MIN(view->top, groups->len); rank++) {
        const PathGroup *group = &g_array_index(groups, PathGroup, rank - 1);
        g_autoptr(GArray) route = router_expand(router, (const uint32_t *)group->edges->data,
                                                group->edges->len, group->is_loop);
        g_autoptr(GArray) visits =
            trail_visits(map, route, group->is_loop, view->scope == SCOPE_FUNCTION);
        g_autofree char *prefix = g_strdup_printf("p%u", rank);
        g_string_append_printf(
            graph, "subgraph cluster_%s {\n  label=\"#%u  %s\"\n", prefix, rank,
            figure_percent(MIN(group->count, view->hot->total), view->hot->total).text);
        for (guint i = 0; i < visits->len; i++)
            put_visit(graph, &painter, prefix, &g_array_index(visits, Visit, i));
        put_ways_between_functions(graph, map, prefix, route, view->scope);
        g_string_append(graph, "}\n");
    }
    g_autofree char *text = dot_end(graph);
    fputs(text, stream);
    source_text_log_withheld(sources);
}
