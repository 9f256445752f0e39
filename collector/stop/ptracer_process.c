/*
 * The tracer. It stops a thread, gives the recorder its registers, and lets it go after HOLD_NS at
 * the latest. It blocks every signal that it can. Two timers answer the rest while it is attached:
 *
 * - One sends it SIGCONT at every beat, which undoes a SIGSTOP, and ends any wait of its own.
 * - One sends it SIGKILL unless a beat puts that off. So if its cgroup is frozen, it dies, and the
 *   kernel lets the thread go.
 */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/signals.h"
#include "base/worker.h"
#include "collector/stop/ptracer_protocol.h"
#include "collector/stop/repair.h"
#include "collector/stop/x86_call.h"
#include "collector/time_slice.h"

enum {
    BEAT_NS = 2 * NS_PER_MS,
    HOLD_NS = 4 * NS_PER_MS,
    FROZEN_NS = 50 * NS_PER_MS,
    /* A thread on another CPU stops sooner than we could sleep and wake. */
    SPIN_NS = 150 * NS_PER_US,
};

static timer_t beat_timer, kill_timer;
static volatile sig_atomic_t dies_if_frozen;
/* Then it shares the command's cgroup, and must live to pass on the exit status. */
static bool is_parent;

static void set_timer(timer_t timer, int64_t first_ns, int64_t period_ns)
{
    timer_settime(timer, 0,
                  &(struct itimerspec){clock_timespec(period_ns), clock_timespec(first_ns)}, NULL);
}

static void beat(G_GNUC_UNUSED int number)
{
    if (dies_if_frozen)
        set_timer(kill_timer, FROZEN_NS, 0);
}

static void die_if_frozen(bool is_wanted)
{
    dies_if_frozen = is_wanted && !is_parent;
    set_timer(kill_timer, dies_if_frozen ? FROZEN_NS : 0, 0);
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

static bool hold_for_recorder(const Tracee *tracee)
{
    ThreadState state = {.registers = tracee->registers};
    state.has_vectors = tracee_read_vectors(tracee, &state.vectors);
    int64_t deadline = clock_now() + HOLD_NS;
    if (send(WORKER_SOCKET_FD, &state, sizeof state, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return false;
    PtracerRequest release;
    ssize_t size;
    do
        size = recv(WORKER_SOCKET_FD, &release, sizeof release, 0);
    while (size < 0 && errno == EINTR && clock_now() < deadline);
    return size > 0;
}

static StopKind use_stop(Tracee *tracee, const StopRequest *request)
{
    bool in_own_code = !call_was_in_kernel(tracee) &&
                       (tracee->state == TRACEE_INTERRUPTED || tracee->state == TRACEE_SIGNALLED);
    if (in_own_code)
        return hold_for_recorder(tracee) ? STOP_COMPLETE : STOP_EXPIRED;
    Repair repair = repair_tracee(tracee, request->seccomp_filters);
    if (repair == REPAIR_UNFINISHED) {
        die_if_frozen(false);
        repair_finish_transfer(tracee);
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

/* Returns NULL when the recorder has gone, and else to let go of a thread that has died. */
static void *serve(void *again)
{
    sigset_t beats;
    sigemptyset(&beats);
    sigaddset(&beats, SIGCONT);
    pthread_sigmask(SIG_UNBLOCK, &beats, NULL);
    for (Tracee tracee = {.state = TRACEE_RELEASED}; tracee.state == TRACEE_RELEASED;) {
        PtracerRequest request;
        if (TEMP_FAILURE_RETRY(recv(WORKER_SOCKET_FD, &request, sizeof request, 0)) <= 0)
            return NULL;
        if (request.is_release)
            continue;
        int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
        set_timer(beat_timer, BEAT_NS, BEAT_NS);
        die_if_frozen(true);
        StopResult result = visit(&request.stop, &tracee);
        die_if_frozen(false);
        set_timer(beat_timer, 0, 0);
        result.tracer_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
        send(WORKER_SOCKET_FD, &result, sizeof result, MSG_NOSIGNAL);
    }
    return again;
}

static bool make_timer(int number, timer_t *timer)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    return timer_create(CLOCK_MONOTONIC, &event, timer) == 0;
}

void ptracer_main(void)
{
    worker_check_socket(PTRACER_ARGUMENT);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, PTRACER_NAME);
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = beat}, NULL);
    is_parent = waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
    time_slice_set(PTRACER_SLICE_NS);
    if (make_timer(SIGCONT, &beat_timer) && make_timer(SIGKILL, &kill_timer))
        while (g_thread_join(g_thread_new(PTRACER_NAME, serve, &all)))
            continue;
    shutdown(WORKER_SOCKET_FD, SHUT_RDWR);
    int status = 0;
    wait(&status);
    _exit(WIFSIGNALED(status) ? signals_die_by(WTERMSIG(status)) : WEXITSTATUS(status));
}
