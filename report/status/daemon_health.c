/* The part of the status that puts pathprofd's report of its health into words. */
#include "base/clock.h"
#include "base/figure.h"
#include "base/json/read.h"
#include "report/status/status.h"

#define INDENT "  "
#define LEAST_SHOWN_PART 0.02

static Figure share_at(json_object *object, const char *key)
{
    return figure_percent(json_get_number(object, key), 1);
}

static Figure age_at(json_object *object, const char *key)
{
    uint64_t now = clock_read(CLOCK_REALTIME), then = json_get_count(object, key);
    return figure_duration(now > then ? now - then : 0);
}

static void add_targets(Table *table, json_object *health)
{
    json_object *targets = json_object_object_get(health, "targets");
    if (json_list_length(targets) == 0 && !*json_get_text(health, "source")) {
        table_titles(table, INDENT, "Target", NULL);
        table_cell(table, EMPHASIS_BOLD, "none is named, so nothing is profiled");
    }
    for (size_t i = 0; i < json_list_length(targets); i++) {
        json_object *target = json_object_array_get_idx(targets, i);
        uint64_t matches = json_get_count(target, "matches");
        table_fact(table, INDENT, EMPHASIS_FAINT, "Target", "%s %s: %s running",
                   json_get_text(target, "kind"), json_get_text(target, "pattern"),
                   matches ? figure_count(matches).text : "none");
    }
}

static void add_held_back(Table *table, json_object *health)
{
    static const char *const reasons[][2] = {
        {"own_cpu", "more samples would cost the daemon too much CPU time"},
        {"tick_rate", "faster ticks would cost other tasks too much"},
    };
    json_object *parts = json_object_object_get(health, "held_back");
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (json_get_number(parts, reasons[i][0]) >= LEAST_SHOWN_PART)
            table_fact(table, INDENT, EMPHASIS_FAINT, "Held back", "%s of the budget, because %s",
                       share_at(parts, reasons[i][0]).text, reasons[i][1]);
}

static void add_figures(Table *table, json_object *health)
{
    if (*json_get_text(health, "source"))
        table_fact(table, INDENT, EMPHASIS_FAINT, "Overhead",
                   "%s lately, of a budget of %s, with the %s source",
                   share_at(health, "overhead").text, share_at(health, "budget").text,
                   json_get_text(health, "source"));
    add_held_back(table, health);
    table_fact(table, INDENT, EMPHASIS_FAINT, "Own CPU", "%s, for %s of the targets'",
               figure_duration(json_get_count(health, "own_cpu_ns")).text,
               figure_duration(json_get_count(health, "cpu_ns")).text);
    table_fact(table, INDENT, EMPHASIS_FAINT, "Samples", "%s kept and %s lost since it started",
               figure_count(json_get_count(health, "samples")).text,
               figure_count(json_get_count(health, "lost")).text);
    if (json_get_count(health, "committed_ns"))
        table_fact(table, INDENT, EMPHASIS_FAINT, "Last commit", "%s ago",
                   age_at(health, "committed_ns").text);
    static const char *const rare[][2] = {
        {"waiting_flushes", "Flushes waiting"}, {"decoder_failures", "Decoder failures"},
        {"skipped_files", "Files skipped"},     {"profiles", "Profiles written"},
        {"failed_profiles", "Profiles failed"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rare); i++)
        if (json_get_count(health, rare[i][0]))
            table_fact(table, INDENT, EMPHASIS_FAINT, rare[i][1], "%s",
                       figure_count(json_get_count(health, rare[i][0])).text);
}

void health_print_text(json_object *health, const Console *console)
{
    json_object *problems = json_object_object_get(health, "problems");
    if (json_get_flag(health, "running")) {
        console_line(console, "pathprofd has run for %s as process %s, and %s",
                     age_at(health, "started_ns").text, json_get_text(health, "pid"),
                     json_list_length(problems) ? "needs attention" : "is healthy");
        g_autoptr(Table) table = table_new(console, "ll");
        add_targets(table, health);
        add_figures(table, health);
        table_print(table);
    } else {
        console_line(console, "pathprofd is not running; it last reported %s ago",
                     age_at(health, "updated_ns").text);
    }
    for (size_t i = 0; i < json_list_length(problems); i++)
        console_line(console, "  Problem: %s",
                     json_object_get_string(json_object_array_get_idx(problems, i)) ?: "");
    console_blank(console);
}
