#include "collector/stop/signal_risk.h"

#include <signal.h>

#include "base/clock.h"
#include "collector/stop/sleep_history.h"

enum {
    SURVEY_SPACING = 30, /* surveys of a process are this many times their CPU time apart */
    MEMORY_NS = 1000 * NS_PER_MS,
};

/* glibc lets no thread block these, and sends them only to single threads. */
#define THREAD_LIBRARY_SIGNALS (signal_bit(__SIGRTMIN) | signal_bit(__SIGRTMIN + 1))

/* Most runtimes handle these. They go to the thread at fault, or come once, to end the program. */
#define FINAL_SIGNALS                                                                              \
    (signal_bit(SIGHUP) | signal_bit(SIGINT) | signal_bit(SIGQUIT) | signal_bit(SIGTERM) |         \
     signal_bit(SIGXCPU) | signal_bit(SIGXFSZ) | signal_bit(SIGPIPE) | signal_bit(SIGABRT) |       \
     signal_bit(SIGILL) | signal_bit(SIGTRAP) | signal_bit(SIGBUS) | signal_bit(SIGFPE) |          \
     signal_bit(SIGSEGV) | signal_bit(SIGSYS))

typedef struct {
    int64_t survey_at;
    uint64_t waking_signals; /* those that would disturb another thread */
    int64_t forget_at;       /* when to forget them, unless a survey finds any again */
} Process;

struct SignalRisk {
    GHashTable *processes; /* by id */
    int64_t sweep_at;
};

SignalRisk *signal_risk_new(void)
{
    SignalRisk *risk = g_new0(SignalRisk, 1);
    risk->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return risk;
}

void signal_risk_free(SignalRisk *risk)
{
    g_hash_table_unref(risk->processes);
    g_free(risk);
}

static gboolean is_forgotten(G_GNUC_UNUSED void *pid, void *value, void *now)
{
    const Process *process = value;
    return MAX(process->survey_at, process->forget_at) < *(int64_t *)now;
}

static Process *process_of(SignalRisk *risk, pid_t pid)
{
    int64_t now = clock_now();
    if (now >= risk->sweep_at) {
        g_hash_table_foreach_remove(risk->processes, is_forgotten, &now);
        risk->sweep_at = now + MEMORY_NS;
    }
    Process *process = g_hash_table_lookup(risk->processes, GINT_TO_POINTER(pid));
    if (!process)
        g_hash_table_insert(risk->processes, GINT_TO_POINTER(pid), process = g_new0(Process, 1));
    return process;
}

static void survey(Process *process, TaskId task, uint64_t handled)
{
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t waking = 0;
    g_autoptr(GArray) threads = process_list_threads(task.pid);
    for (guint i = 0; i < threads->len; i++) {
        TaskId other = {task.pid, g_array_index(threads, pid_t, i)};
        bool is_unsafe = other.tid != task.tid && sleep_classify(other, 'S') >= SLEEP_UNSAFE_WAIT;
        uint64_t diverted = other.tid == other.pid ? 0 : handled & ~waking;
        TaskStatus status;
        /* Most threads are passed over before their status is read, which costs more. */
        if ((is_unsafe || diverted) && task_read_status(other, &status)) {
            diverted |= is_unsafe && status.state == 'S' ? status.ignored : 0;
            waking |= diverted & ~status.blocked & ~THREAD_LIBRARY_SIGNALS;
        }
    }
    int64_t now = clock_now();
    if (now >= process->forget_at)
        process->waking_signals = 0;
    if (waking)
        process->forget_at = now + MEMORY_NS;
    process->waking_signals |= waking;
    process->survey_at = now + (clock_read(CLOCK_THREAD_CPUTIME_ID) - start) * SURVEY_SPACING;
}

/* A child's signal is addressed to the thread that started it, and any other to the first. */
static uint64_t signals_addressed_to(TaskId task)
{
    if (task.tid == task.pid)
        return UINT64_MAX;
    g_autoptr(GArray) children = task_list_children(task);
    return children->len > 0 ? signal_bit(SIGCHLD) : 0;
}

bool signal_risk_exists(SignalRisk *risk, TaskId task, const TaskStatus *status)
{
    Process *process = process_of(risk, task.pid);
    if (clock_now() >= process->survey_at)
        survey(process, task, status->caught & ~FINAL_SIGNALS & ~THREAD_LIBRARY_SIGNALS);
    /* One that it blocks goes to another thread anyway. */
    uint64_t waking = process->waking_signals & ~(status->caught & status->blocked);
    return waking && waking & signals_addressed_to(task);
}
