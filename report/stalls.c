#include "report/stalls.h"

#include "base/compare.h"
#include "base/figure.h"
#include "base/json/instruction.h"
#include "report/format/json.h"
#include "report/symbols/describe.h"

#define LEAST_TIME_SHOWN 0.001
#define LEAST_MISSED_SHOWN 0.05
#define NOT_WATCHED "Only the sources lookahead and stop, on a timer, tell of these."

enum {
    LEAST_RUNS_SHOWN = 50,
    FIGURES = 4,
};

static const struct {
    const char *key, *title, *none;
    const char *columns[FIGURES];
} lists[STALLS_LISTS] = {
    {"loads",
     "Loads that take time",
     "No load that reaches far takes 0.1% of the time.",
     {"time", "spread", "stride", "verdict"}},
    {"branches",
     "Branches that history does not predict",
     "None was found. It takes the hardware's word, or samples of more than 32 branches.",
     {"of misses", "missed", "taken", "verdict"}},
    {"moves",
     "Conditional moves",
     "None was seen often enough.",
     {"seen", "missed", "outcome", "verdict"}},
};

static double misses_of(const InstructionProfile *instruction)
{
    return instruction->missed * (double)instruction->runs;
}

static double rank_of(const InstructionProfile *instruction)
{
    return instruction_has_address(instruction)      ? instruction->time
           : instruction->kind == INSTRUCTION_BRANCH ? misses_of(instruction)
                                                     : (double)instruction->runs;
}

static int worst_first(const void *left, const void *right)
{
    return COMPARE(rank_of(*(void *const *)right), rank_of(*(void *const *)left));
}

/* STALLS_LISTS if it is not worth showing. */
static StallsList list_of(const InstructionProfile *instruction)
{
    if (instruction_has_address(instruction))
        return instruction->time >= LEAST_TIME_SHOWN || instruction_stalls(instruction)
                   ? STALLS_LOADS
                   : STALLS_LISTS;
    if (instruction->runs < LEAST_RUNS_SHOWN)
        return STALLS_LISTS;
    if (instruction->kind == INSTRUCTION_BRANCH)
        return instruction->missed >= LEAST_MISSED_SHOWN ? STALLS_BRANCHES : STALLS_LISTS;
    return STALLS_MOVES;
}

StallsView stalls_view_new(SymbolizedProfile *symbols, const GArray *instructions, uint32_t module,
                           uint32_t top)
{
    StallsView view = {
        symbols, {g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()}, .top = top};
    for (guint i = 0; i < instructions->len; i++) {
        InstructionProfile *each = &g_array_index(instructions, InstructionProfile, i);
        view.was_watched |= each->kind == INSTRUCTION_ANY;
        view.misses += each->kind == INSTRUCTION_BRANCH ? misses_of(each) : 0;
        StallsList list = list_of(each);
        if (list < STALLS_LISTS && (module == ANY_MODULE || module == code_module(each->address)))
            g_ptr_array_add(view.lists[list], each);
    }
    for (int list = 0; list < STALLS_LISTS; list++)
        g_ptr_array_sort(view.lists[list], worst_first);
    return view;
}

void stalls_view_clear(StallsView *view)
{
    for (int list = 0; list < STALLS_LISTS; list++)
        g_clear_pointer(&view->lists[list], g_ptr_array_unref);
}

static const char *verdict_of(const InstructionProfile *instruction)
{
    if (!instruction_has_address(instruction))
        return instruction_is_unpredictable(instruction) ? "coin toss" : "predictable";
    if (instruction_stalls(instruction))
        return instruction->kind == INSTRUCTION_PREFETCH ? "prefetched" : "stalls";
    if (instruction_is_strided(instruction))
        return "strided";
    return instruction_is_scattered(instruction) ? "scattered"
           : instruction->runs > 0               ? "cached"
                                                 : "unknown";
}

