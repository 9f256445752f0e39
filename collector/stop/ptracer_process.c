/*
 * The tracer. Each of its threads takes a request, stops a thread, gives the recorder its
 * registers, and lets it go after HOLD_NS at the latest. The tracer blocks every signal that it
 * can. Two kinds of timer answer the rest while it is attached:
 *
 * - One sends the attached thread SIGCONT at every heartbeat, which undoes a SIGSTOP, and ends any
 * wait.
 * - One sends SIGKILL unless a heartbeat puts that off. So if its cgroup is frozen, the tracer
 * dies, and the kernel lets its tracees go. That timer is off while any I/O call is being finished.
 */
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/signals.h"
#include "base/worker/worker.h"
#include "collector/process/time_slice.h"
#include "collector/stop/ptracer.h"
#include "collector/stop/repair.h"
#include "collector/stop/x86/system_call.h"

enum {
    HEARTBEAT_NS = 2 * NS_PER_MS,
    HOLD_NS = 4 * NS_PER_MS,
    FROZEN_NS = 50 * NS_PER_MS,
    /* A thread on another CPU stops sooner than we could sleep and wake. */
    SPIN_NS = 150 * NS_PER_US,
};

static timer_t kill_timer;
static atomic_int open_stops, open_io_repairs;
static sem_t ended_threads;
/* As the command's parent it shares its cgroup, and must live to pass on the exit status. */
static bool is_parent;

static void set_timer(timer_t timer, int64_t first_ns, int64_t period_ns)
{
    timer_settime(timer, 0,
                  &(struct itimerspec){clock_timespec(period_ns), clock_timespec(first_ns)}, NULL);
}

static void heartbeat(G_GNUC_UNUSED int number)
{
    set_timer(kill_timer, open_stops > 0 && open_io_repairs == 0 && !is_parent ? FROZEN_NS : 0, 0);
}

/* The lock keeps one thread from arming the timer after the last has ended its stop. */
static void change_count(atomic_int *count, int change)
{
    static GMutex lock;
    g_mutex_lock(&lock);
    *count += change;
    heartbeat(0);
    g_mutex_unlock(&lock);
}

/* A stop would cut short a core that is being written to a pipe. */
static bool is_unchanged(const StopRequest *request)
{
    TaskStatus status;
    return task_read_status(request->task, &status) && status.state == 'R' &&
           !status.is_dumping_core && status.sleeps == request->sleeps &&
           status.seccomp_filters == request->seccomp_filters;
}

static bool stop_thread(Tracee *tracee, int cpu, StopResult *result)
{
    int64_t start = clock_now();
    tracee_interrupt(tracee);
    bool elsewhere = cpu != sched_getcpu();
    for (int64_t polled_at = start; elsewhere && polled_at - start < SPIN_NS;) {
        if (tracee_poll(tracee)) {
            result->stopped_at = polled_at;
            return true;
        }
        polled_at = clock_now();
    }
    return tracee_wait(tracee);
}

