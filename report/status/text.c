/* `pathprof status` as text. */
#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "base/counter_group.h"
#include "base/figure.h"
#include "base/moment.h"
#include "report/status/status.h"
#include "report/symbols/function_name.h"
#include "report/symbols/symbolized.h"

#define INDENT "  "

enum {
    MAX_LISTED_RECORDINGS = 10,
    MAX_LISTED_MODULES = 20,
    MAX_LISTED_ENDINGS = 3, /* for each reason */
};

static void print_totals(const Status *status, const Console *console)
{
    const uint64_t *counters = status->counters;
    uint64_t kept = counters[COUNTER_SAMPLES], lost = counters_sum(counters, COUNTER_GROUP_LOST);
    uint64_t cpu_ns = counters[COUNTER_CPU_NS], overhead_ns = counters[COUNTER_OVERHEAD_NS];
    g_autofree char *size = g_format_size(status->bytes);
    g_autofree char *plain_size = g_str_to_ascii(size, "C");
    g_autoptr(Table) table = table_new(console, "ll");

    table_fact(table, "", EMPHASIS_BOLD, "Database", "%s, %s", status->database, plain_size);
    table_fact(table, "", EMPHASIS_BOLD, "Samples", "%s kept, %s lost", figure_count(kept).text,
               lost ? figure_count(lost).text : "none");
    if (counters[COUNTER_EDGES] > 0) {
        table_fact(table, "", EMPHASIS_BOLD, "Edges", "%s",
                   figure_count(counters[COUNTER_EDGES]).text);
    } else {
        g_autofree char *cause = status->recordings->len ? counters_explain_emptiness(counters)
                                                         : g_strdup("nothing has been sampled");
        table_fact(table, "", EMPHASIS_BOLD, "Edges", "none: %s", cause);
    }
    if (cpu_ns > 0)
        table_fact(table, "", EMPHASIS_BOLD, "CPU time", "%s", figure_duration(cpu_ns).text);
    if (cpu_ns > 0 && overhead_ns > 0)
        table_fact(table, "", EMPHASIS_BOLD, "Overhead", "%s, or %s of the CPU time",
                   figure_duration(overhead_ns).text, figure_percent(overhead_ns, cpu_ns).text);
    uint64_t held_ns = counters[COUNTER_HELD_BACK_NS];
    if (held_ns > overhead_ns / 50)
        table_fact(table, "", EMPHASIS_BOLD, "Held back",
                   "%s more, because faster ticks would cost other tasks too much",
                   figure_duration(held_ns).text);
    if (counters[COUNTER_OTHER_TICKS] > 0)
        table_fact(table, "", EMPHASIS_BOLD, "Other tasks",
                   "lost %s to %s ticks, and were not recorded",
                   figure_duration(counters[COUNTER_OTHER_OVERHEAD_NS]).text,
                   figure_count(counters[COUNTER_OTHER_TICKS]).text);
    table_print(table);
}

static void add_recording(Table *table, const Recording *recording)
{
    g_autofree char *date = moment_text(recording->start_ns);
    uint64_t span = (uint64_t)MAX(recording->end_ns, recording->start_ns) - recording->start_ns;
    const uint64_t *counters = recording->counters;
    table_row(table, INDENT);
    table_texts(table, EMPHASIS_NONE, date, figure_duration(span).text, recording->source,
                recording->weighting, figure_count(counters[COUNTER_SAMPLES]).text,
                figure_count(counters[COUNTER_EDGES]).text, recording->host, NULL);
    if (recording->rolled_up > 0)
        table_cell(table, EMPHASIS_FAINT, "a roll-up of %s",
                   figure_count(recording->rolled_up).text);
}

static void add_omission(Table *table, guint count, const char *what)
{
    table_note(table, INDENT, EMPHASIS_FAINT, "and %s %s, which --json lists",
               figure_count(count).text, what);
}

static void print_recordings(const Status *status, const Console *console)
{
    guint count = status->recordings->len, first = count - MIN(count, MAX_LISTED_RECORDINGS);
    guint thinned = 0;
    g_autoptr(Table) table = table_new(console, "lrllrrll");
    table_titles(table, INDENT, "began", "lasted", "source", "weighting", "samples", "edges",
                 "host", NULL);
    for (guint i = 0; i < count; i++) {
        const Recording *recording = &g_array_index(status->recordings, Recording, i);
        thinned += recording->thinned;
        if (i >= first)
            add_recording(table, recording);
    }
    if (first > 0)
        add_omission(table, first, "earlier");
    table_print_section(table, "Recordings");
    if (thinned > 0)
        console_line(console,
                     INDENT "%u of them outgrew the size limit: paths rest on a fair selection of "
                            "the samples, and branch counts on all.",
                     thinned);
}

