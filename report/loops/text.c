/* `pathprof loops` as text. */
#include <string.h>

#include "base/figure.h"
#include "base/path.h"
#include "report/loops/loops.h"

#define UNDER_ROW "         "
#define CLAUSES_OF_SERIAL_LOOP "clauses would deal with the rest: "
#define CAVEAT                                                                                     \
    "Verdicts hold for the inputs that were profiled; another input may add a dependence."

enum {
    BLOCKERS_IN_TABLE = 3,
};

static char *trips_text(const Loop *loop)
{
    if (loop->min_trips == loop->max_trips)
        return g_strdup(figure_count(loop->max_trips).text);
    return g_strdup_printf("%s-%s", figure_count(loop->min_trips).text,
                           figure_count(loop->max_trips).text);
}

static char *place_text(const SourcePlace *place, const Loop *loop, bool with_column)
{
    if (place->line == 0)
        return g_strdup("an unknown place");
    g_autofree char *column = with_column ? g_strdup_printf(":%u", place->column) : g_strdup("");
    if (!with_column && place->file == loop->id.place.file)
        return g_strdup_printf("line %u", place->line);
    return g_strdup_printf("%s:%u%s", path_shown(place->file), place->line, column);
}

static const char *variable_text(const Dependence *dependence)
{
    return *dependence->variable ? dependence->variable : "(unnamed)";
}

static char *dependence_sentence(const Dependence *dependence, const Loop *loop)
{
    static const char *const verbs[][2] = {[DEPENDENCE_FLOW] = {"written", "read"},
                                           [DEPENDENCE_ANTI] = {"read", "overwritten"},
                                           [DEPENDENCE_OUTPUT] = {"written", "overwritten"}};
    g_autofree char *source = place_text(&dependence->source, loop, false);
    g_autofree char *sink = place_text(&dependence->sink, loop, false);
    g_autofree char *when =
        dependence->distance
            ? g_strdup_printf("%s later", figure_counted(dependence->distance, "iteration").text)
            : g_strdup("in a later iteration");
    return g_strdup_printf("%s: %s is %s at %s and %s at %s, %s", dependence_name(dependence->kind),
                           variable_text(dependence), verbs[dependence->kind][0], source,
                           verbs[dependence->kind][1], sink, when);
}

/* NULL if there are none. */
static char *clauses_text(const Verdict *verdict, bool by_hand)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < verdict->clauses->len; i++) {
        const Clause *clause = &g_array_index(verdict->clauses, Clause, i);
        if (clause->by_hand == by_hand)
            g_string_append_printf(text, "%s%s", text->len ? " " : "", clause->text);
    }
    return g_string_free(text, text->len == 0);
}

static void add_note(Table *table, const char *margin, const char *label, const char *text)
{
    if (text && *text)
        table_note(table, margin, EMPHASIS_NONE, "%s%s", label, text);
}

/* Why a variable that passes no value between iterations still cannot be private, or NULL. */
static const char *why_not_private(const Loop *loop, const char *name)
{
    for (guint i = 0; i < loop->variables->len; i++) {
        const LoopVariable *variable = &g_array_index(loop->variables, LoopVariable, i);
        uint32_t uses = variable->uses;
        if (strcmp(variable->name + (*variable->name == '*'), name) != 0 || !(uses & USE_REUSED) ||
            uses & (USE_CARRIES_VALUE | USE_ACCUMULATED | USE_STEPPED))
            continue;
        if (uses & USE_EARLY_OUT)
            return "a value that the last iteration may not write is read after the loop";
        if (uses & (USE_BEHIND_POINTER | USE_ALIASED))
            return "it is reached through a pointer or a call; give each thread its own";
    }
    return NULL;
}

