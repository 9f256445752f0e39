/* pathprof doctor */
#include "recorder/doctor/doctor.h"
#include "cli/options.h"

static char *source, *event;
static gboolean json, self_test;

static const GOptionEntry entries[] = {
    TEXT_OPTION("source", &source, "Try only lbr, lookahead, stop, bts or exact", "NAME"),
    EVENT_OPTION(&event),
    FLAG_OPTION("json", &json, "Print JSON"),
    FLAG_OPTION("self-test", &self_test,
                "Profile a known program through each source, and score it"),
    G_OPTION_ENTRY_NULL,
};

static bool execute(char **operands G_GNUC_UNUSED, GError **error)
{
    DoctorOptions options = {.event = event, .runs_self_test = self_test, .prints_json = json};
    return option_source(source, &options.source, &options.event, error) &&
           doctor_run(&options, error);
}

static const Command command = {
    .name = "doctor",
    .options = entries,
    .summary = "Show which sources work on this machine, and how to fix the others",
    .example = "pathprof doctor --self-test",
    .execute = execute,
};
REGISTER_COMMAND(command);
