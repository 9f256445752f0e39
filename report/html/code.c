/* The page's data about sampled code: paths, correlated branches and functions. */
#include "report/cfg/dot.h"
#include "report/html/page.h"
#include "report/paths/correlation.h"
#include "report/symbols/describe.h"

enum {
    HOT_FUNCTIONS = 50, /* have their source and graph even if no listed path runs through them */
    MOST_HISTORIES = 5,
};

typedef struct {
    Page *page;
    const PathsView *view;
    const CodeMap *map;
    CodeGraphSource code;
    GHashTable *visited; /* functions */
} Writer;

static uint32_t function_at(const Writer *writer, CodeAddress address)
{
    return code_block(writer->map, code_map_find(writer->map, address))->function;
}

/* Appends the line of each frame, the innermost first, as "file index:line". */
static void append_lines(Writer *writer, json_object *list, CodeAddress address)
{
    const Location *location = symbolized_location(writer->view->symbols, address);
    for (guint i = 0; i < location->frames->len; i++) {
        const Frame *frame = location_frame(location, i);
        if (!frame_has_line(frame))
            continue;
        guint file =
            page_quote(writer->page, cite_frame(writer->view->guard, address, frame), frame->line);
        g_autofree char *key = g_strdup_printf("%u:%u", file, frame->line);
        json_append_text(list, key);
    }
}

static void put_step(Writer *writer, json_object *object, uint32_t step)
{
    SymbolizedProfile *symbols = writer->view->symbols;
    const Transfer *transfer = symbolized_transfer(symbols, step);
    uint32_t index = code_map_find(writer->map, transfer->from);
    const CodeBlock *block = code_block(writer->map, index);
    json_put_count(object, "function", block->function);
    json_put_count(object, "block", index);
    for (uint32_t arc = block->first_arc; arc < block->end_arc; arc++)
        if (code_arc(writer->map, arc)->transfer == step)
            json_put_count(object, "arc", arc);
    json_put_flag(object, "decides", transfer_is_edge(transfer));
    json_put_printable(object, "kind", describe_kind(symbols, step));
    json_put_printable(object, "position", describe_position(symbols, transfer->from));
    json_put_printable(object, "target", describe_target(symbols, transfer));
    if (symbolized_location(symbols, transfer->from)->frames->len > 1)
        json_put_printable(object, "inlined", describe_function(symbols, transfer->from, 0));
    append_lines(writer, json_put_list(object, "lines"), transfer->from);
}

static void put_steps(Writer *writer, json_object *list, const GArray *steps, bool is_loop)
{
    g_autoptr(GArray) tokens = paths_fold(writer->view, steps, is_loop);
    for (guint i = 0; i < tokens->len; i++) {
        FoldToken token = g_array_index(tokens, FoldToken, i);
        json_object *object = json_append_object(list);
        if (token.kind != FOLD_ITEM)
            json_put_count(object, token.kind == FOLD_OPEN ? "open" : "close", token.value);
        else if (token.value == UNKNOWN_STEPS)
            json_put_flag(object, "gap", true);
        else
            put_step(writer, object, token.value);
    }
}

static void put_graph(Writer *writer, json_object *object, uint32_t function,
                      const FunctionVisit *focus)
{
    guint shown = 0;
    json_put_count(object, "graph",
                   page_graph(writer->page, dot_function(&writer->code, function, focus, &shown)));
    json_put_count(object, "blocksShown", shown);
}

static void put_indices(json_object *object, const char *key, const GArray *indices)
{
    json_object *list = json_put_list(object, key);
    for (guint i = 0; i < indices->len; i++)
        json_append_count(list, g_array_index(indices, uint32_t, i));
}

static void put_visit(Writer *writer, json_object *object, const FunctionVisit *visit,
                      const GArray *steps)
{
    g_hash_table_add(writer->visited, GUINT_TO_POINTER(visit->function));
    json_put_count(object, "function", visit->function);
    put_graph(writer, object, visit->function, visit);
    put_indices(object, "blocks", visit->blocks);
    put_indices(object, "arcs", visit->arcs);
    json_object *lines = json_put_list(object, "lines");
    for (guint i = 0; i < steps->len; i++) {
        uint32_t step = g_array_index(steps, uint32_t, i);
        if (step == UNKNOWN_STEPS)
            continue;
        const Transfer *transfer = symbolized_transfer(writer->view->symbols, step);
        if (function_at(writer, transfer->from) == visit->function)
            append_lines(writer, lines, transfer->from);
        if (function_at(writer, transfer->to) == visit->function)
            append_lines(writer, lines, transfer->to);
    }
}

static void put_path(Writer *writer, json_object *object, const uint32_t *edges, uint32_t count,
                     bool is_loop)
{
    g_autoptr(GArray) steps = path_expand(symbolized_profile(writer->view->symbols)->transfers,
                                          writer->view->scope, edges, count, is_loop);
    put_steps(writer, json_put_list(object, "steps"), steps, is_loop);
    g_autoptr(GArray) visits =
        path_visits(writer->map, steps, is_loop, writer->view->scope == SCOPE_FUNCTION);
    json_object *list = json_put_list(object, "visits");
    for (guint i = 0; i < visits->len; i++)
        put_visit(writer, json_append_object(list), &g_array_index(visits, FunctionVisit, i),
                  steps);
}