static void add_blockers(Table *table, const Finding *finding)
{
    g_autoptr(GArray) listed = finding_list_dependences(finding);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    guint total = finding->verdict->blockers->len;
    for (guint i = 0; i < total && g_hash_table_size(named) < BLOCKERS_IN_TABLE; i++) {
        const Dependence *dependence = g_array_index(listed, ListedDependence, i).dependence;
        g_autofree char *sentence = dependence_sentence(dependence, finding->loop);
        if (!g_hash_table_add(named, (void *)dependence->variable))
            continue;
        add_note(table, UNDER_ROW, "", sentence);
        add_note(table, UNDER_ROW,
                 "  no clause helps: ", why_not_private(finding->loop, dependence->variable));
    }
    guint rest = total - g_hash_table_size(named);
    if (rest > 0)
        table_note(table, UNDER_ROW, EMPHASIS_FAINT, "and %s more", figure_count(rest).text);
}

static void add_clauses(Table *table, const char *margin, const Finding *finding)
{
    const Verdict *verdict = finding->verdict;
    g_autofree char *clauses = clauses_text(verdict, false), *by_hand = clauses_text(verdict, true);
    add_note(table, margin, finding_is_parallel(finding) ? "" : CLAUSES_OF_SERIAL_LOOP, clauses);
    add_note(table, margin, "by hand, as OpenMP cannot say it: ", by_hand);
    for (guint i = 0; finding_is_parallel(finding) && i < verdict->clauses->len; i++)
        if (g_array_index(verdict->clauses, Clause, i).reorders_floats)
            add_note(table, margin, "threads would change the rounding of ",
                     g_array_index(verdict->clauses, Clause, i).variable);
    if (finding_is_parallel(finding) && !by_hand)
        add_note(table, margin, "no pragma as it is written: ", verdict->no_pragma);
}

static char *verdict_text(const Verdict *verdict)
{
    bool overlaps = verdict->kind == VERDICT_DEPENDENT && verdict->doacross;
    return g_strconcat(verdict_name(verdict->kind), overlaps ? " (doacross candidate)" : "", NULL);
}

static void add_row(Table *table, const Finding *finding)
{
    const Loop *loop = finding->loop;
    g_autofree char *trips = trips_text(loop), *function = finding_function(finding);
    g_autofree char *verdict = verdict_text(finding->verdict), *label = finding_label(finding);
    table_row(table, "");
    table_cell(table, EMPHASIS_NONE, "%6s", figure_percent(finding->share, 1).text);
    table_cell(table, EMPHASIS_BOLD, "%s", label);
    table_texts(table, EMPHASIS_NONE, function, figure_count(loop->entries).text, trips, NULL);
    table_cell(table, finding_is_parallel(finding) ? EMPHASIS_BOLD : EMPHASIS_NONE, "%s", verdict);
    if (finding_is_parallel(finding))
        add_clauses(table, UNDER_ROW, finding);
    else if (finding->verdict->blockers->len > 0 && finding->verdict->kind == VERDICT_DEPENDENT)
        add_blockers(table, finding);
    else
        add_note(table, UNDER_ROW, "", finding->verdict->reason);
    g_autofree char *clauses = clauses_text(finding->verdict, false);
    if (finding->verdict->kind == VERDICT_DEPENDENT)
        add_note(table, UNDER_ROW, CLAUSES_OF_SERIAL_LOOP, clauses);
}

void loops_print_table(const Findings *findings, const GPtrArray *shown, const Console *console)
{
    if (findings->ranked->len == 0) {
        console_line(console, "No loop of the present sources has been profiled.");
        return;
    }
    g_autofree char *summary = findings_summary(findings);
    console_line(console, "%s. From %s.", summary, figure_counted(findings->runs, "run").text);
    console_blank(console);
    g_autoptr(Table) table = table_new(console, "rllrrl");
    table_titles(table, "", "share", "loop", "function", "entries", "trips", "verdict", NULL);
    for (guint i = 0; i < shown->len; i++)
        add_row(table, shown->pdata[i]);
    table_print(table);
    console_blank(console);
    guint rest = findings->ranked->len - shown->len;
    if (rest > 0)
        console_line(console, "--top %u also shows the %s smaller.", findings->ranked->len,
                     figure_count(rest).text);
    console_line(console,
                 "A share includes inner loops and calls. --loop FILE:LINE tells all about "
                 "one loop.");
    console_line(console, CAVEAT);
}

