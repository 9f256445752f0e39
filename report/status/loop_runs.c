/* The part of the status that lists instrumented runs. */
#include "base/figure.h"
#include "base/loop_run.h"
#include "base/moment.h"
#include "report/status/status.h"

enum {
    MAX_LISTED_RUNS = 10,
    MAX_LISTED_SLICES = 64,
};

typedef struct {
    LoopRun run;      /* the sum of its slices */
    uint64_t present; /* a bit for each of the first slices */
} WholeRun;

static GPtrArray *join_slices(const GArray *slices)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < slices->len; i++) {
        const LoopRun *slice = &g_array_index(slices, LoopRun, i);
        WholeRun *whole = g_hash_table_lookup(by_id, slice->id);
        if (whole) {
            whole->run.end_ns = MAX(whole->run.end_ns, slice->end_ns);
            whole->run.work = MAX(whole->run.work, slice->work);
            whole->run.checks += slice->checks;
        } else {
            whole = g_memdup2(&(WholeRun){*slice, 0}, sizeof *whole);
            g_hash_table_insert(by_id, (void *)slice->id, whole);
            g_ptr_array_add(runs, whole);
        }
        whole->present |= slice->slice < MAX_LISTED_SLICES ? UINT64_C(1) << slice->slice : 0;
    }
    return runs;
}

/* The next slice after `number` that it lacks, counted from 1; or 0. */
static unsigned next_missing(const WholeRun *whole, unsigned number)
{
    for (; number < MIN(whole->run.slices, MAX_LISTED_SLICES); number++)
        if (!(whole->present >> number & 1))
            return number + 1;
    return 0;
}

static void add_run(Table *table, const WholeRun *whole)
{
    const LoopRun *run = &whole->run;
    g_autofree char *date = moment_text(run->start_ns);
    g_autoptr(GString) missing = g_string_new(NULL);
    for (unsigned number = 0; (number = next_missing(whole, number));)
        g_string_append_printf(missing, "%s %u", missing->len ? "," : "left out: it lacks slice",
                               number);
    table_row(table, "  ");
    table_texts(table, EMPHASIS_NONE, date,
                figure_duration(MAX(run->end_ns - run->start_ns, 0)).text, run->tracker, run->host,
                figure_count(run->processes).text, figure_count(run->checks).text, NULL);
    table_cell(table, EMPHASIS_BOLD, "%s", missing->str);
}

void loop_runs_print_text(const GArray *slices, const Console *console)
{
    g_autoptr(GPtrArray) runs = join_slices(slices);
    if (runs->len == 0)
        return;
    g_autoptr(Table) table = table_new(console, "lrllrrl");
    table_titles(table, "  ", "start", "length", "tracker", "host", "processes", "checks", NULL);
    guint omitted = 0;
    for (guint i = 0; i < runs->len; i++) {
        const WholeRun *whole = runs->pdata[i];
        if (i + MAX_LISTED_RUNS >= runs->len || !loop_run_is_complete(&whole->run))
            add_run(table, whole);
        else
            omitted++;
    }
    if (omitted > 0)
        table_note(table, "  ", EMPHASIS_FAINT, "and %s earlier", figure_count(omitted).text);
    table_print_section(table, "Runs that profiled loops");
}

void loop_runs_put_json(const GArray *slices, json_object *list)
{
    g_autoptr(GPtrArray) runs = join_slices(slices);
    for (guint i = 0; i < runs->len; i++) {
        const WholeRun *whole = runs->pdata[i];
        const LoopRun *run = &whole->run;
        json_object *object = json_append_object(list);
        json_put_text(object, "id", run->id);
        json_put_text(object, "host", run->host);
        json_put_text(object, "tracker", run->tracker);
        json_put_count(object, "start_ns", run->start_ns);
        json_put_count(object, "end_ns", run->end_ns);
        json_put_count(object, "processes", run->processes);
        json_put_count(object, "work", run->work);
        json_put_count(object, "checks", run->checks);
        json_put_count(object, "slices", run->slices);
        json_object *missing = json_put_list(object, "missing_slices");
        for (unsigned number = 0; (number = next_missing(whole, number));)
            json_append_count(missing, number);
    }
}
