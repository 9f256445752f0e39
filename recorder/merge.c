#include "recorder/merge.h"

#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/output.h"
#include "base/path.h"
#include "db/health_file.h"
#include "db/merge.h"
#include "query/query.h"

typedef struct {
    const char *path;
    const SegmentFilter *filter;
    Store *store; /* NULL until an input opens, so that a mistake leaves no empty file */
    Merged merged;
    uint32_t done, failed; /* inputs */
} Merge;

/* A wildcard also finds the files that lie beside a database, which are read with it. */
static bool is_side_file(const char *path, GHashTable *inputs)
{
    const char *suffix = strrchr(path, '-');
    if (!suffix ||
        !g_strv_contains((const char *const[]){"-wal", "-shm", "-journal", "-lock", NULL}, suffix))
        return false;
    g_autofree char *database = g_strndup(path, suffix - path);
    return g_hash_table_contains(inputs, database);
}

static MergeResult add_input(Merge *merge, const char *path, GError **error)
{
    /* A reader of the output would keep us from upgrading it. */
    if (!merge->store && path_is_same_file(path, merge->path) &&
        !(merge->store = store_open(merge->path, STORE_WRITE, error)))
        return MERGE_BAD_OUTPUT;
    g_autoptr(Store) input = store_open(path, STORE_READ, error);
    if (!input)
        return MERGE_BAD_INPUT;
    merge->store = merge->store ?: store_open(merge->path, STORE_WRITE, error);
    /* The daemon's database is there for its group, which merging must not lock out. */
    if (!merge->store ||
        !(health_file_exists(merge->path) || output_narrow_database(merge->path, path, error)))
        return MERGE_BAD_OUTPUT;
    return store_merge(merge->store, input, merge->filter, &merge->merged, error);
}

/* Returns false if the output failed, which ends the merge. */
static bool add_inputs(Merge *merge, char **paths)
{
    int count = g_strv_length(paths);
    g_autoptr(GHashTable) inputs = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < count; i++)
        g_hash_table_add(inputs, paths[i]);
    for (int i = 0; i < count; i++) {
        if (is_side_file(paths[i], inputs))
            continue;
        log_progress("merging: %d of %d", i + 1, count);
        g_autoptr(GError) error = NULL;
        MergeResult result = add_input(merge, paths[i], &error);
        log_progress_clear();
        merge->done += result == MERGE_DONE;
        merge->failed += result == MERGE_BAD_INPUT;
        if (result == MERGE_DONE)
            continue;
        /* The remedy would be --db, which this command does not have. */
        g_autofree char *cause = error_cause(error);
        log_line("%s%s", result == MERGE_BAD_INPUT ? "skipped: " : "", cause);
        if (result == MERGE_BAD_OUTPUT)
            return false;
    }
    return true;
}

static void summarize(const Merge *merge)
{
    const Merged *merged = &merge->merged;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "added %s from %s to %s", figure_counted(merged->added, "recording").text,
                    figure_counted(merge->done, "database").text, merge->path);
    if (merged->loop_runs_added > 0)
        g_string_append_printf(line, ", and the loops of %s run%s or slice%s",
                               figure_count(merged->loop_runs_added).text,
                               plural(merged->loop_runs_added), plural(merged->loop_runs_added));
    if (merged->replaced > 0)
        g_string_append_printf(line, ", in place of %s earlier",
                               figure_count(merged->replaced).text);
    uint64_t known = merged->known + merged->loop_runs_known;
    if (known > 0)
        g_string_append_printf(line, "; it held %s already", figure_count(known).text);
    log_line("%s", line->str);

    query_warn_of_future(merged->in_future, "the inputs");
    if (merged->set_aside > 0)
        log_line("queries will leave out %s, for sharing samples with a larger "
                 "roll-up; see pathprof-merge(1)",
                 figure_counted(merged->set_aside, "recording").text);
}

bool merge_databases(const char *output, char **inputs, const SegmentFilter *filter)
{
    Merge merge = {output, filter, .store = NULL};
    bool finished = add_inputs(&merge, inputs);
    if (merge.done > 0)
        summarize(&merge);
    if (merge.failed > 0)
        log_line("%s input%s skipped; merging again is safe", figure_count(merge.failed).text,
                 merge.failed == 1 ? " was" : "s were");
    store_close(merge.store);
    return finished && merge.failed == 0;
}
