#include "report/listing.h"

#include <inttypes.h>
#include <string.h>

#include "report/place.h"

#define INDENT "  "

enum {
    MAX_SHOWN_FRAMES = 3,
    DEPTH_BITS = 12,
    BACK_DISTANCE_BITS = 20,
};

typedef struct {
    const PathsView *view;
    SourceText *sources;
    const Output *output;
    Table *table;
    guint open_loops, drawn_loops; /* a loop is drawn once its top corner is */
    guint margin_loops;            /* how many the margin has room for */
    const Frame *quoted;           /* the source line of the row above, or NULL */
    char *heading;                 /* the last one */
    uint32_t module;               /* the last one named */
} Listing;

static const Transfer *transfer_of(const PathsView *view, uint32_t step)
{
    return step == ROUTE_GAP ? NULL : symbolized_transfer(view->symbols, step);
}

/* A direct jump within a function is only the compiler's layout. */
static GArray *steps_worth_showing(const PathsView *view, const GArray *steps)
{
    GArray *shown = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < steps->len; i++) {
        uint32_t step = g_array_index(steps, uint32_t, i);
        const Transfer *transfer = transfer_of(view, step);
        if (!transfer || transfer->kind != TRANSFER_JUMP ||
            symbolized_leaves_function(view->symbols, transfer))
            g_array_append_val(shown, step);
    }
    return shown;
}

/*
 * A loop reads best from its top. That is in the outermost call, at the lowest address, and if
 * an inner loop begins there too, after the longest way back.
 */
static uint64_t *loop_start_costs(const PathsView *view, const GArray *steps)
{
    uint64_t *costs = g_new(uint64_t, steps->len);
    const uint64_t farthest = (1 << BACK_DISTANCE_BITS) - 1, deepest = (1 << DEPTH_BITS) - 1;
    uint64_t depth = deepest / 2;
    for (guint i = 0; i < steps->len; i++) {
        const Transfer *here = transfer_of(view, g_array_index(steps, uint32_t, i));
        const Transfer *before =
            transfer_of(view, g_array_index(steps, uint32_t, (i ?: steps->len) - 1));
        costs[i] = UINT64_MAX;
        if (!here)
            continue;
        uint64_t back = before && before->from > here->from ? before->from - here->from : 0;
        costs[i] = depth << (64 - DEPTH_BITS) | (here->from & UINT32_MAX) << BACK_DISTANCE_BITS |
                   (farthest - MIN(back, farthest));
        bool calls = transfer_is_call(here);
        if (view->scope == SCOPE_PROGRAM)
            depth = CLAMP(depth + calls - (here->kind == TRANSFER_RETURN), 1, deepest);
    }
    return costs;
}

static void rotate_to_top(const PathsView *view, GArray *steps)
{
    g_autofree uint64_t *costs = loop_start_costs(view, steps);
    guint top = 0;
    for (guint i = 1; i < steps->len; i++)
        if (costs[i] < costs[top])
            top = i;
    g_autofree uint32_t *front = g_memdup2(steps->data, top * sizeof *front);
    g_array_remove_range(steps, 0, top);
    g_array_append_vals(steps, front, top);
}

static GString *margin_of_drawn_loops(const Listing *listing)
{
    GString *margin = g_string_new(INDENT);
    for (guint loop = 0; loop < listing->drawn_loops; loop++)
        g_string_append(margin, output_pick(listing->output, "│ ", "| "));
    return margin;
}

/* A heading stays above the corner of a loop that begins under it. */
static void begin_heading(Listing *listing)
{
    g_autoptr(GString) margin = margin_of_drawn_loops(listing);
    table_free_row(listing->table, margin->str);
    listing->quoted = NULL;
}

static void begin_step(Listing *listing, void (*begin_row)(Table *, const char *))
{
    g_autoptr(GString) margin = margin_of_drawn_loops(listing);
    for (; listing->drawn_loops < listing->open_loops; listing->drawn_loops++)
        g_string_append(margin, output_pick(listing->output, "╭ ", "/ "));
    g_string_append_printf(margin, "%*s", 2 * (listing->margin_loops - listing->open_loops), "");
    begin_row(listing->table, margin->str);
}

/* The real function, then those inlined into it. */
static char *frames_heading(const Listing *listing, CodeAddress address)
{
    SymbolizedProfile *symbols = listing->view->symbols;
    guint count = symbolized_location(symbols, address)->frames->len;
    GString *heading = g_string_new(NULL);
    for (guint frame = count; frame-- > 0;) {
        bool left_out = frame + 1 < count && frame + 1 >= MAX_SHOWN_FRAMES;
        if (left_out && frame + 2 < count)
            continue;
        if (heading->len)
            g_string_append(heading, output_pick(listing->output, " › ", " > "));
        g_autofree char *function = place_function(symbols, address, frame);
        g_string_append(heading, left_out ? output_pick(listing->output, "…", "...") : function);
    }
    return g_string_free(heading, FALSE);
}

