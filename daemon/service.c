#include "daemon/service.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "daemon/discovery.h"
#include "daemon/export_queue.h"
#include "daemon/metrics.h"
#include "daemon/storage.h"
#include "db/health_file.h"
#include "recorder/record.h"

#define SCAN_NS NS_PER_SECOND
#define QUIET_SCAN_NS (5 * NS_PER_SECOND)
#define STOP_TIMEOUT_NS (5 * NS_PER_SECOND)
#define STOP_RETRY_US 100000

typedef struct {
    const DaemonOptions *options;
    Config *config; /* the parts below keep pointers to this, to the health and to the targets */
    Health health;
    TargetSet *targets;
    Discovery *discovery;
    Rotation *rotation;
    Storage *storage;
    ExportQueue *exports;
    int signal_fd, health_fd, process_fd;
    bool is_well; /* as of the last report */
    int64_t scanned_ns, next_report_ns;
} Service;

static void set_problem(Service *service, ProblemKind kind, const char *context,
                        const GError *error)
{
    if (health_set_problem(&service->health, kind, context, error))
        log_line("%s", service->health.problems[kind]);
}

/* `rm DATABASE*` removes the health file too, and with it the lock against a second daemon. */
static void restore_health_file(Service *service)
{
    struct stat status;
    if (fstat(service->health_fd, &status) != 0 || status.st_nlink > 0)
        return;
    g_autoptr(GError) error = NULL;
    int fd = health_file_claim(service->config->database, &error);
    set_problem(service, PROBLEM_LOCK_FILE, "the lock file was removed", error);
    if (fd < 0)
        return;
    fd_clear(&service->health_fd);
    service->health_fd = fd;
}

static void report(Service *service)
{
    const Config *config = service->config;
    restore_health_file(service);
    g_autoptr(json_object) health = health_to_json(&service->health, config);
    health_file_write(service->health_fd, health);
    g_autoptr(GError) error = NULL;
    if (config->metrics_file)
        metrics_write(health, config->metrics_file, &error);
    set_problem(service, PROBLEM_METRICS, "there are no metrics", error);
    json_object *problem = json_object_array_get_idx(json_object_object_get(health, "problems"), 0);
    g_autofree char *status = text_printable(problem ? json_object_get_string(problem)
                                             : config_has_targets(config) ? "Sampling"
                                                                          : "No target is named");
    service->is_well = !problem;
    sd_notifyf(false, "STATUS=%s", status);
    service->next_report_ns = clock_now() + config->flush_ns + SCAN_NS;
}

static void scan(Service *service)
{
    if (discovery_scan(service->discovery))
        service->next_report_ns = 0;
    service->scanned_ns = clock_now();
}

/* Waking is a good part of our cost. What has failed is tried again at each scan. */
static int64_t next_scan_ns(const Service *service)
{
    bool is_quiet = service->is_well && discovery_fd(service->discovery) >= 0;
    return service->scanned_ns + MIN(is_quiet ? QUIET_SCAN_NS : SCAN_NS, service->config->flush_ns);
}

static void restart_discovery(Service *service)
{
    discovery_free(service->discovery);
    service->discovery = discovery_new(service->config, service->targets, &service->health);
    if (!config_has_targets(service->config))
        log_line("no target is named, so nothing is profiled; add a unit, cgroup or executable to "
                 "%s and reload, or use --pid",
                 service->options->config ?: DEFAULT_CONFIG);
    scan(service);
}

static int64_t sampling_cpu_ns(const Health *health)
{
    return accounting_own_cpu_ns(health->export_pid) - health->export_cpu_ns;
}

static void store_flushes(Service *service)
{
    for (Flush *flush; (flush = rotation_take(service->rotation)); flush_free(flush)) {
        accounting_add(&service->health.accounting, flush->batch->counters,
                       flush->segment.end_ns - flush->segment.start_ns, service->config->overhead,
                       sampling_cpu_ns(&service->health));
        export_queue_add(service->exports, flush);
        storage_add(service->storage, g_steal_pointer(&flush->batch), flush->segment);
        service->next_report_ns = 0;
    }
    if (storage_work(service->storage))
        rotation_resend_locations(service->rotation);
}

/* Exchanges the service's configuration for the other, and samples by that. */
static void swap_config(Service *service, Config *other)
{
    rotation_stop(service->rotation);
    store_flushes(service);
    rotation_forget_failures(service->rotation);
    Config old = *service->config;
    *service->config = *other;
    *other = old;
    restart_discovery(service);
    rotation_work(service->rotation);
}

static void reload(Service *service)
{
    sd_notify(false, "RELOADING=1");
    const Health *health = &service->health;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) more = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Config) config = config_load(service->options, more, &error);
    bool was_sampling = health->source != NULL;
    if (config && strcmp(config->database, service->config->database) != 0)
        fail(&error, "another database needs a restart");
    else if (config)
        swap_config(service, config);
    /* Only opening a source shows that the machine has it, and its event. */
    if (config && !error && was_sampling && !health->source &&
        config_has_targets(service->config)) {
        fail(&error, "with the new one, %s", health->problems[PROBLEM_SAMPLING]);
        swap_config(service, config);
    }
    health_set_problem(&service->health, PROBLEM_RELOAD, "the old configuration stays", error);
    log_line("%s", health->problems[PROBLEM_RELOAD] ?: "reloaded the configuration");
    for (guint i = 0; i < more->len; i++)
        log_line("%s", (const char *)more->pdata[i]);
    report(service);
    sd_notify(false, "READY=1");
}