static void print_facts(const Finding *finding, const Console *console)
{
    const Loop *loop = finding->loop;
    g_autofree char *verdict = verdict_text(finding->verdict), *trips = trips_text(loop);
    g_autoptr(Table) table = table_new(console, "ll");
    table_fact(table, "  ", EMPHASIS_FAINT, "verdict", "%s", verdict);
    if (*finding->verdict->reason)
        table_fact(table, "  ", EMPHASIS_FAINT, "reason", "%s", finding->verdict->reason);
    table_fact(table, "  ", EMPHASIS_FAINT, "share", "%s of %s",
               figure_percent(finding->share, 1).text, figure_counted(loop->runs, "run").text);
    table_fact(table, "  ", EMPHASIS_FAINT, "trips", "%s each time; entered %s, for %s", trips,
               figure_counted(loop->entries, "time").text,
               figure_counted(loop->iterations, "iteration").text);
    for (guint i = 0; i < loop->parents->len; i++) {
        g_autofree char *parent =
            place_text(&g_array_index(loop->parents, LoopId, i).place, loop, false);
        table_fact(table, "  ", EMPHASIS_FAINT, i == 0 ? "inside" : "", "%s", parent);
    }
    add_clauses(table, "  ", finding);
    table_print(table);
}

static void print_dependences(const Finding *finding, const Console *console)
{
    g_autoptr(GArray) listed = finding_list_dependences(finding);
    g_autoptr(Table) table = table_new(console, "llllrrl");
    table_titles(table, "  ", "kind", "variable", "from", "to", "distance", "count", "effect",
                 NULL);
    for (guint i = 0; i < listed->len; i++) {
        const ListedDependence *each = &g_array_index(listed, ListedDependence, i);
        const Dependence *dependence = each->dependence;
        g_autofree char *source = place_text(&dependence->source, finding->loop, true);
        g_autofree char *sink = place_text(&dependence->sink, finding->loop, true);
        Emphasis emphasis = each->blocks ? EMPHASIS_BOLD : EMPHASIS_NONE;
        table_row(table, "  ");
        table_texts(table, emphasis, dependence_name(dependence->kind), variable_text(dependence),
                    NULL);
        table_texts(table, EMPHASIS_NONE, source, sink,
                    dependence->carried && !dependence->distance
                        ? "?"
                        : figure_count(dependence->distance).text,
                    figure_count(dependence->count).text, NULL);
        table_cell(table, emphasis, "%s",
                   each->blocks               ? "blocks the loop"
                   : !dependence->carried     ? "within an iteration"
                   : finding->loop->unwatched ? "not seen to block it"
                                              : "a clause removes it");
    }
    if (listed->len > 0)
        table_print(table);
    else
        console_line(console, "  No dependence was seen.");
    if (finding->loop->unwatched > 0)
        console_line(console,
                     "  %s iterations ran after the verdict was settled; 'pathprof deps "
                     "--exhaustive' with a new database watches those too, and finds the clauses.",
                     figure_count(finding->loop->unwatched).text);
}

void loops_print_details(const GPtrArray *shown, const Console *console)
{
    for (guint i = 0; i < shown->len; i++) {
        const Finding *finding = shown->pdata[i];
        g_autofree char *place = place_text(&finding->loop->id.place, finding->loop, true);
        console_line(console, "%s in %s", place, finding->loop->function);
        print_facts(finding, console);
        console_blank(console);
        print_dependences(finding, console);
        console_blank(console);
    }
    console_line(console, CAVEAT);
}