static void put_paths(Writer *writer, json_object *list)
{
    const HotPaths *hot = writer->view->hot;
    g_autoptr(GArray) groups = group_paths(hot->paths, writer->view->length);
    for (guint i = 0; i < MIN(groups->len, writer->view->top); i++) {
        const PathGroup *group = &g_array_index(groups, PathGroup, i);
        json_object *object = json_append_object(list);
        json_put_number(object, "share", MIN(group->count / hot->total, 1));
        json_put_number(object, "error", group->error / hot->total);
        json_put_flag(object, "isLoop", group->is_loop);
        json_put_count(object, "edges", group->edges->len);
        json_put_count(object, "members", group->members);
        put_path(writer, object, (const uint32_t *)group->edges->data, group->edges->len,
                 group->is_loop);
    }
}

static void put_branch(Writer *writer, json_object *object, const Correlation *branch, double total)
{
    put_step(writer, json_put_object(object, "usual"), branch->usual);
    json_put_number(object, "share", MIN(branch->count / total, 1));
    json_put_number(object, "rightByEdge", branch->right_by_edge / branch->count);
    json_put_number(object, "rightByPath", branch->right_by_path / branch->count);
    json_put_count(object, "depth", branch->depth);
    json_put_count(object, "historyCount", branch->histories->len);
    json_object *list = json_put_list(object, "histories");
    bool shows_exception = false;
    for (guint i = 0; i < branch->histories->len; i++) {
        const BranchHistory *history = &g_array_index(branch->histories, BranchHistory, i);
        bool is_exception = history->edges[branch->depth] != branch->usual;
        if (i >= MOST_HISTORIES && (shows_exception || !is_exception))
            continue;
        shows_exception |= is_exception;
        json_object *item = json_append_object(list);
        json_put_number(item, "share", history->count / branch->count);
        json_put_number(item, "predicted", history->predicted / history->count);
        json_put_flag(item, "isException", is_exception);
        json_object *edges = json_put_list(item, "edges");
        for (uint32_t edge = 0; edge <= branch->depth; edge++)
            put_step(writer, json_append_object(edges), history->edges[edge]);
        put_path(writer, item, history->edges, branch->depth + 1, false);
    }
}

/* Each block as its weight and its lines, from which the script finds the heat of a line. */
static void put_blocks(Writer *writer, json_object *list, const GArray *blocks)
{
    for (guint i = 0; i < blocks->len; i++) {
        uint32_t index = g_array_index(blocks, uint32_t, i);
        const CodeBlock *block = code_block(writer->map, index);
        json_object *object = json_append_object(list);
        json_put_count(object, "id", index);
        json_put_number(object, "weight", block->code.weight);
        json_object *lines = json_put_list(object, "lines");
        append_lines(writer, lines, code_block_last(block));
        for (uint32_t t = block->first_transfer; t < block->end_transfer; t++)
            if (symbolized_transfer(writer->view->symbols, t)->from != code_block_last(block))
                append_lines(writer, lines, symbolized_transfer(writer->view->symbols, t)->from);
        if (block->code.start != code_block_last(block))
            append_lines(writer, lines, block->code.start);
    }
}

static void put_functions(Writer *writer, json_object *list, uint32_t module)
{
    SymbolizedProfile *symbols = writer->view->symbols;
    for (guint i = 0, listed = 0; i < writer->map->functions->len; i++) {
        const CodeFunction *function = code_function(writer->map, i);
        const Frame *frame = symbolized_outermost(symbols, function->address);
        bool is_listed = module == ANY_MODULE || code_module(function->address) == module;
        json_object *object = json_append_object(list);
        json_put_printable(object, "name", code_map_name(writer->map, i));
        json_put_printable(object, "fullName", frame->function);
        json_put_printable(object, "file", basename(frame->file));
        json_put_printable(object, "module", symbolized_module_label(symbols, function->address));
        json_put_number(object, "share", function->weight / writer->map->weight);
        json_put_flag(object, "listed", is_listed);
        bool is_hot = is_listed && listed++ < HOT_FUNCTIONS;
        if (!is_hot && !g_hash_table_contains(writer->visited, GUINT_TO_POINTER(i)))
            continue;
        put_graph(writer, object, i, NULL);
        put_blocks(writer, json_put_list(object, "blocks"), function->blocks);
    }
}

void page_add_code(Page *page, const PathsView *view, const CodeMap *map,
                   const GArray *correlations, uint32_t module)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    Writer writer = {page, view, map, {map, page->sources, view->guard}, visited};
    json_object *data = page->data;
    g_autofree char *description = paths_describe(view);
    json_put_printable(data, "pathsDescription", description);
    json_put_count(data, "length", view->length);
    put_paths(&writer, json_put_list(data, "paths"));
    json_object *branches = json_put_list(data, "branches");
    for (guint i = 0; i < MIN(correlations->len, view->top); i++)
        put_branch(&writer, json_append_object(branches),
                   &g_array_index(correlations, Correlation, i), view->hot->total);
    put_functions(&writer, json_put_list(data, "functions"), module);
}
