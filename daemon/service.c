/* One thread finds targets, writes the database and reports; a recorder's threads sample. */
#include "daemon/service.h"

#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "daemon/health.h"
#include "daemon/health_file.h"

#define SCAN_NS NS_PER_SECOND
/* Beyond a flush: longer than the workers' own time limits, which deal with hostile files. */
#define MAX_SILENCE_NS (900 * NS_PER_SECOND)
#define STOP_PATIENCE_NS (5 * NS_PER_SECOND)
#define STOP_RETRY_US 100000

typedef enum {
    PROBLEM_RELOAD,
    PROBLEM_METRICS,
    PROBLEM_CLAIM,
    PROBLEM_KINDS,
} ProblemKind;

typedef struct {
    const ServiceOptions *options;
    Config *config;
    int signal_fd, health_fd, process_fd;
    TargetSet *roster;
    Finder *finder;
    Shifts *shifts;
    Archive *archive;
    Publisher *publisher;
    Ledger ledger;
    char *problems[PROBLEM_KINDS];
    char *told_of[MAX_ACCOUNTS]; /* what the log last said of each target */
    int64_t next_scan_ns, next_report_ns;
} Service;

void service_log_error(const GError *error)
{
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", 0);
    for (char **line = lines; *line; line++)
        log_line("%s", *line);
}

static void set_problem(Service *service, ProblemKind kind, const char *what, const GError *error)
{
    g_autofree char *before = service->problems[kind];
    service->problems[kind] =
        error
            ? g_strdup_printf("%s: %.*s", what, (int)strcspn(error->message, "\n"), error->message)
            : NULL;
    if (error && g_strcmp0(before, service->problems[kind]) != 0)
        log_line("%s", service->problems[kind]);
}

static bool has_targets(const Service *service)
{
    return service->options->pid || service->config->rules->len > 0;
}

/* `rm DATABASE*` takes the lock and the health with it. */
static void renew_claim(Service *service)
{
    struct stat status;
    if (fstat(service->health_fd, &status) != 0 || status.st_nlink > 0)
        return;
    g_autoptr(GError) error = NULL;
    int fd = health_file_claim(service->config->database, &error);
    set_problem(service, PROBLEM_CLAIM, "the lock file was removed", error);
    if (fd < 0)
        return;
    fd_clear(&service->health_fd);
    service->health_fd = fd;
}

static void report(Service *service)
{
    renew_claim(service);
    HealthParts parts = {
        service->config,
        &service->ledger,
        service->finder,
        shifts_state(service->shifts),
        archive_state(service->archive),
        publisher_state(service->publisher),
        (const char *const *)service->problems,
        PROBLEM_KINDS,
    };
    g_autoptr(json_object) health = health_document(&parts);
    health_file_write(service->health_fd, health);
    g_autoptr(GError) error = NULL;
    if (service->config->metrics_file)
        health_write_metrics(health, service->config->metrics_file, &error);
    set_problem(service, PROBLEM_METRICS, "there are no metrics", error);
    json_object *problem = json_object_array_get_idx(json_object_object_get(health, "problems"), 0);
    g_autofree char *status = text_printable(problem ? json_object_get_string(problem)
                                             : has_targets(service) ? "Sampling"
                                                                    : "No target is named");
    sd_notifyf(false, "STATUS=%s", status);
    service->next_report_ns = clock_now() + service->config->flush_ns + SCAN_NS;
}

static void scan(Service *service)
{
    finder_scan(service->finder);
    for (guint i = 0; i < service->config->rules->len; i++) {
        const Rule *rule = &g_array_index(service->config->rules, Rule, i);
        Finding finding = finder_finding(service->finder, i);
        const char *state = finding.problem ?: finding.matches ? "found" : "not running; waiting";
        if (g_strcmp0(state, service->told_of[i]) == 0)
            continue;
        log_line("%s %s: %s", rule_kind_names[rule->kind], rule->pattern, state);
        g_free(service->told_of[i]);
        service->told_of[i] = g_strdup(state);
        service->next_report_ns = 0;
    }
    service->next_scan_ns = clock_now() + MIN(SCAN_NS, service->config->flush_ns);
}

static void forget_targets(Service *service)
{
    g_clear_pointer(&service->finder, finder_free);
    for (int i = 0; i < MAX_ACCOUNTS; i++)
        g_clear_pointer(&service->told_of[i], g_free);
}

static void find_targets(Service *service)
{
    service->finder = finder_new(service->config->rules, service->roster);
    if (!has_targets(service))
        log_line("no target is named, so nothing is profiled; add a unit, cgroup or executable to "
                 "%s and reload, or use --pid",
                 service->options->config ?: DEFAULT_CONFIG);
    scan(service);
}

static void store_harvests(Service *service)
{
    for (Harvest *harvest; (harvest = shifts_take(service->shifts)); harvest_free(harvest)) {
        ledger_add(&service->ledger, harvest, service->config->overhead, own_cpu_ns());
        shifts_set_appetite(service->shifts, service->ledger.appetite);
        publisher_add(service->publisher, service->config, harvest);
        archive_add(service->archive, service->config, harvest);
        service->next_report_ns = 0;
    }
    if (archive_work(service->archive, service->config))
        shifts_forget_locations(service->shifts);
}

/* Exchanges the service's configuration for `*other`, and samples by that. */
static void swap_config(Service *service, Config **other)
{
    shifts_stop(service->shifts);
    store_harvests(service);
    shifts_pardon_files(service->shifts);
    forget_targets(service);
    Config *old = service->config;
    service->config = *other;
    *other = old;
    find_targets(service);
    shifts_work(service->shifts, service->config);
}

