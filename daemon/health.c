#include "daemon/health.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/counter_group.h"

static void add_problem(json_object *problems, const char *problem)
{
    if (problem)
        json_append_text(problems, problem);
}

static void put_targets(json_object *health, const HealthParts *parts, json_object *problems)
{
    json_object *targets = json_put_list(health, "targets");
    for (guint i = 0; i < parts->config->rules->len; i++) {
        const Rule *rule = &g_array_index(parts->config->rules, Rule, i);
        Finding finding = finder_finding(parts->finder, i);
        json_object *target = json_append_object(targets);
        json_put_text(target, "kind", rule_kind_names[rule->kind]);
        json_put_text(target, "pattern", rule->pattern);
        json_put_count(target, "matches", finding.matches);
        g_autofree char *problem = finding.problem ? g_strdup_printf("%s %s is not sampled: %s",
                                                                     rule_kind_names[rule->kind],
                                                                     rule->pattern, finding.problem)
                                                   : NULL;
        add_problem(problems, problem);
    }
}

static void put_samples(json_object *health, const HealthParts *parts)
{
    const Ledger *ledger = parts->ledger;
    Ledger sums = *ledger;
    sums.counters[COUNTER_LOST_UNSTORED] += parts->archive->unstored_samples;
    json_put_number(health, "budget", parts->config->overhead);
    json_put_number(health, "overhead", ledger->recent_overhead_ns / MAX(ledger->recent_cpu_ns, 1));
    json_put_count(health, "own_cpu_ns", own_cpu_ns());
    json_put_number(health, "appetite", ledger->appetite);
    json_put_count(health, "lost", counters_sum(sums.counters, COUNTER_GROUP_LOST));
    json_object *lost = json_put_object(health, "lost_by");
    for (int i = 0; i < COUNTER_COUNT; i++)
        if (counter_info[i].group == COUNTER_GROUP_TOTAL)
            json_put_count(health, counter_info[i].name, sums.counters[i]);
        else if (counter_info[i].group == COUNTER_GROUP_LOST)
            json_put_count(lost, counter_info[i].name, sums.counters[i]);
}

json_object *health_document(const HealthParts *parts)
{
    json_object *health = json_object_new_object();
    json_put_count(health, "pid", getpid());
    json_put_count(health, "started_ns", parts->ledger->started_ns);
    json_put_count(health, "updated_ns", clock_read(CLOCK_REALTIME));
    json_put_count(health, "committed_ns", parts->archive->last_commit_ns);
    json_put_text(health, "source", parts->shifts->source ?: "");
    put_samples(health, parts);
    json_put_count(health, "commits", parts->archive->commits);
    json_put_count(health, "failed_commits", parts->archive->failed_commits);
    json_put_count(health, "waiting_flushes", parts->archive->waiting);
    json_put_count(health, "database_bytes", parts->archive->bytes);
    json_put_count(health, "decoder_failures", parts->shifts->failures);
    json_put_count(health, "skipped_files", parts->shifts->skipped_files);
    json_put_count(health, "profiles", parts->publisher->written);
    json_put_count(health, "failed_profiles", parts->publisher->failed);

    json_object *problems = json_put_list(health, "problems");
    add_problem(problems, parts->shifts->problem);
    add_problem(problems, parts->archive->problem);
    add_problem(problems, parts->publisher->problem);
    for (size_t i = 0; i < parts->problem_count; i++)
        add_problem(problems, parts->problems[i]);
    put_targets(health, parts, problems);
    json_put_flag(health, "healthy", json_object_array_length(problems) == 0);
    return health;
}