static void hold_for_recorder(const Tracee *tracee, int id)
{
    PtracerReply held = {PTRACER_HELD, id, gettid(), .state.registers = tracee->registers};
    held.state.has_vectors = tracee_read_vectors(tracee, &held.state.vectors);
    sigset_t release = signals_only(PTRACER_RELEASE_SIGNAL);
    /* One may have come too late for the last hold. */
    sigtimedwait(&release, NULL, &(struct timespec){0});
    int64_t deadline = clock_now() + HOLD_NS;
    if (send(WORKER_SOCKET_FD, &held, sizeof held, MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
        while (sigwaitinfo(&release, NULL) < 0 && clock_now() < deadline)
            continue;
}

static StopKind use_stop(Tracee *tracee, const StopRequest *request)
{
    bool in_own_code = !system_call_was_in_kernel(tracee) &&
                       (tracee->state == TRACEE_INTERRUPTED || tracee->state == TRACEE_SIGNALLED);
    if (in_own_code) {
        hold_for_recorder(tracee, request->id);
        return STOP_IN_OWN_CODE;
    }
    Repair repair = repair_tracee(tracee, request->seccomp_filters);
    if (repair == REPAIR_UNFINISHED) {
        change_count(&open_io_repairs, 1);
        repair_finish_io(tracee);
        change_count(&open_io_repairs, -1);
    }
    return repair == REPAIR_NONE ? STOP_IN_KERNEL : STOP_REPAIRED;
}

static StopResult visit(const StopRequest *request, Tracee *tracee)
{
    StopResult result = {.kind = STOP_MISSED};
    if (!is_unchanged(request))
        return result;
    if (!tracee_seize(tracee, request->task))
        return errno == EINTR ? result : (StopResult){.kind = STOP_REFUSED, .refusal = errno};
    if (!stop_thread(tracee, request->cpu, &result))
        return result;
    StopKind kind = use_stop(tracee, request);
    bool is_there = task_read_times(tracee->task, &result.times);
    result.released_at = clock_now();
    tracee_release(tracee);
    if (is_there && tracee->state == TRACEE_RELEASED)
        result.kind = kind;
    return result;
}

static void make_timer(struct sigevent event, timer_t *timer)
{
    if (timer_create(CLOCK_MONOTONIC, &event, timer) != 0)
        _exit(EXIT_FAILURE);
}

static void start_thread(void);

static void *serve(G_GNUC_UNUSED void *unused)
{
    sigset_t heartbeats = signals_only(SIGCONT);
    pthread_sigmask(SIG_UNBLOCK, &heartbeats, NULL);
    timer_t heartbeat_timer;
    make_timer((struct sigevent){.sigev_notify = SIGEV_THREAD_ID,
                                 .sigev_signo = SIGCONT,
                                 ._sigev_un._tid = gettid()},
               &heartbeat_timer);
    Tracee tracee = {.state = TRACEE_RELEASED};
    StopRequest request;
    while (tracee.state == TRACEE_RELEASED &&
           TEMP_FAILURE_RETRY(recv(WORKER_SOCKET_FD, &request, sizeof request, 0)) > 0) {
        int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
        set_timer(heartbeat_timer, HEARTBEAT_NS, HEARTBEAT_NS);
        change_count(&open_stops, 1);
        PtracerReply done = {PTRACER_DONE, request.id, .result = visit(&request, &tracee)};
        set_timer(heartbeat_timer, 0, 0);
        change_count(&open_stops, -1);
        done.result.tracer_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
        send(WORKER_SOCKET_FD, &done, sizeof done, MSG_NOSIGNAL);
    }
    timer_delete(heartbeat_timer);
    /* Only this thread's exit lets go of a tracee that has died, so another takes its place. */
    if (tracee.state == TRACEE_RELEASED)
        sem_post(&ended_threads);
    else
        start_thread();
    return NULL;
}

static void start_thread(void)
{
    g_thread_unref(g_thread_new(PTRACER_NAME, serve, NULL));
}

void ptracer_main(void)
{
    worker_check_socket(PTRACER_ARGUMENT);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, PTRACER_NAME);
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = heartbeat}, NULL);
    is_parent = waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
    time_slice_set(PTRACER_SLICE_NS);
    make_timer((struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
               &kill_timer);
    sem_init(&ended_threads, 0, 0);
    for (int i = 0; i < PTRACER_MAX_STOPS; i++)
        start_thread();
    for (int i = 0; i < PTRACER_MAX_STOPS; i++)
        TEMP_FAILURE_RETRY(sem_wait(&ended_threads));
    shutdown(WORKER_SOCKET_FD, SHUT_RDWR);
    int status = 0;
    wait(&status);
    _exit(WIFSIGNALED(status) ? signals_die_by(WTERMSIG(status)) : WEXITSTATUS(status));
}