static void reload(Service *service)
{
    sd_notify(false, "RELOADING=1");
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = service_configure(service->options, &error);
    if (config && strcmp(config->database, service->config->database) != 0)
        fail(&error, "another database needs a restart");
    const ShiftState *shift = shifts_state(service->shifts);
    bool was_sampling = shift->source != NULL;
    if (!error)
        swap_config(service, &config);
    /* Only opening a source shows that the machine has it, and its event. */
    if (!error && was_sampling && !shift->source && has_targets(service)) {
        fail(&error, "with the new one, %s", shift->problem);
        swap_config(service, &config);
    }
    if (error && strchr(error->message, '\n'))
        service_log_error(error);
    set_problem(service, PROBLEM_RELOAD, "the old configuration stays", error);
    if (!error)
        log_line("reloaded the configuration");
    report(service);
    sd_notify(false, "READY=1");
}

static int take_over_signals(void)
{
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGHUP);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGTERM);
    signal(SIGCHLD, SIG_DFL);
    return signals_watch(&watched);
}

static bool start(Service *service, GError **error)
{
    pid_t pid = service->options->pid;
    umask(S_IWGRP | S_IRWXO);
    fd_raise_limit();
    service->signal_fd = take_over_signals();
    if (pid && (service->process_fd = pidfd_open(pid, 0)) < 0)
        return fail(error, "there is no process %d; 'pgrep NAME' finds a process's id", pid);
    if (strcmp(service->config->database, DAEMON_DATABASE) == 0 &&
        mkdir(DAEMON_FOLDER, 0750) != 0 && errno != EEXIST)
        return fail(error,
                    "cannot create " DAEMON_FOLDER
                    ": %s; start the unit pathprofd, or choose another database with --db",
                    g_strerror(errno));
    service->health_fd = health_file_claim(service->config->database, error);
    if (service->health_fd < 0 ||
        !(service->archive = archive_open(service->config->database, error)) ||
        !health_file_narrow(service->config->database, error))
        return false;
    service->roster = target_set_new();
    service->shifts = shifts_new(pid, service->roster);
    service->publisher = publisher_new();
    find_targets(service);
    if (!shifts_start(service->shifts, service->config, error))
        return false;
    service->ledger = ledger_start(own_cpu_ns());
    report(service);
    sd_notify(false, "READY=1");
    return true;
}

static void work(Service *service)
{
    if (clock_now() >= service->next_scan_ns)
        scan(service);
    store_harvests(service);
    shifts_work(service->shifts, service->config);
    publisher_work(service->publisher, service->config,
                   archive_state(service->archive)->waiting == 0);
    if (clock_now() >= service->next_report_ns)
        report(service);
    const ShiftState *shift = shifts_state(service->shifts);
    if (!shift->source ||
        clock_now() - shift->heard_ns < service->config->flush_ns + MAX_SILENCE_NS)
        sd_notify(false, "WATCHDOG=1");
}

static void serve(Service *service)
{
    for (;;) {
        struct pollfd waits[] = {
            {service->signal_fd, POLLIN, 0},
            {service->process_fd, POLLIN, 0},
            {shifts_fd(service->shifts), POLLIN, 0},
            {publisher_fd(service->publisher), POLLIN, 0},
        };
        int64_t left_ns = service->next_scan_ns - clock_now();
        struct timespec timeout = clock_timespec(MAX(left_ns, 0));
        ppoll(waits, G_N_ELEMENTS(waits), &timeout, NULL);
        int number = waits[0].revents ? signals_read(service->signal_fd) : 0;
        if (number == SIGHUP)
            reload(service);
        else if (number)
            return;
        if (waits[1].revents) {
            log_line("process %d has ended", service->options->pid);
            return;
        }
        work(service);
    }
}

static bool stop(Service *service)
{
    sd_notify(false, "STOPPING=1");
    shifts_stop(service->shifts);
    const ArchiveState *archive = archive_state(service->archive);
    /* Another writer, such as `pathprof prune`, may be about to finish. */
    int64_t end_ns = clock_now() + STOP_PATIENCE_NS;
    store_harvests(service);
    while (archive->waiting > 0 && (!archive->problem || clock_now() < end_ns)) {
        if (archive->problem)
            g_usleep(STOP_RETRY_US);
        store_harvests(service);
    }
    report(service);
    if (archive->waiting > 0)
        log_line("%" G_GUINT64_FORMAT
                 " flushes could not be stored; what was stored before is kept",
                 archive->waiting);
    return archive->waiting == 0;
}

bool service_run(const ServiceOptions *options, Config *config)
{
    Service service = {options, config, .signal_fd = -1, .health_fd = -1, .process_fd = -1};
    g_autoptr(GError) error = NULL;
    bool is_well = start(&service, &error);
    if (is_well) {
        serve(&service);
        is_well = stop(&service);
    } else {
        service_log_error(error);
    }
    publisher_free(service.publisher);
    shifts_free(service.shifts);
    forget_targets(&service);
    target_set_free(service.roster);
    archive_close(service.archive);
    config_free(service.config);
    for (int i = 0; i < PROBLEM_KINDS; i++)
        g_free(service.problems[i]);
    fd_clear(&service.health_fd);
    fd_clear(&service.process_fd);
    fd_clear(&service.signal_fd);
    return is_well;
}
