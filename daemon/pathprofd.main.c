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

typedef struct {
    DaemonOptions daemon;
    char *pid;
    gboolean checks_config, shows_version;
} Options;

static void options_clear(Options *options)
{
    g_free(options->daemon.config);
    g_free(options->daemon.database);
    g_free(options->daemon.flush);
    g_free(options->daemon.source);
    g_free(options->daemon.event);
    g_free(options->daemon.overhead);
    g_free(options->pid);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static bool misused(const char *message, const char *detail)
{
    log_line("%s%s; see 'pathprofd --help'", message, detail);
    return false;
}

static bool parse(Options *options, int argc, char **argv)
{
    DaemonOptions *daemon = &options->daemon;
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"config", 0, 0, text, &daemon->config, "The configuration (" DEFAULT_CONFIG ")", "FILE"},
        {"check-config", 0, 0, G_OPTION_ARG_NONE, &options->checks_config,
         "Print its mistakes, or what it means, and exit", NULL},
        {"db", 0, 0, text, &daemon->database, "The database (" DAEMON_DATABASE ")", "FILE"},
        {"pid", 'p', 0, text, &options->pid, "Profile only this process and its descendants", "N"},
        {"flush", 0, 0, text, &daemon->flush, "The time between commits (10)", "SECONDS"},
        {"overhead", 0, 0, text, &daemon->overhead, "CPU time to take from the targets (1)",
         "PERCENT"},
        {"source", 0, 0, text, &daemon->source, "auto, lbr, lookahead or stop (auto)", "NAME"},
        {"event", 0, 0, text, &daemon->event, "What triggers lbr or lookahead (auto)", "NAME"},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->shows_version, "Print the version", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Profiles services for as long as they run.");
    g_option_context_set_description(context, "Example:\n  pathprofd --db app.db --pid 1234\n\n"
                                              "See pathprofd(8) and pathprof.conf(5).");
    g_autoptr(GError) error = NULL;
    if (!options_parse(context, entries, NULL, &argc, &argv, &error))
        return misused(error->message, "");
    if (argc == 2 && options->checks_config && !daemon->config)
        daemon->config = g_strdup(argv[1]);
    else if (argc > 1)
        return misused("unexpected argument ", argv[1]);
    if (options->checks_config && !daemon->config)
        daemon->config = g_strdup(DEFAULT_CONFIG);
    guint64 pid = 0;
    if (options->pid && !g_ascii_string_to_unsigned(options->pid, 10, 1, INT32_MAX, &pid, NULL))
        return misused("--pid takes the id of a process, not ", options->pid);
    daemon->pid = (pid_t)pid;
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

    g_auto(Options) options = {0};
    if (!parse(&options, argc, argv))
        return EXIT_USAGE;
    if (options.shows_version)
        return puts("pathprofd " PATHPROF_VERSION) < 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) more = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Config) config = config_load(&options.daemon, more, &error);
    if (!config) {
        log_line("%s", error->message);
        for (guint i = 0; i < more->len; i++)
            log_line("%s", (const char *)more->pdata[i]);
        return error->code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    }
    if (options.checks_config)
        return print_config(config);
    return service_run(&options.daemon, config) ? EXIT_SUCCESS : EXIT_FAILURE;
}
