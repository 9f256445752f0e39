#include <sys/utsname.h>
#include <unistd.h>

#include "base/figure.h"
#include "base/json/write.h"
#include "cli/source_option.h"
#include "recorder/doctor/checkup.h"
#include "report/table.h"

static const Command command;

static void print_test(const Output *output, const SourceState *state)
{
    const SelfTest *test = &state->test;
    if (state->test_problem)
        output_line(output, "  %-10s self-test FAILED: %s", "", state->test_problem);
    else
        output_line(output,
                    "  %-10s self-test %s: %s edges, %s false paths, %s misfit branches, coverage "
                    "%.2f, overlap %.2f",
                    "", test->has_passed ? "passed" : "FAILED", figure_count(test->edges).text,
                    figure_percent(test->false_share, 1).text,
                    figure_count(test->dropped_branches).text, test->coverage, test->overlap);
}

static void put_test(json_object *object, const SourceState *state)
{
    json_put_flag(object, "passed", state->test.has_passed);
    if (state->test_problem) {
        json_put_text(object, "problem", state->test_problem);
        return;
    }
    json_put_count(object, "samples", state->test.samples);
    json_put_count(object, "edges", state->test.edges);
    json_put_count(object, "misfit_branches", state->test.dropped_branches);
    json_put_number(object, "false_share", state->test.false_share);
    json_put_number(object, "coverage", state->test.coverage);
    json_put_number(object, "overlap", state->test.overlap);
}

static void print_text(const Checkup *checkup, const char *kernel)
{
    Output output = output_for_stream(stdout);
    output_line(&output, "Linux %s, user id %u", kernel, geteuid());
    for (guint i = 0; i < checkup->sources->len; i++) {
        const SourceState *state = &g_array_index(checkup->sources, SourceState, i);
        output_line(&output, "  %-10s %s%s%s", state->name,
                    state->works ? "works" : "does not work",
                    !*state->detail ? ""
                    : state->works  ? ", "
                                    : ": ",
                    state->detail);
        if (state->was_tested)
            print_test(&output, state);
    }
    if (checkup->sources->len == 1)
        return;
    if (checkup->automatic)
        output_line(&output, "'pathprof record' will use %s.", checkup->automatic);
    else
        output_line(&output, "'pathprof record' cannot sample until one of these is put right.");
}

static void print_json(const Checkup *checkup, const char *kernel)
{
    g_autoptr(json_object) document = json_document_new("doctor", 1);
    json_put_text(document, "kernel", kernel);
    if (checkup->automatic)
        json_put_text(document, "automatic", checkup->automatic);
    json_object *sources = json_put_list(document, "sources");
    for (guint i = 0; i < checkup->sources->len; i++) {
        const SourceState *state = &g_array_index(checkup->sources, SourceState, i);
        json_object *source = json_append_object(sources);
        json_put_text(source, "name", state->name);
        json_put_flag(source, "works", state->works);
        json_put_text(source, "detail", state->detail);
        if (state->verified_instructions)
            json_put_count(source, "verified_instructions", state->verified_instructions);
        if (state->was_tested)
            put_test(json_put_object(source, "self_test"), state);
    }
    json_print(document, stdout);
}

static int run(int argc, char **argv)
{
    gboolean json = FALSE, self_test = FALSE;
    g_autofree char *source = NULL, *event = NULL;
    const GOptionEntry entries[] = {
        TEXT_OPTION("source", &source, "Try only lbr, lookahead, stop, bts or exact", "NAME"),
        EVENT_OPTION(&event),
        FLAG_OPTION("json", &json, "Print JSON"),
        FLAG_OPTION("self-test", &self_test,
                    "Profile a known program through each source, and score it"),
        G_OPTION_ENTRY_NULL,
    };
    const SourceType *only = NULL;
    if (!command_parse(&command, entries, &argc, &argv) ||
        !option_source(&command, source, &event, &only))
        return EXIT_USAGE;

    g_autoptr(GError) error = NULL;
    g_autoptr(Checkup) checkup = checkup_run(only, event, &error);
    if (!checkup)
        return command_failed(error);
    bool have_passed = !self_test || checkup_self_test(checkup);
    struct utsname system;
    uname(&system);
    (json ? print_json : print_text)(checkup, system.release);
    bool can_record =
        only ? g_array_index(checkup->sources, SourceState, 0).works : checkup->automatic != NULL;
    return can_record && have_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const Command command = {
    .name = "doctor",
    .summary = "Show which sources work on this machine, and how to fix the others",
    .example = "pathprof doctor --self-test",
    .run = run,
};
REGISTER_COMMAND(command);
