/*
 * Dependence graphs in DOT. A node is a source line. An arrow stands for the dependences of one
 * kind and effect between two lines, and runs from the earlier access to the later. Within one line
 * it stands for all kinds, and is drawn as the first.
 */
#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "base/figure.h"
#include "report/format/dot.h"
#include "report/loops/loops.h"

enum {
    FEW_ARROWS = 12, /* among more, only the carried ones have labels */
    MOST_VARIABLES_NAMED = 2,
    VARIABLE_CHARACTERS = 16,
    TITLE_CHARACTERS = 100,
};

typedef struct {
    ListedDependence first;
    GPtrArray *variables;
    uint64_t distance; /* the shortest that is known */
} Arrow;

typedef struct {
    GString *graph;
    const char *prefix;
    const Finding *finding;
    SourceText *sources;
    GTree *nodes;        /* from a SourcePlace to its number, once all are known */
    GHashTable *numbers; /* of the arrows, by what they stand for */
    GArray *arrows;
} Drawing;

static int compare_lines(const void *left, const void *right)
{
    const SourcePlace *a = left, *b = right;
    return strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static guint node_of(const Drawing *drawing, const SourcePlace *place)
{
    return GPOINTER_TO_UINT(g_tree_lookup(drawing->nodes, place));
}

static void put_node(const Drawing *drawing, const SourcePlace *place, guint node)
{
    g_autofree char *source =
        drawing->sources
            ? source_text_line(drawing->sources, cite_loop(drawing->finding, place), place->line)
            : NULL;
    bool elsewhere = place->file != drawing->finding->loop->id.place.file;
    g_string_append_printf(drawing->graph, "  %sn%u [group=%scolumn, height=0.4, label=\"",
                           drawing->prefix, node, drawing->prefix);
    if (place->line == 0)
        dot_line(drawing->graph, "an unknown place");
    else if (elsewhere || !source)
        dot_line(drawing->graph, "%s:%u", basename(place->file), place->line);
    if (source && elsewhere)
        dot_line(drawing->graph, "%s", source);
    else if (source)
        dot_line(drawing->graph, "%u  %s", place->line, source);
    g_string_append(drawing->graph, "\"]\n");
}

/* Invisible arrows hold the lines in the order of the source. */
static void put_nodes(Drawing *drawing)
{
    guint number = 0;
    for (GTreeNode *node = g_tree_node_first(drawing->nodes); node; node = g_tree_node_next(node)) {
        g_tree_insert(drawing->nodes, g_tree_node_key(node), GUINT_TO_POINTER(number));
        put_node(drawing, g_tree_node_key(node), number);
        if (number > 0)
            g_string_append_printf(drawing->graph, "  %sn%u -> %sn%u [style=invis, weight=100]\n",
                                   drawing->prefix, number - 1, drawing->prefix, number);
        number++;
    }
}

static uint32_t add_to_arrow(Drawing *drawing, const ListedDependence *each, guint most)
{
    const Dependence *dependence = each->dependence;
    const SourcePlace *source = &dependence->source, *sink = &dependence->sink;
    /* Graphviz would draw several arrows from a line to itself on top of each other. */
    DependenceKind kind = compare_lines(source, sink) ? dependence->kind : DEPENDENCE_FLOW;
    g_autofree char *key =
        g_strdup_printf("%d %d %d %p %u %p %u", kind, dependence->carried, each->blocks,
                        source->file, source->line, sink->file, sink->line);
    void *number = GUINT_TO_POINTER(drawing->arrows->len);
    if (!g_hash_table_lookup_extended(drawing->numbers, key, NULL, &number)) {
        if (drawing->arrows->len == most)
            return UINT32_MAX;
        number = GUINT_TO_POINTER(drawing->arrows->len);
        g_hash_table_insert(drawing->numbers, g_steal_pointer(&key), number);
        g_tree_insert(drawing->nodes, (void *)source, NULL);
        g_tree_insert(drawing->nodes, (void *)sink, NULL);
        Arrow fresh = {*each, g_ptr_array_new(), 0};
        g_array_append_val(drawing->arrows, fresh);
    }
    Arrow *arrow = &g_array_index(drawing->arrows, Arrow, GPOINTER_TO_UINT(number));
    if (*dependence->variable && !g_ptr_array_find(arrow->variables, dependence->variable, NULL))
        g_ptr_array_add(arrow->variables, (void *)dependence->variable);
    if (dependence->distance && (!arrow->distance || dependence->distance < arrow->distance))
        arrow->distance = dependence->distance;
    return GPOINTER_TO_UINT(number);
}

static void put_label(GString *graph, const Arrow *arrow)
{
    g_string_append(graph, ", label=\" ");
    for (guint i = 0; i < MIN(arrow->variables->len, MOST_VARIABLES_NAMED); i++) {
        g_string_append(graph, i ? ", " : "");
        dot_text(graph, arrow->variables->pdata[i], VARIABLE_CHARACTERS);
    }
    if (arrow->variables->len > MOST_VARIABLES_NAMED)
        g_string_append(graph, ", …");
    if (arrow->distance)
        g_string_append_printf(graph, " +%" PRIu64, arrow->distance);
    g_string_append(graph, " \"");
}

static void put_arrow(Drawing *drawing, guint number)
{
    static const char *const styles[] = {
        [DEPENDENCE_FLOW] = "solid", [DEPENDENCE_ANTI] = "dashed", [DEPENDENCE_OUTPUT] = "dotted"};
    const Arrow *arrow = &g_array_index(drawing->arrows, Arrow, number);
    const Dependence *dependence = arrow->first.dependence;
    const char *look = arrow->first.blocks   ? "class=blocks, color=\"#c2362b\", penwidth=1.8"
                       : dependence->carried ? "class=carried, color=\"#2563c9\", penwidth=1.2"
                                             : "class=within";
    guint from = node_of(drawing, &dependence->source), to = node_of(drawing, &dependence->sink);
    GString *graph = drawing->graph;
    g_string_append_printf(graph, "  %sn%u -> %sn%u [id=%sd%u, dir=%s, style=%s, %s",
                           drawing->prefix, MIN(from, to), drawing->prefix, MAX(from, to),
                           drawing->prefix, number, from > to ? "back" : "forward",
                           styles[dependence->kind], look);
    if (dependence->carried || drawing->arrows->len <= FEW_ARROWS)
        put_label(graph, arrow);
    g_string_append(graph, "]\n");
}

static void arrow_clear(void *arrow)
{
    g_ptr_array_unref(((Arrow *)arrow)->variables);
}

static void put_loop(GString *graph, const char *prefix, const Finding *finding,
                     SourceText *sources, guint most, GArray *ids)
{
    g_autoptr(GTree) nodes = g_tree_new(compare_lines);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) arrows = g_array_new(FALSE, FALSE, sizeof(Arrow));
    g_array_set_clear_func(arrows, arrow_clear);
    Drawing drawing = {graph, prefix, finding, sources, nodes, numbers, arrows};
    g_autoptr(GArray) listed = finding_list_dependences(finding);
    for (guint i = 0; i < listed->len; i++) {
        uint32_t id = add_to_arrow(&drawing, &g_array_index(listed, ListedDependence, i), most);
        if (ids)
            g_array_append_val(ids, id);
    }
    /* Graphviz leaves out an empty cluster. */
    if (arrows->len == 0)
        g_tree_insert(nodes, (void *)&finding->loop->id.place, NULL);
    put_nodes(&drawing);
    for (guint i = 0; i < arrows->len; i++)
        put_arrow(&drawing, i);
}