static void add_heading_if_new(Listing *listing, CodeAddress address)
{
    SymbolizedProfile *symbols = listing->view->symbols;
    const Location *location = symbolized_location(symbols, address);
    const Frame *real = location_frame(location, location->frames->len - 1);
    g_autofree char *functions = frames_heading(listing, address);
    g_autofree char *site =
        location->frames->len > 1 && real->line
            ? g_strdup_printf("inlined at %s:%" PRIu32, path_tail(real->file), real->line)
            : g_strdup("");
    g_autofree char *heading = g_strconcat(functions, site, NULL);
    bool same_module = code_module(address) == listing->module;
    if (same_module && g_strcmp0(heading, listing->heading) == 0)
        return;
    g_free(listing->heading);
    listing->heading = g_steal_pointer(&heading);
    listing->module = code_module(address);

    begin_heading(listing);
    table_cell(listing->table, EMPHASIS_BOLD, "%s", functions);
    table_cell(listing->table, EMPHASIS_FAINT, "%s", site);
    if (!same_module && *real->function)
        table_cell(listing->table, EMPHASIS_FAINT, "(%s)",
                   symbolized_module_label(symbols, address));
}

static char *quote_if_new(Listing *listing, CodeAddress address)
{
    const Frame *above = listing->drawn_loops == listing->open_loops ? listing->quoted : NULL;
    const Frame *frame = location_frame(symbolized_location(listing->view->symbols, address), 0);
    listing->quoted = frame;
    if (above && above->line == frame->line && strcmp(above->file, frame->file) == 0)
        return NULL;
    return source_text_line(listing->sources, cite_frame(listing->view->guard, address, frame),
                            frame->line);
}

static void add_step(Listing *listing, uint32_t step)
{
    const PathsView *view = listing->view;
    Table *table = listing->table;
    const Transfer *transfer = transfer_of(view, step);
    if (!transfer) {
        begin_step(listing, table_free_row);
        table_cell(table, EMPHASIS_FAINT, "  (calls and returns that the path does not settle)");
        return;
    }
    add_heading_if_new(listing, transfer->from);

    g_autofree char *source = quote_if_new(listing, transfer->from);
    g_autofree char *position = place_position(view->symbols, transfer->from);
    g_autofree char *target = place_target(view->symbols, transfer);
    g_autofree char *addresses =
        view->addresses ? g_strdup_printf("0x%" PRIx64 " 0x%" PRIx64, code_vaddr(transfer->from),
                                          code_vaddr(transfer->to))
                        : NULL;
    begin_step(listing, table_row);
    table_cell(table, EMPHASIS_NONE, "  %s", position);
    g_autofree char *kind = place_kind(view->symbols, step);
    table_cell(table, EMPHASIS_NONE, "%s", kind);
    table_cell(table, EMPHASIS_NONE, "%s %s", output_pick(listing->output, "→", "->"), target);
    table_cell(table, EMPHASIS_FAINT, "%s", addresses ?: "");
    table_cell(table, EMPHASIS_FAINT, "%s", source ?: "");
}

static void close_loop(Listing *listing, double turns)
{
    listing->drawn_loops = --listing->open_loops;
    listing->quoted = NULL;
    g_autoptr(GString) margin = margin_of_drawn_loops(listing);
    g_string_append(margin, output_pick(listing->output, "╰ ", "\\ "));
    table_free_row(listing->table, margin->str);
    if (turns < 2)
        table_cell(listing->table, EMPHASIS_BOLD, "and round again");
    else
        table_cell(listing->table, EMPHASIS_BOLD, "%s%.*f", output_pick(listing->output, "×", "x"),
                   turns == (uint32_t)turns ? 0 : 1, turns);
}

static guint deepest_nesting(const GArray *tokens)
{
    guint depth = 0, deepest = 0;
    for (guint i = 0; i < tokens->len; i++) {
        FoldKind kind = g_array_index(tokens, FoldToken, i).kind;
        depth += (kind == FOLD_OPEN) - (kind == FOLD_CLOSE);
        deepest = MAX(deepest, depth);
    }
    return deepest;
}

GArray *listing_fold(const PathsView *view, const GArray *route, bool is_loop)
{
    g_autoptr(GArray) steps = steps_worth_showing(view, route);
    if (is_loop)
        rotate_to_top(view, steps);
    g_autofree uint64_t *costs = loop_start_costs(view, steps);
    GArray *tokens = fold_repeats((const uint32_t *)steps->data, costs, steps->len);
    for (guint i = 0; i < tokens->len; i++) {
        FoldToken *token = &g_array_index(tokens, FoldToken, i);
        if (token->kind == FOLD_ITEM)
            token->value = g_array_index(steps, uint32_t, token->value);
    }
    return tokens;
}

void listing_print(const PathsView *view, const PathGroup *group, Router *router,
                   SourceText *sources, const Output *output)
{
    g_autoptr(GArray) route = router_expand(router, (const uint32_t *)group->edges->data,
                                            group->edges->len, group->is_loop);
    g_autoptr(GArray) tokens = listing_fold(view, route, group->is_loop);

    g_autoptr(Table) table = table_new(output, "llllt");
    Listing listing = {view,
                       sources,
                       output,
                       table,
                       .open_loops = group->is_loop,
                       .margin_loops = deepest_nesting(tokens) + group->is_loop,
                       .module = ANY_MODULE};
    for (guint i = 0; i < tokens->len; i++) {
        FoldToken token = g_array_index(tokens, FoldToken, i);
        if (token.kind == FOLD_OPEN)
            listing.open_loops++;
        else if (token.kind == FOLD_CLOSE)
            close_loop(&listing, token.value);
        else
            add_step(&listing, token.value);
    }
    if (group->is_loop)
        close_loop(&listing, (double)view->length / group->edges->len);
    g_free(listing.heading);
    table_print(table);
}
