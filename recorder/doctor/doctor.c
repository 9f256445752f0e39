#include "recorder/doctor/doctor.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/figure.h"
#include "base/json/write.h"
#include "base/log.h"
#include "recorder/doctor/self_test.h"
#include "recorder/foreground.h"
#include "recorder/recorder.h"
#include "report/format/table.h"

#define USUAL_OVERHEAD 0.05

typedef struct {
    const SourceType *type;
    GError *refusal; /* NULL if it works */
    Source facts;
    bool was_tested;
    SelfTest test;
    GError *test_error; /* NULL, or why the test gave no score */
} SourceStatus;

static void source_status_clear(void *data)
{
    SourceStatus *status = data;
    g_clear_error(&status->refusal);
    g_clear_error(&status->test_error);
}

static const char *detail_of(const SourceStatus *status)
{
    return status->refusal ? status->refusal->message : status->facts.description;
}

static bool try_sources(const DoctorOptions *options, GArray *sources, GError **error)
{
    g_autoptr(Foreground) child = foreground_new(NULL, environ, false, error);
    if (!child)
        return false;
    Target target = foreground_target(child);
    target.overhead = USUAL_OVERHEAD;
    target.event = options->event;
    for (const SourceType *const *type = recorder_sources; *type; type++) {
        if (options->source && *type != options->source)
            continue;
        Pipeline *pipeline = pipeline_new(error);
        if (!pipeline)
            return false;
        SourceStatus status = {.type = *type};
        Source *source = (*type)->open(&target, pipeline, &status.refusal);
        pipeline_free(pipeline);
        if (source) {
            status.facts = *source;
            (*type)->close(source);
        }
        g_array_append_val(sources, status);
    }
    return true;
}

static void print_test(const Console *console, const SourceStatus *status)
{
    const SelfTest *test = &status->test;
    if (status->test_error)
        console_line(console, "  %-10s self-test FAILED: %s", "", status->test_error->message);
    else
        console_line(console,
                     "  %-10s self-test %s: %s edges, %s false paths, %s misfit branches, coverage "
                     "%.2f, overlap %.2f",
                     "", test->has_passed ? "passed" : "FAILED", figure_count(test->edges).text,
                     figure_percent(test->false_share, 1).text,
                     figure_count(test->dropped_branches).text, test->coverage, test->overlap);
}

static void print_text(const GArray *sources, const char *automatic, const char *kernel)
{
    Console console = console_for_stream(stdout);
    console_line(&console, "Linux %s, user id %u", kernel, geteuid());
    for (guint i = 0; i < sources->len; i++) {
        const SourceStatus *status = &g_array_index(sources, SourceStatus, i);
        console_line(&console, "  %-10s %s%s", status->type->name,
                     status->refusal      ? "does not work: "
                     : *detail_of(status) ? "works, "
                                          : "works",
                     detail_of(status));
        if (status->was_tested)
            print_test(&console, status);
    }
    if (automatic)
        console_line(&console, "'pathprof record' will use %s.", automatic);
    else if (sources->len > 1)
        console_line(&console, "'pathprof record' cannot sample until one of these is put right.");
}

static void put_test(json_object *object, const SourceStatus *status)
{
    const SelfTest *test = &status->test;
    json_put_flag(object, "passed", test->has_passed);
    if (status->test_error) {
        json_put_text(object, "problem", status->test_error->message);
        return;
    }
    json_put_count(object, "samples", test->samples);
    json_put_count(object, "edges", test->edges);
    json_put_count(object, "misfit_branches", test->dropped_branches);
    json_put_number(object, "false_share", test->false_share);
    json_put_number(object, "coverage", test->coverage);
    json_put_number(object, "overlap", test->overlap);
}

static void print_json(const GArray *sources, const char *automatic, const char *kernel)
{
    g_autoptr(json_object) document = json_document_new("doctor", 1);
    json_put_text(document, "kernel", kernel);
    if (automatic)
        json_put_text(document, "automatic", automatic);
    json_object *list = json_put_list(document, "sources");
    for (guint i = 0; i < sources->len; i++) {
        const SourceStatus *status = &g_array_index(sources, SourceStatus, i);
        json_object *source = json_append_object(list);
        json_put_text(source, "name", status->type->name);
        json_put_flag(source, "works", !status->refusal);
        json_put_text(source, "detail", detail_of(status));
        if (status->facts.verified_instructions)
            json_put_count(source, "verified_instructions", status->facts.verified_instructions);
        if (status->was_tested)
            put_test(json_put_object(source, "self_test"), status);
    }
    json_print(document, stdout);
}

bool doctor_run(const DoctorOptions *options, GError **error)
{
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(SourceStatus));
    g_array_set_clear_func(sources, source_status_clear);
    if (!try_sources(options, sources, error))
        return false;
    const char *usable = NULL;
    bool have_passed = true;
    for (guint i = 0; i < sources->len; i++) {
        SourceStatus *status = &g_array_index(sources, SourceStatus, i);
        if (status->refusal)
            continue;
        if (!usable && i < AUTOMATIC_SOURCES)
            usable = status->type->name;
        if (!options->runs_self_test)
            continue;
        log_progress("testing %s", status->type->name);
        status->was_tested = true;
        self_test_run(status->type, options->event, &status->test, &status->test_error);
        have_passed &= status->test.has_passed;
    }
    log_progress_clear();
    struct utsname system;
    uname(&system);
    (options->prints_json ? print_json : print_text)(sources, options->source ? NULL : usable,
                                                     system.release);
    return usable && have_passed;
}
