#include "daemon/metrics.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/counter.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/json/read.h"

typedef struct {
    const char *key, *name, *help;
} Metric;

/* A name that ends in _total is a counter, and a key that ends in _ns is shown in seconds. */
static const Metric metrics[] = {
    {"healthy", "healthy", "1 if pathprof status shows no problem."},
    {"started_ns", "start_time_seconds", "When the daemon started."},
    {"updated_ns", "update_time_seconds", "When it wrote this file."},
    {"committed_ns", "commit_time_seconds", "When it last committed samples, or 0."},
    {"budget", "budget_ratio", "The share of the targets' CPU time that sampling may take."},
    {"overhead", "overhead_ratio", "The share that it took lately."},
    {"appetite", "appetite_ratio", "The part of the budget in use, to limit own CPU time."},
    {"cpu_ns", "target_cpu_seconds_total", "CPU time of the targets."},
    {"overhead_ns", "overhead_seconds_total", "Time that sampling took from the targets."},
    {"other_ticks", "other_ticks_total", "Ticks that interrupted tasks which are no targets."},
    {"other_overhead_ns", "other_overhead_seconds_total", "Time that those ticks took."},
    {"own_cpu_ns", "own_cpu_seconds_total", "CPU time of the daemon, its workers and exports."},
    {"samples", "samples_total", "Samples kept."},
    {"edges", "edges_total", "Edges observed."},
    {"commits", "commits_total", "Flushes committed."},
    {"failed_commits", "failed_commits_total", "Attempts to write the database that failed."},
    {"waiting_flushes", "waiting_flushes", "Flushes that wait in memory for the database."},
    {"database_bytes", "database_bytes", "The size of the database and its log."},
    {"decoder_failures", "decoder_failures_total", "Decoders that crashed or hung."},
    {"skipped_files", "skipped_files", "Files that are skipped because they stopped a decoder."},
    {"profiles", "profiles_total", "JSON profiles written."},
    {"failed_profiles", "failed_profiles_total", "JSON profiles that could not be written."},
};

static void append_heading(GString *text, const char *name, const char *help)
{
    g_string_append_printf(text, "# HELP pathprof_%s %s\n# TYPE pathprof_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void append_targets(GString *text, json_object *targets)
{
    append_heading(text, "target_matches", "The cgroups or processes that a target matches now.");
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_object_array_length(targets); i++) {
        json_object *target = json_object_array_get_idx(targets, i);
        g_autoptr(GString) pattern = g_string_new(json_get_text(target, "pattern"));
        g_string_replace(pattern, "\\", "\\\\", 0);
        g_string_replace(pattern, "\"", "\\\"", 0);
        g_autofree char *labels = g_strdup_printf("kind=\"%s\",pattern=\"%s\"",
                                                  json_get_text(target, "kind"), pattern->str);
        if (g_hash_table_add(seen, g_strdup(labels)))
            g_string_append_printf(text, "pathprof_target_matches{%s} %s\n", labels,
                                   json_get_text(target, "matches"));
    }
}

bool metrics_write(json_object *health, const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Metric *metric = metrics; metric < metrics + G_N_ELEMENTS(metrics); metric++) {
        double value = json_get_number(health, metric->key);
        append_heading(text, metric->name, metric->help);
        g_string_append_printf(text, "pathprof_%s %.15g\n", metric->name,
                               g_str_has_suffix(metric->key, "_ns") ? value / 1e9 : value);
    }
    append_heading(text, "lost_samples_total", "Samples that gave nothing, by cause.");
    json_object *lost = json_object_object_get(health, "lost_by");
    for (int i = 0; i < COUNTER_COUNT; i++)
        if (counter_info[i].group == COUNTER_GROUP_LOST)
            g_string_append_printf(text, "pathprof_lost_samples_total{cause=\"%s\"} %s\n",
                                   counter_info[i].name, json_get_text(lost, counter_info[i].name));
    append_heading(text, "held_back_ratio", "The part of the budget that goes unused, by reason.");
    json_object_object_foreach(json_object_object_get(health, "held_back"), reason, part)
        g_string_append_printf(text, "pathprof_held_back_ratio{reason=\"%s\"} %.15g\n", reason,
                               json_object_get_double(part));
    append_targets(text, json_object_object_get(health, "targets"));

    /* It tells nothing of branches, so anyone may read it. Our umask would forbid that. */
    g_autofree char *fresh = g_strconcat(path, ".new", NULL);
    unlink(fresh);
    /* Others may write to the folder, so no link there is followed. */
    AUTO_FD int fd = open(fresh, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && dprintf(fd, "%s", text->str) >= 0 && fchmod(fd, 0644) == 0 &&
        rename(fresh, path) == 0)
        return true;
    fail_errno(error, errno, "cannot write %s", path);
    unlink(fresh);
    return false;
}
