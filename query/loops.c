#include "query/loops.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/path.h"
#include "db/loops.h"
#include "query/loop_sources.h"

static bool fits_column(const SourcePlace *place, const SourcePlace *wanted)
{
    return wanted->column == 0 || wanted->column == place->column;
}

static bool loop_is_named(const Loop *loop, const GArray *places)
{
    for (guint i = 0; i < places->len; i++) {
        const SourcePlace *place = &g_array_index(places, SourcePlace, i);
        if (place->line == loop->id.place.line && fits_column(&loop->id.place, place) &&
            path_ends_with(loop->id.place.file, place->file))
            return true;
    }
    return false;
}

GPtrArray *findings_named(const Findings *findings, const GArray *places, uint32_t most)
{
    GPtrArray *named = g_ptr_array_new();
    for (guint i = 0; i < findings->ranked->len && named->len < most; i++)
        if (places->len == 0 || loop_is_named(finding_at(findings, i)->loop, places))
            g_ptr_array_add(named, (void *)finding_at(findings, i));
    return named;
}

bool loops_check_named(const GPtrArray *loops, const GArray *places, GError **error)
{
    for (guint i = 0; i < places->len; i++) {
        const SourcePlace *wanted = &g_array_index(places, SourcePlace, i);
        int64_t nearest = -(int64_t)UINT32_MAX, line = wanted->line;
        for (guint j = 0; j < loops->len; j++) {
            const SourcePlace *place = &((const Loop *)loops->pdata[j])->id.place;
            if (path_ends_with(place->file, wanted->file) &&
                (place->line != line || fits_column(place, wanted)) &&
                llabs(place->line - line) < llabs(nearest - line))
                nearest = place->line;
        }
        g_autofree char *column = g_strdup_printf(":%u", wanted->column);
        g_autofree char *name = g_strdup_printf("%s:%u%s", path_shown(wanted->file), wanted->line,
                                                wanted->column ? column : "");
        if (nearest < 0)
            return fail(error,
                        "no loop that ran begins at %s; check the file's name, and give "
                        "the line of the loop's keyword",
                        name);
        if (nearest != line)
            return fail(error, "no loop that ran begins at %s; the nearest is at line %u", name,
                        (uint32_t)nearest);
    }
    return true;
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(((const LoopRun *)left)->id, ((const LoopRun *)right)->id);
}

/* Adds up the slices of the run at `*next`, and moves past them. */
static bool read_whole_run(Snapshot *snapshot, const GArray *runs, guint *next, RunEvidence *whole,
                           GError **error)
{
    const LoopRun *first = &g_array_index(runs, LoopRun, (*next)++);
    if (!snapshot_run_evidence(snapshot, first, whole, error))
        return false;
    for (; *next < runs->len && g_array_index(runs, LoopRun, *next).id == first->id; ++*next) {
        g_auto(RunEvidence) slice = {0};
        if (!snapshot_run_evidence(snapshot, &g_array_index(runs, LoopRun, *next), &slice, error))
            return false;
        loops_add(whole->loops, slice.loops);
        g_array_append_vals(whole->sources, slice.sources->data, slice.sources->len);
    }
    return true;
}

Findings *snapshot_findings(Snapshot *snapshot, const GPtrArray *files, GError **error)
{
    g_autoptr(GArray) runs = snapshot_loop_runs(snapshot, error);
    g_autoptr(GArray) versions = runs ? snapshot_source_versions(snapshot, error) : NULL;
    if (!versions)
        return NULL;
    g_autoptr(Findings) findings = findings_new();
    loop_sources_locate(findings, versions, files);
    g_array_sort(runs, compare_ids);
    for (guint next = 0; next < runs->len;) {
        if (!loop_run_is_complete(&g_array_index(runs, LoopRun, next))) {
            next++;
            continue;
        }
        g_auto(RunEvidence) whole = {0};
        if (!read_whole_run(snapshot, runs, &next, &whole, error))
            return NULL;
        findings_add(findings, &whole);
    }
    findings_judge(findings);
    return g_steal_pointer(&findings);
}

static void warn_of_omissions(const GArray *runs, const GPtrArray *changed)
{
    const LoopRun *unfinished = NULL;
    for (guint i = 0; i < runs->len; i++)
        if (!loop_run_is_complete(&g_array_index(runs, LoopRun, i)))
            unfinished = &g_array_index(runs, LoopRun, i);
    if (unfinished)
        log_line("a run with only %u of its %u slices is left out; 'pathprof status' "
                 "lists those to run or merge",
                 unfinished->slices_present, unfinished->slices);
    if (changed->len == 0)
        return;
    g_autofree char *others =
        g_strdup_printf(" and %u other file%s have", changed->len - 1, plural(changed->len - 1));
    log_line("%s%s changed since the loops in there were profiled, so they are left "
             "out; build and run 'pathprof deps' again",
             path_shown(changed->pdata[0]), changed->len > 1 ? others : " has");
}

Findings *query_findings(const Query *query, GError **error)
{
    g_autoptr(GArray) runs = snapshot_loop_runs(query->snapshot, error);
    if (!runs)
        return NULL;
    if (runs->len == 0) {
        fail(error, "%s holds no loops; " HOW_TO_PROFILE_LOOPS, query->path);
        return NULL;
    }
    Findings *findings = snapshot_findings(query->snapshot, NULL, error);
    if (findings)
        warn_of_omissions(runs, findings->changed);
    return findings;
}

Findings *query_load_findings(const char *db, const GArray *places, GError **error)
{
    if (db && access(db, F_OK) != 0 && errno == ENOENT) {
        fail(error, "%s does not exist; " HOW_TO_PROFILE_LOOPS, db);
        return NULL;
    }
    g_autoptr(Query) query = query_open(&(QueryOptions){db, .wants_loops = true}, error);
    g_autoptr(Findings) findings = query ? query_findings(query, error) : NULL;
    return findings && loops_check_named(findings->loops, places, error)
               ? g_steal_pointer(&findings)
               : NULL;
}
