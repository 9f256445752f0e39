#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "base/counter_group.h"
#include "base/figure.h"
#include "base/moment.h"
#include "report/health.h"
#include "report/loop_runs.h"
#include "report/names.h"
#include "report/status.h"
#include "report/symbolized.h"

#define INDENT "  "

enum {
    MAX_LISTED_RECORDINGS = 10,
    MAX_LISTED_MODULES = 20,
    MAX_LISTED_ENDINGS = 3, /* for each reason */
};

static void begin_fact(Table *table, const char *label)
{
    table_row(table, "");
    table_cell(table, EMPHASIS_BOLD, "%s", label);
}

static void print_section(const Output *output, const char *title, const Table *table)
{
    g_autoptr(Table) heading = table_new(output, "l");
    begin_fact(heading, title);
    fputc('\n', output->stream);
    table_print(heading);
    table_print(table);
}

static void print_totals(const Status *status, const Output *output)
{
    const uint64_t *counters = status->counters;
    uint64_t kept = counters[COUNTER_SAMPLES], lost = counters_sum(counters, COUNTER_GROUP_LOST);
    g_autofree char *size = g_format_size(status->bytes);
    g_autofree char *plain_size = g_str_to_ascii(size, "C");
    g_autoptr(Table) table = table_new(output, "ll");

    begin_fact(table, "Database");
    table_cell(table, EMPHASIS_NONE, "%s, %s", status->database, plain_size);
    begin_fact(table, "Samples");
    table_cell(table, EMPHASIS_NONE, "%s kept, %s lost", figure_count(kept).text,
               lost ? figure_count(lost).text : "none");
    begin_fact(table, "Edges");
    if (counters[COUNTER_EDGES] > 0) {
        table_cell(table, EMPHASIS_NONE, "%s", figure_count(counters[COUNTER_EDGES]).text);
    } else {
        g_autofree char *cause = status->recordings->len ? counters_explain_emptiness(counters)
                                                         : g_strdup("nothing has been sampled");
        table_cell(table, EMPHASIS_NONE, "none: %s", cause);
    }
    if (counters[COUNTER_CPU_NS] > 0) {
        begin_fact(table, "CPU time");
        table_cell(table, EMPHASIS_NONE, "%s", figure_duration(counters[COUNTER_CPU_NS]).text);
    }
    if (counters[COUNTER_CPU_NS] > 0 && counters[COUNTER_OVERHEAD_NS] > 0) {
        begin_fact(table, "Overhead");
        table_cell(table, EMPHASIS_NONE, "%s, or %s of the CPU time",
                   figure_duration(counters[COUNTER_OVERHEAD_NS]).text,
                   figure_percent(counters[COUNTER_OVERHEAD_NS], counters[COUNTER_CPU_NS]).text);
    }
    table_print(table);
}

static void add_recording(Table *table, const Recording *recording)
{
    g_autofree char *date = moment_text(recording->start_ns);
    uint64_t span = (uint64_t)MAX(recording->end_ns, recording->start_ns) - recording->start_ns;
    const uint64_t *counters = recording->counters;
    table_row(table, INDENT);
    table_cell(table, EMPHASIS_NONE, "%s", date);
    table_cell(table, EMPHASIS_NONE, "%s", figure_duration(span).text);
    table_cell(table, EMPHASIS_NONE, "%s", recording->source);
    table_cell(table, EMPHASIS_NONE, "%s", recording->weighting);
    table_cell(table, EMPHASIS_NONE, "%s", figure_count(counters[COUNTER_SAMPLES]).text);
    table_cell(table, EMPHASIS_NONE, "%s", figure_count(counters[COUNTER_EDGES]).text);
    table_cell(table, EMPHASIS_NONE, "%s", recording->host);
    if (recording->rolled_up > 0)
        table_cell(table, EMPHASIS_FAINT, "a roll-up of %s",
                   figure_count(recording->rolled_up).text);
}

static void add_omission(Table *table, guint count, const char *what)
{
    table_free_row(table, INDENT);
    table_cell(table, EMPHASIS_FAINT, "and %s %s, which --json lists", figure_count(count).text,
               what);
}

