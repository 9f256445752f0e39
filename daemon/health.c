#include "daemon/health.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/counter_group.h"
#include "collector/process/procfs.h"

bool health_set_problem(Health *health, ProblemKind kind, const char *context, const GError *error)
{
    g_autofree char *before = health->problems[kind];
    health->problems[kind] = !error    ? NULL
                             : context ? g_strdup_printf("%s: %s", context, error->message)
                                       : g_strdup(error->message);
    return error && g_strcmp0(before, health->problems[kind]) != 0;
}

static void put_targets(json_object *json, const Health *health, const Config *config,
                        json_object *problems)
{
    json_object *targets = json_put_list(json, "targets");
    for (guint i = 0; i < config->rules->len; i++) {
        const Rule *rule = config_rule(config, i);
        const char *kind = rule_kind_names[rule->kind];
        json_object *target = json_append_object(targets);
        json_put_text(target, "kind", kind);
        json_put_text(target, "pattern", rule->pattern);
        json_put_count(target, "matches", health->rules[i].matches);
        if (!health->rules[i].problem)
            continue;
        g_autofree char *problem = g_strdup_printf("%s %s is not sampled: %s", kind, rule->pattern,
                                                   health->rules[i].problem);
        json_append_text(problems, problem);
    }
}

static void put_samples(json_object *json, const Health *health)
{
    Accounting sums = health->accounting;
    sums.counters[COUNTER_LOST_UNSTORED] += health->unstored_samples;
    json_put_number(json, "overhead", accounting_recent_share(&sums, COUNTER_OVERHEAD_NS));
    /* As of the last flush, because finding the workers anew is a good part of its cost. */
    int64_t export_ns = health->export_pid ? process_cpu_ns(health->export_pid) : 0;
    json_put_count(json, "own_cpu_ns",
                   sums.sampling_ns + health->export_cpu_ns + MAX(export_ns, 0));
    json_put_number(json, "appetite", sums.rate_scale);
    json_put_count(json, "lost", counters_sum(sums.counters, COUNTER_GROUP_LOST));
    json_object *lost = json_put_object(json, "lost_by");
    for (int i = 0; i < COUNTER_COUNT; i++)
        if (counter_info[i].group == COUNTER_GROUP_TOTAL)
            json_put_count(json, counter_info[i].name, sums.counters[i]);
        else if (counter_info[i].group == COUNTER_GROUP_LOST)
            json_put_count(lost, counter_info[i].name, sums.counters[i]);
}

/* The parts of the budget that go unused, by the reason. */
static void put_held_back(json_object *json, const Accounting *accounting, double budget)
{
    json_object *reasons = json_put_object(json, "held_back");
    json_put_number(reasons, "own_cpu", 1 - accounting->rate_scale);
    json_put_number(reasons, "tick_rate",
                    accounting_recent_share(accounting, COUNTER_HELD_BACK_NS) / budget);
}

json_object *health_to_json(const Health *health, const Config *config)
{
    json_object *json = json_object_new_object();
    json_put_count(json, "pid", getpid());
    json_put_count(json, "started_ns", health->started_ns);
    json_put_count(json, "updated_ns", clock_read(CLOCK_REALTIME));
    json_put_count(json, "committed_ns", health->committed_ns);
    json_put_text(json, "source", health->source ?: "");
    json_put_number(json, "budget", config->overhead);
    put_samples(json, health);
    put_held_back(json, &health->accounting, config->overhead);
    json_put_count(json, "commits", health->commits);
    json_put_count(json, "failed_commits", health->failed_commits);
    json_put_count(json, "waiting_flushes", health->waiting_flushes);
    json_put_count(json, "database_bytes", health->database_bytes);
    json_put_count(json, "decoder_failures", health->decoder_failures);
    json_put_count(json, "skipped_files", health->skipped_files);
    json_put_count(json, "profiles", health->profiles);
    json_put_count(json, "failed_profiles", health->failed_profiles);

    json_object *problems = json_put_list(json, "problems");
    for (ProblemKind kind = 0; kind < PROBLEM_KINDS; kind++)
        if (health->problems[kind])
            json_append_text(problems, health->problems[kind]);
    put_targets(json, health, config, problems);
    json_put_flag(json, "healthy", json_object_array_length(problems) == 0);
    return json;
}
