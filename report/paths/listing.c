/* Prints one group of paths, with a heading for each function and a bracket beside each loop. */
#include <inttypes.h>
#include <string.h>

#include "report/paths/paths.h"
#include "report/symbols/describe.h"

#define INDENT "  "

enum {
    MAX_SHOWN_FRAMES = 3,
};

typedef struct {
    const PathsView *view;
    SourceText *sources;
    const Console *console;
    Table *table;
    guint open_loops, drawn_loops; /* a loop is drawn once its top corner is */
    guint margin_loops;            /* how many the margin has room for */
    const Frame *quoted;           /* the source line of the row above, or NULL */
    const char *heading;           /* the last one */
    uint32_t module;               /* the last one named */
} Listing;

static GString *margin_of_drawn_loops(const Listing *listing)
{
    GString *margin = g_string_new(INDENT);
    for (guint loop = 0; loop < listing->drawn_loops; loop++)
        g_string_append(margin, console_pick(listing->console, "│ ", "| "));
    return margin;
}

/* Draws the top corners of the loops that begin at this row. */
static GString *margin_of_step(Listing *listing)
{
    GString *margin = margin_of_drawn_loops(listing);
    for (; listing->drawn_loops < listing->open_loops; listing->drawn_loops++)
        g_string_append(margin, console_pick(listing->console, "╭ ", "/ "));
    g_string_append_printf(margin, "%*s", 2 * (listing->margin_loops - listing->open_loops), "");
    return margin;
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
            g_string_append(heading, console_pick(listing->console, " › ", " > "));
        g_string_append(heading, left_out ? console_pick(listing->console, "…", "...")
                                          : describe_function(symbols, address, frame));
    }
    return g_string_free(heading, FALSE);
}

static void add_heading_if_new(Listing *listing, CodeAddress address)
{
    SymbolizedProfile *symbols = listing->view->symbols;
    const Frame *real = symbolized_outermost(symbols, address);
    g_autofree char *functions = frames_heading(listing, address);
    const char *site =
        real != symbolized_innermost(symbols, address) && real->line
            ? symbolized_format(symbols, "inlined at %s:%" PRIu32, basename(real->file), real->line)
            : "";
    const char *heading = symbolized_format(symbols, "%s%s", functions, site);
    bool same_module = code_module(address) == listing->module;
    if (same_module && g_strcmp0(heading, listing->heading) == 0)
        return;
    listing->heading = heading;
    listing->module = code_module(address);
    listing->quoted = NULL;

    /* A heading stays above the corner of a loop that begins under it. */
    g_autoptr(GString) margin = margin_of_drawn_loops(listing);
    table_note(listing->table, margin->str, EMPHASIS_BOLD, "%s", functions);
    table_cell(listing->table, EMPHASIS_FAINT, "%s", site);
    if (!same_module && *real->function)
        table_cell(listing->table, EMPHASIS_FAINT, "(%s)",
                   symbolized_module_label(symbols, address));
}

static char *quote_if_new(Listing *listing, CodeAddress address)
{
    const Frame *above = listing->drawn_loops == listing->open_loops ? listing->quoted : NULL;
    const Frame *frame = symbolized_innermost(listing->view->symbols, address);
    listing->quoted = frame;
    if (above && above->line == frame->line && strcmp(above->file, frame->file) == 0)
        return NULL;
    return source_text_line(listing->sources, cite_frame(listing->view->guard, address, frame),
                            frame->line);
}

static void add_step(Listing *listing, uint32_t step)
{
    SymbolizedProfile *symbols = listing->view->symbols;
    Table *table = listing->table;
    if (step == UNKNOWN_STEPS) {
        g_autoptr(GString) margin = margin_of_step(listing);
        table_note(table, margin->str, EMPHASIS_FAINT,
                   "  (calls and returns that the path does not settle)");
        return;
    }
    const Transfer *transfer = symbolized_transfer(symbols, step);
    add_heading_if_new(listing, transfer->from);
    g_autofree char *source = quote_if_new(listing, transfer->from);
    g_autoptr(GString) margin = margin_of_step(listing);
    table_row(table, margin->str);
    table_cell(table, EMPHASIS_NONE, "  %s", describe_position(symbols, transfer->from));
    table_cell(table, EMPHASIS_NONE, "%s", describe_kind(symbols, step));
    table_cell(table, EMPHASIS_NONE, "%s %s", console_pick(listing->console, "→", "->"),
               describe_target(symbols, transfer));
    const char *addresses = symbolized_format(symbols, "0x%" PRIx64 " 0x%" PRIx64,
                                              code_vaddr(transfer->from), code_vaddr(transfer->to));
    table_texts(table, EMPHASIS_FAINT, listing->view->addresses ? addresses : "", source ?: "",
                NULL);
}

static void close_loop(Listing *listing, double turns)
{
    listing->drawn_loops = --listing->open_loops;
    listing->quoted = NULL;
    g_autoptr(GString) margin = margin_of_drawn_loops(listing);
    g_string_append(margin, console_pick(listing->console, "╰ ", "\\ "));
    if (turns < 2)
        table_note(listing->table, margin->str, EMPHASIS_BOLD, "and round again");
    else
        table_note(listing->table, margin->str, EMPHASIS_BOLD, "%s%.*f",
                   console_pick(listing->console, "×", "x"), turns == (uint32_t)turns ? 0 : 1,
                   turns);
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

void paths_print_listing(const PathsView *view, const PathGroup *group, SourceText *sources,
                         const Console *console)
{
    g_autoptr(GArray) steps = paths_expand(view, group);
    g_autoptr(GArray) tokens = paths_fold(view, steps, group->is_loop);
    g_autoptr(Table) table = table_new(console, "llllt");
    Listing listing = {
        view, sources, console, table, .open_loops = group->is_loop, .module = ANY_MODULE};
    listing.margin_loops = deepest_nesting(tokens) + group->is_loop;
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
    table_print(table);
}