static void print_recordings(const Status *status, const Output *output)
{
    guint count = status->recordings->len, first = count - MIN(count, MAX_LISTED_RECORDINGS);
    guint thinned = 0;
    g_autoptr(Table) table = table_new(output, "lrllrrll");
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
    print_section(output, "Recordings", table);
    if (thinned > 0)
        output_line(output,
                    INDENT "%u of them outgrew the size limit: paths rest on a fair selection of "
                           "the samples, and branch counts on all.",
                    thinned);
}

static void print_modules(const Status *status, const char *weighting, const Output *output)
{
    guint count = 0;
    g_autoptr(Table) table = table_new(output, "rrll");
    table_titles(table, INDENT, "share", "edges", "build", "path", NULL);
    for (guint i = 0; i < status->modules->len; i++) {
        const ModuleShare *share = &g_array_index(status->modules, ModuleShare, i);
        const Module *module = share->module;
        if (strcmp(share->weighting, weighting) != 0 || ++count > MAX_LISTED_MODULES)
            continue;
        table_row(table, INDENT);
        table_cell(table, EMPHASIS_NONE, "%s", figure_percent(share->share, 1).text);
        table_cell(table, EMPHASIS_NONE, "%s", figure_count(share->edges).text);
        table_cell(table, EMPHASIS_FAINT, "%.*s", SHOWN_ID_LENGTH,
                   module_is_missing(module) ? "(missing)" : module_id(module));
        table_cell(table, EMPHASIS_NONE, "%s", module->path);
    }
    if (count > MAX_LISTED_MODULES)
        add_omission(table, count - MAX_LISTED_MODULES, "more");
    g_autofree char *title = g_strconcat("Modules, weighted by ", weighting, NULL);
    if (count > 0)
        print_section(output, title, table);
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
    if (frame && *frame->file && frame->line) {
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
        table_cell(table, EMPHASIS_NONE, "%s", "");
        table_cell(table, EMPHASIS_FAINT, "%s", figure_count(place->count).text);
        table_cell(table, EMPHASIS_FAINT, INDENT "%s", description);
        listed++;
    }
}

/* Shares are of `whole`, unless that is 0. */
static void print_causes(const Status *status, CounterGroup group, const char *title,
                         uint64_t whole, const Output *output)
{
    g_autoptr(GArray) causes = g_array_new(FALSE, FALSE, sizeof(Counter));
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (counter_info[counter].group == group && status->counters[counter] > 0)
            g_array_append_val(causes, counter);
    g_array_sort_with_data(causes, larger_first, (void *)status->counters);

    g_autoptr(Table) table = table_new(output, "rrl");
    for (guint i = 0; i < causes->len; i++) {
        Counter cause = g_array_index(causes, Counter, i);
        uint64_t count = status->counters[cause];
        table_row(table, INDENT);
        table_cell(table, EMPHASIS_NONE, "%s", whole ? figure_percent(count, whole).text : "");
        table_cell(table, EMPHASIS_NONE, "%s", figure_count(count).text);
        table_cell(table, EMPHASIS_NONE, "%s", counter_info[cause].description);
        add_endings(table, status, cause);
    }
    if (causes->len > 0)
        print_section(output, title, table);
}

void status_print_text(const Status *status, const Output *output)
{
    if (status->daemon)
        health_print_text(status->daemon, output);
    print_totals(status, output);
    if (status->loop_runs)
        loop_runs_print_text(status->loop_runs, output);
    if (status->recordings->len == 0)
        return;
    print_recordings(status, output);
    g_autofree const char **weightings = status_weightings(status);
    for (const char **weighting = weightings; *weighting; weighting++)
        print_modules(status, *weighting, output);

    const uint64_t *counters = status->counters;
    uint64_t taken = counters[COUNTER_SAMPLES] + counters_sum(counters, COUNTER_GROUP_LOST);
    print_causes(status, COUNTER_GROUP_ENDED, "Why samples ended",
                 counters_sum(counters, COUNTER_GROUP_ENDED), output);
    print_causes(status, COUNTER_GROUP_LOST, "Lost samples, as a share of all that were taken",
                 taken, output);
    print_causes(status, COUNTER_GROUP_CUT, "Cut short", 0, output);
}