static void describe(const StallsView *view, const InstructionProfile *instruction,
                     const char *figures[FIGURES])
{
    SymbolizedProfile *symbols = view->symbols;
    const char *held = symbolized_format(symbols, "%s", figure_share(instruction->held).text);
    figures[1] = symbolized_format(symbols, "%s", figure_share(instruction->missed).text);
    figures[3] = verdict_of(instruction);
    if (instruction_has_address(instruction)) {
        g_autofree char *spread = g_format_size((guint64)instruction->spread);
        figures[0] = symbolized_format(symbols, "%s", figure_share(instruction->time).text);
        figures[1] = instruction->runs ? symbolized_format(symbols, "%s", spread) : "";
        figures[2] = instruction_is_strided(instruction)
                         ? symbolized_format(symbols, "%+d", (int)instruction->stride)
                         : "";
    } else if (instruction->kind == INSTRUCTION_BRANCH) {
        figures[0] = symbolized_format(symbols, "%s",
                                       figure_percent(misses_of(instruction), view->misses).text);
        figures[2] = held;
    } else {
        figures[0] = symbolized_format(symbols, "%s", figure_count(instruction->runs).text);
        figures[2] =
            symbolized_format(symbols, "%s %s", held,
                              instruction->kind == INSTRUCTION_MOVE_IF_EQUAL ? "equal" : "less");
    }
}

static const char *why_empty(const StallsView *view, StallsList list)
{
    return list == STALLS_BRANCHES || view->was_watched ? lists[list].none : NOT_WATCHED;
}

static void print_list(const StallsView *view, StallsList list, const Console *console)
{
    const GPtrArray *all = view->lists[list];
    const char *const *titles = lists[list].columns;
    g_autoptr(Table) table = table_new(console, "rrrlllt");
    if (all->len == 0)
        table_note(table, "  ", EMPHASIS_FAINT, "%s", why_empty(view, list));
    else
        table_titles(table, "  ", titles[0], titles[1], titles[2], titles[3], "at", "function",
                     "module", NULL);
    for (guint i = 0; i < MIN(all->len, view->top); i++) {
        const InstructionProfile *each = all->pdata[i];
        const char *figures[FIGURES];
        describe(view, each, figures);
        table_row(table, "  ");
        table_texts(table, EMPHASIS_BOLD, figures[0], NULL);
        table_texts(table, EMPHASIS_NONE, figures[1], figures[2], figures[3],
                    describe_position(view->symbols, each->address),
                    describe_function(view->symbols, each->address, 0), NULL);
        table_texts(table, EMPHASIS_FAINT, symbolized_module_label(view->symbols, each->address),
                    NULL);
    }
    table_print_section(table, lists[list].title);
    console_top_hint(console, MIN(all->len, view->top), all->len);
}

void stalls_print_text(const StallsView *view, const Console *console)
{
    console_line(console, "Where the processor waits");
    for (int list = 0; list < STALLS_LISTS; list++)
        print_list(view, list, console);
}

void stalls_print_json(const StallsView *view, FILE *stream)
{
    g_autoptr(json_object) document = json_document_new("stalls", 1);
    json_put_modules(document, symbolized_profile(view->symbols));
    for (int list = 0; list < STALLS_LISTS; list++) {
        json_object *items = json_put_list(document, lists[list].key);
        for (guint i = 0; i < MIN(view->lists[list]->len, view->top); i++) {
            const InstructionProfile *each = view->lists[list]->pdata[i];
            json_object *item = json_append_object(items);
            json_put_instruction(item, each);
            json_put_text(item, "verdict", verdict_of(each));
            json_put_position(json_put_object(item, "position"), view->symbols, each->address);
        }
    }
    json_print(document, stream);
}

void stalls_put_rows(const StallsView *view, json_object *tables)
{
    for (int list = 0; list < STALLS_LISTS; list++) {
        json_object *table = json_append_object(tables);
        json_put_text(table, "title", lists[list].title);
        json_put_text(table, "none", why_empty(view, list));
        json_put_count(table, "count", view->lists[list]->len);
        json_object *columns = json_put_list(table, "columns"),
                    *rows = json_put_list(table, "rows");
        for (int i = 0; i < FIGURES; i++)
            json_append_text(columns, lists[list].columns[i]);
        for (guint i = 0; i < MIN(view->lists[list]->len, view->top); i++) {
            const InstructionProfile *each = view->lists[list]->pdata[i];
            json_object *row = json_append_object(rows), *cells = json_put_list(row, "figures");
            const char *figures[FIGURES];
            describe(view, each, figures);
            for (int j = 0; j < FIGURES; j++)
                json_append_text(cells, figures[j]);
            json_put_printable(row, "position", describe_position(view->symbols, each->address));
            json_put_printable(row, "function", describe_function(view->symbols, each->address, 0));
        }
    }
}
