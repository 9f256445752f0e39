/* The command line of pathprofd. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/options.h"
#include "base/version.h"
#include "daemon/export_process.h"
#include "daemon/service.h"
#include "db/store.h"
#include "recorder/subprocess.h"

#define TEXT G_OPTION_ARG_FILENAME

static DaemonOptions options;
static char *pid;
static gboolean checks_config, shows_version;

static const GOptionEntry entries[] = {
    {"config", 0, 0, TEXT, &options.config, "The configuration (" DEFAULT_CONFIG ")", "FILE"},
    {"check-config", 0, 0, G_OPTION_ARG_NONE, &checks_config,
     "Print its mistakes, or what it means, and exit", NULL},
    {"db", 0, 0, TEXT, &options.database, "The database (" DAEMON_DATABASE ")", "FILE"},
    {"pid", 'p', 0, TEXT, &pid, "Profile only this process and its descendants", "N"},
    {"flush", 0, 0, TEXT, &options.flush, "The time between commits (10)", "SECONDS"},
    {"overhead", 0, 0, TEXT, &options.overhead, "CPU time to take from the targets (1)", "PERCENT"},
    {"source", 0, 0, TEXT, &options.source, "auto, lbr, lookahead or stop (auto)", "NAME"},
    {"event", 0, 0, TEXT, &options.event, "What triggers lbr or lookahead (auto)", "NAME"},
    {"version", 0, 0, G_OPTION_ARG_NONE, &shows_version, "Print the version", NULL},
    G_OPTION_ENTRY_NULL,
};

static bool parse(int argc, char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Profiles services for as long as they run.");
    g_option_context_set_description(context, "Example:\n  pathprofd --db app.db --pid 1234\n\n"
                                              "See pathprofd(8) and pathprof.conf(5).");
    if (!options_parse(context, entries, NULL, &argc, &argv, error))
        return false;
    if (argc <= 2 && checks_config && !options.config)
        options.config = argc == 2 ? argv[1] : DEFAULT_CONFIG;
    else if (argc > 1)
        return fail(error, "unexpected argument %s", argv[1]);
    guint64 id = 0;
    if (pid && !g_ascii_string_to_unsigned(pid, 10, 1, INT32_MAX, &id, NULL))
        return fail(error, "--pid takes the id of a process, not %s", pid);
    options.pid = (pid_t)id;
    return true;
}

static int print_config(const Config *config)
{
    g_autofree char *text = config_describe(config);
    if (config->rules->len == 0)
        log_line("no target is named, so nothing would be profiled");
    return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    subprocess_dispatch(argc, argv);
    log_set_program("pathprofd");
    log_catch_out_of_memory();
    export_process_dispatch(argc, argv);

    g_autoptr(GError) error = NULL;
    if (!parse(argc, argv, &error)) {
        log_line("%s; see 'pathprofd --help'", error->message);
        return EXIT_USAGE;
    }
    if (shows_version)
        return puts("pathprofd " PATHPROF_VERSION) < 0;
    g_autoptr(GPtrArray) more = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Config) config = config_load(&options, more, &error);
    if (!config) {
        log_line("%s", error->message);
        for (guint i = 0; i < more->len; i++)
            log_line("%s", (const char *)more->pdata[i]);
        return error->code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    }
    if (checks_config)
        return print_config(config);
    return service_run(&options, config) ? EXIT_SUCCESS : EXIT_FAILURE;
}