static int take_over_signals(void)
{
    sigset_t watched = signals_only(SIGHUP);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGTERM);
    signal(SIGCHLD, SIG_DFL);
    return signals_watch(&watched);
}

static bool start(Service *service, GError **error)
{
    const Config *config = service->config;
    Health *health = &service->health;
    umask(S_IWGRP | S_IRWXO);
    heap_keep_one_batch();
    fd_guard_streams();
    fd_raise_limit();
    service->signal_fd = take_over_signals();
    if (config->pid && (service->process_fd = record_open_process(config->pid, error)) < 0)
        return false;
    if (strcmp(config->database, DAEMON_DATABASE) == 0 && mkdir(DAEMON_FOLDER, 0750) != 0 &&
        errno != EEXIST)
        return fail(error,
                    "cannot create " DAEMON_FOLDER
                    ": %s; start the unit pathprofd, or choose another database with --db",
                    g_strerror(errno));
    service->health_fd = health_file_claim(config->database, error);
    if (service->health_fd < 0 || !(service->storage = storage_open(config, health, error)) ||
        !health_file_narrow(config->database, error))
        return false;
    service->targets = target_set_new();
    service->rotation = rotation_new(config, service->targets, health);
    service->exports = export_queue_new(config, service->targets, health);
    restart_discovery(service);
    health->accounting.rate_scale = 1;
    if (!rotation_start(service->rotation, error))
        return false;
    /* What it cost to start is not held against the first samples. */
    health->accounting.sampling_ns = sampling_cpu_ns(health);
    health->started_ns = clock_read(CLOCK_REALTIME);
    report(service);
    sd_notify(false, "READY=1");
    return true;
}

static void work(Service *service, bool have_cgroups_changed)
{
    if (have_cgroups_changed || clock_now() >= next_scan_ns(service))
        scan(service);
    store_flushes(service);
    rotation_work(service->rotation);
    export_queue_work(service->exports);
    if (clock_now() >= service->next_report_ns)
        report(service);
    if (!rotation_is_stuck(service->rotation))
        sd_notify(false, "WATCHDOG=1");
}

static void serve(Service *service)
{
    for (;;) {
        struct pollfd waits[] = {
            {service->signal_fd, POLLIN, 0},
            {service->process_fd, POLLIN, 0},
            {rotation_fd(service->rotation), POLLIN, 0},
            {export_queue_fd(service->exports), POLLIN, 0},
            {discovery_fd(service->discovery), POLLIN, 0},
            {rotation_failure_fd(service->rotation), POLLIN, 0},
        };
        int64_t left_ns = next_scan_ns(service) - clock_now();
        struct timespec timeout = clock_timespec(MAX(left_ns, 0));
        ppoll(waits, G_N_ELEMENTS(waits), &timeout, NULL);
        int number = waits[0].revents ? signals_read(service->signal_fd) : 0;
        if (number == SIGHUP)
            reload(service);
        else if (number)
            return;
        if (waits[1].revents) {
            log_line("process %d has ended", service->config->pid);
            return;
        }
        work(service, waits[4].revents);
    }
}

static bool stop(Service *service)
{
    sd_notify(false, "STOPPING=1");
    rotation_stop(service->rotation);
    const Health *health = &service->health;
    /* Another writer, such as `pathprof prune`, may be about to finish. */
    int64_t end_ns = clock_now() + STOP_TIMEOUT_NS;
    store_flushes(service);
    while (health->waiting_flushes > 0 &&
           (!health->problems[PROBLEM_STORAGE] || clock_now() < end_ns)) {
        if (health->problems[PROBLEM_STORAGE])
            g_usleep(STOP_RETRY_US);
        store_flushes(service);
    }
    report(service);
    if (health->waiting_flushes > 0)
        log_line("%" G_GUINT64_FORMAT
                 " flushes could not be stored; what was stored before is kept",
                 health->waiting_flushes);
    return health->waiting_flushes == 0;
}

bool service_run(const DaemonOptions *options, Config *config)
{
    Service service = {options, config, .signal_fd = -1, .health_fd = -1, .process_fd = -1};
    g_autoptr(GError) error = NULL;
    bool is_well = start(&service, &error);
    if (is_well) {
        serve(&service);
        is_well = stop(&service);
    } else {
        log_line("%s", error->message);
    }
    export_queue_free(service.exports);
    rotation_free(service.rotation);
    discovery_free(service.discovery);
    target_set_free(service.targets);
    storage_close(service.storage);
    for (int i = 0; i < PROBLEM_KINDS; i++)
        g_free(service.health.problems[i]);
    fd_clear(&service.health_fd);
    fd_clear(&service.process_fd);
    fd_clear(&service.signal_fd);
    return is_well;
}