char *dot_loop(const Finding *finding, SourceText *sources, guint most, GArray *ids)
{
    GString *graph = dot_begin();
    g_string_append(graph, "  ranksep=0.36\n");
    put_loop(graph, "", finding, sources, most, ids);
    return dot_end(graph);
}

void loops_print_dot(const GPtrArray *shown, FILE *stream)
{
    g_autoptr(SourceText) sources = source_text_new();
    GString *graph = dot_begin();
    for (guint i = 0; i < shown->len; i++) {
        const Finding *finding = shown->pdata[i];
        const SourcePlace *place = &finding->loop->id.place;
        g_autofree char *prefix = g_strdup_printf("l%u", i + 1);
        g_autofree char *title = g_strdup_printf(
            "%s  %s  %s:%u", figure_percent(finding->share, 1).text,
            verdict_name(finding->verdict->kind), basename(place->file), place->line);
        g_string_append_printf(graph, "subgraph cluster_%s {\n  label=\"", prefix);
        dot_text(graph, title, TITLE_CHARACTERS);
        g_string_append(graph, "\"\n");
        put_loop(graph, prefix, finding, sources, G_MAXUINT, NULL);
        g_string_append(graph, "}\n");
    }
    dot_print(graph, stream);
    source_text_log_withheld(sources);
}