static void print_modules(const Status *status, const char *weighting, const Console *console)
{
    guint count = 0;
    g_autoptr(Table) table = table_new(console, "rrll");
    table_titles(table, INDENT, "share", "edges", "build", "path", NULL);
    for (guint i = 0; i < status->modules->len; i++) {
        const ModuleShare *share = &g_array_index(status->modules, ModuleShare, i);
        const Module *module = share->module;
        if (strcmp(share->weighting, weighting) != 0 || ++count > MAX_LISTED_MODULES)
            continue;
        table_row(table, INDENT);
        table_texts(table, EMPHASIS_NONE, figure_percent(share->share, 1).text,
                    figure_count(share->edges).text, NULL);
        table_cell(table, EMPHASIS_FAINT, "%.*s", SHOWN_ID_LENGTH,
                   module_is_missing(module) ? "(missing)" : module_id(module));
        table_cell(table, EMPHASIS_NONE, "%s", module->path);
    }
    if (count > MAX_LISTED_MODULES)
        add_omission(table, count - MAX_LISTED_MODULES, "more");
    g_autofree char *title = g_strconcat("Modules, weighted by ", weighting, NULL);
    if (count > 0)
        table_print_section(table, title);
}

static int larger_first(const void *left, const void *right, void *data)
{
    const uint64_t *counters = data;
    uint64_t a = counters[*(const Counter *)left], b = counters[*(const Counter *)right];
    return COMPARE(b, a);
}

static char *describe_ending(const Status *status, const EndingPlace *place)
{
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    for (guint i = 0; i < status->modules->len; i++)
        g_ptr_array_add(modules, g_array_index(status->modules, ModuleShare, i).module);
    GString *text = g_string_new(NULL);
    g_autofree char *module = module_label(place->module, modules);
    g_string_printf(text, "%s at %s+0x%" PRIx64, place->instruction, module,
                    place->location->address);
    const GArray *frames = place->location->frames;
    const Frame *frame = frames->len ? &g_array_index(frames, Frame, 0) : NULL;
    if (frame && *frame->function) {
        g_autofree char *function = name_shorten(frame->function);
        g_string_append_printf(text, ", in %s", function);
    }
    if (frame && frame_has_line(frame)) {
        g_autofree char *file = g_path_get_basename(frame->file);
        g_string_append_printf(text, ", %s:%" PRIu32, file, frame->line);
    }
    return g_string_free(text, FALSE);
}

static void add_endings(Table *table, const Status *status, Counter reason)
{
    const GArray *endings = status->endings;
    for (guint i = 0, listed = 0; endings && i < endings->len && listed < MAX_LISTED_ENDINGS; i++) {
        const EndingPlace *place = &g_array_index(endings, EndingPlace, i);
        if (place->reason != reason)
            continue;
        g_autofree char *description = describe_ending(status, place);
        table_row(table, INDENT);
        table_texts(table, EMPHASIS_FAINT, "", figure_count(place->count).text, NULL);
        table_cell(table, EMPHASIS_FAINT, INDENT "%s", description);
        listed++;
    }
}

/* Shares are of `whole`, unless that is 0. */
static void print_causes(const Status *status, CounterGroup group, const char *title,
                         uint64_t whole, const Console *console)
{
    g_autoptr(GArray) causes = g_array_new(FALSE, FALSE, sizeof(Counter));
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (counter_info[counter].group == group && status->counters[counter] > 0)
            g_array_append_val(causes, counter);
    g_array_sort_with_data(causes, larger_first, (void *)status->counters);

    g_autoptr(Table) table = table_new(console, "rrl");
    for (guint i = 0; i < causes->len; i++) {
        Counter cause = g_array_index(causes, Counter, i);
        uint64_t count = status->counters[cause];
        table_row(table, INDENT);
        table_texts(table, EMPHASIS_NONE, whole ? figure_percent(count, whole).text : "",
                    figure_count(count).text, counter_info[cause].description, NULL);
        add_endings(table, status, cause);
    }
    if (causes->len > 0)
        table_print_section(table, title);
}

void status_print_text(const Status *status, const Console *console)
{
    if (status->daemon)
        health_print_text(status->daemon, console);
    print_totals(status, console);
    if (status->loop_runs)
        loop_runs_print_text(status->loop_runs, console);
    if (status->recordings->len == 0)
        return;
    print_recordings(status, console);
    g_autofree const char **weightings = status_weightings(status);
    for (const char **weighting = weightings; *weighting; weighting++)
        print_modules(status, *weighting, console);

    const uint64_t *counters = status->counters;
    uint64_t taken = counters[COUNTER_SAMPLES] + counters_sum(counters, COUNTER_GROUP_LOST);
    print_causes(status, COUNTER_GROUP_ENDED, "Why samples ended",
                 counters_sum(counters, COUNTER_GROUP_ENDED), console);
    print_causes(status, COUNTER_GROUP_LOST, "Lost samples, as a share of all that were taken",
                 taken, console);
    print_causes(status, COUNTER_GROUP_CUT, "Cut short", 0, console);
}
