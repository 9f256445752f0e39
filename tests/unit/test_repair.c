/* Stops real processes at the worst moments, and checks that they cannot tell. */
#include "tests/support/toolchain.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "collector/stop/partial_io.h"
#include "collector/stop/repair.h"

enum {
    LONG_WRITE = 1 << 20,
    POLL_MS = 400,
    NOBODY = 65534,
    /* How a child's call ended, as its exit status. */
    COMPLETE = 10,
    CUT_SHORT,
    INTERRUPTED,
    WRONG,
};

/* One stop, made by a thread of its own, as in the tracer. */
typedef struct {
    pid_t pid;
    bool no_repair;
    int signal_when_seized, signal_when_held, hold_ms;
    atomic_bool waiting;
    TraceeState stopped_as;
} Stop;

static int ends[2];
static char bytes[LONG_WRITE];

static int own_filters(void)
{
    TaskStatus status = {0};
    task_read_status((TaskId){getpid(), gettid()}, &status);
    return status.seccomp_filters;
}

static void *make_stop(void *context)
{
    Stop *stop = context;
    Tracee tracee;
    stop->stopped_as = TRACEE_LOST;
    if (!tracee_seize(&tracee, (TaskId){stop->pid, stop->pid}))
        return NULL;
    if (stop->signal_when_seized)
        kill(stop->pid, stop->signal_when_seized);
    else
        tracee_interrupt(&tracee);
    if (!tracee_wait(&tracee))
        return NULL;
    stop->stopped_as = tracee.state;
    if (stop->signal_when_held)
        kill(stop->pid, stop->signal_when_held);
    g_usleep(stop->hold_ms * 1000UL);
    if (!stop->no_repair && repair_tracee(&tracee, own_filters()) == REPAIR_UNFINISHED) {
        stop->waiting = true;
        repair_finish_io(&tracee);
    }
    tracee_release(&tracee);
    return NULL;
}

static void stop_once(Stop *stop)
{
    g_thread_join(g_thread_new("tracer", make_stop, stop));
}

static char state_of(pid_t pid)
{
    TaskStat stat = {0};
    task_read_stat((TaskId){pid, pid}, &stat);
    return stat.state;
}

static void await_state(pid_t pid, char state)
{
    while (state_of(pid) != state)
        g_usleep(200);
}

/* As a shell gives it. */
static int status_of(pid_t pid)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int hammer(const char *scenario, bool repair, const char *milliseconds)
{
    Stop stop = {.no_repair = !repair};
    const char *command[] = {"./blocking_calls", scenario, milliseconds, NULL};
    assert_true(g_spawn_async(NULL, (char **)command, NULL,
                              G_SPAWN_DO_NOT_REAP_CHILD | (repair ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL),
                              NULL, NULL, &stop.pid, NULL));
    while (state_of(stop.pid) != 'Z') {
        stop_once(&stop);
        g_usleep(g_random_int_range(1, 300));
    }
    return status_of(stop.pid);
}

static void calls_survive_stops_only_with_the_repair(G_GNUC_UNUSED void **state)
{
    static const char *const scenarios[] = {
        "epoll_wait",      "sigtimedwait", "semtimedop", "timed_recv", "pipe_write", "pipe_writev",
        "terminal_write",  "send",         "sendmsg",    "sendfile",   "sendmmsg",   "recv_all",
        "tcp_recvmsg_all", "recvmmsg",     "read_zero",  "getrandom",  "peek_all",   "small_stack",
        "pread_zero",
    };
    shell("gcc -O2 -pthread -D_GNU_SOURCE $PROGRAMS/blocking_calls.c -o blocking_calls");
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++) {
        if (hammer(scenarios[i], false, "20000") != 1)
            fail_msg("%s is not disturbed, so it tests nothing", scenarios[i]);
        if (hammer(scenarios[i], true, "120") != 0)
            fail_msg("%s is disturbed", scenarios[i]);
    }
    assert_int_equal(hammer("recvmsg_descriptor", true, "300"), 0);
    assert_int_equal(hammer("datagram", true, "120"), 0);
}

static void do_nothing(G_GNUC_UNUSED int number)
{
}

/* The child catches SIGUSR1 and asks for restarts, which neither of its calls should get. */
static pid_t start_blocked(int (*call)(void))
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(ends[0]);
        signal(SIGUSR1, do_nothing);
        signal(SIGPIPE, SIG_DFL);
        _exit(call());
    }
    close(ends[1]);
    await_state(pid, 'S');
    return pid;
}

static int wait_for_reader_to_close(void)
{
    int epoll = epoll_create1(0);
    struct epoll_event event = {0};
    epoll_ctl(epoll, EPOLL_CTL_ADD, ends[1], &event);
    if (epoll_wait(epoll, &event, 1, -1) == 1)
        return COMPLETE;
    return errno == EINTR ? INTERRUPTED : WRONG;
}

static int write_much(void)
{
    ssize_t written = write(ends[1], bytes, LONG_WRITE);
    if (written == LONG_WRITE)
        return COMPLETE;
    return written == fcntl(ends[1], F_GETPIPE_SZ) ? CUT_SHORT : WRONG;
}

static int send_much(void)
{
    ssize_t written = write(ends[1], bytes, LONG_WRITE);
    return written > 0 && written < LONG_WRITE ? CUT_SHORT : WRONG;
}

static size_t drain(void)
{
    size_t total = 0;
    for (ssize_t length; (length = read(ends[0], bytes, LONG_WRITE)) > 0;)
        total += length;
    close(ends[0]);
    return total;
}

static int stop_wait(int (*call)(void), Stop stop)
{
    assert_int_equal(pipe(ends), 0);
    stop.pid = start_blocked(call);
    stop_once(&stop);
    while (!strchr("SZ", state_of(stop.pid)))
        g_usleep(200);
    close(ends[0]);
    return status_of(stop.pid);
}

static int stop_epoll_wait(Stop stop)
{
    return stop_wait(wait_for_reader_to_close, stop);
}

static void a_real_signal_still_interrupts_a_wait(G_GNUC_UNUSED void **state)
{
    assert_int_equal(stop_epoll_wait((Stop){0}), COMPLETE);
    assert_int_equal(stop_epoll_wait((Stop){.signal_when_seized = SIGUSR1}), INTERRUPTED);
    assert_int_equal(stop_epoll_wait((Stop){.signal_when_held = SIGUSR1}), INTERRUPTED);
}

static void an_ignored_signal_interrupts_no_wait(G_GNUC_UNUSED void **state)
{
    assert_int_equal(stop_epoll_wait((Stop){.signal_when_seized = SIGCHLD}), COMPLETE);
    assert_int_equal(stop_epoll_wait((Stop){.signal_when_held = SIGWINCH}), COMPLETE);
}

static void death_while_traced_keeps_its_status(G_GNUC_UNUSED void **state)
{
    assert_int_equal(stop_epoll_wait((Stop){.signal_when_seized = SIGTERM}), 128 + SIGTERM);
    assert_int_equal(stop_epoll_wait((Stop){.signal_when_seized = SIGKILL}), 128 + SIGKILL);
    assert_int_equal(stop_epoll_wait((Stop){.signal_when_held = SIGKILL}), 128 + SIGKILL);
}

static void a_stopped_job_stays_stopped(G_GNUC_UNUSED void **state)
{
    assert_int_equal(pipe(ends), 0);
    Stop stop = {.pid = start_blocked(wait_for_reader_to_close), .signal_when_seized = SIGSTOP};
    stop_once(&stop);
    await_state(stop.pid, 'T');
    stop.signal_when_seized = 0;
    stop_once(&stop);
    assert_int_equal(stop.stopped_as, TRACEE_GROUP_STOP);
    await_state(stop.pid, 'T');
    kill(stop.pid, SIGCONT);
    assert_int_equal(status_of(stop.pid), INTERRUPTED); /* as signal(7) says */
    close(ends[0]);
}

/* Returns once the child is blocked in the rest of its call. */
static GThread *interrupt_call(Stop *stop, int (*call)(void))
{
    stop->pid = start_blocked(call);
    GThread *tracer = g_thread_new("tracer", make_stop, stop);
    while (!stop->waiting)
        g_usleep(200);
    await_state(stop->pid, 'S');
    return tracer;
}

static void a_real_signal_still_cuts_a_write_short(G_GNUC_UNUSED void **state)
{
    assert_int_equal(pipe(ends), 0);
    Stop stop = {0};
    GThread *tracer = interrupt_call(&stop, write_much);
    kill(stop.pid, SIGUSR1);
    g_thread_join(tracer);
    assert_int_equal(status_of(stop.pid), CUT_SHORT);
    drain();
}

static void an_ignored_signal_cuts_no_write_short(G_GNUC_UNUSED void **state)
{
    assert_int_equal(pipe(ends), 0);
    Stop stop = {0};
    GThread *tracer = interrupt_call(&stop, write_much);
    kill(stop.pid, SIGCHLD);
    kill(stop.pid, SIGCONT);
    assert_int_equal(drain(), LONG_WRITE);
    g_thread_join(tracer);
    assert_int_equal(status_of(stop.pid), COMPLETE);
}

static void a_closed_reader_has_its_usual_effect(G_GNUC_UNUSED void **state)
{
    for (int is_socket = 0; is_socket <= 1; is_socket++) {
        assert_int_equal(is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends), 0);
        Stop stop = {0};
        GThread *tracer = interrupt_call(&stop, send_much);
        shutdown(ends[0], SHUT_RD);
        close(ends[0]);
        g_thread_join(tracer);
        assert_int_equal(status_of(stop.pid), is_socket ? CUT_SHORT : 128 + SIGPIPE);
    }
}

static int sleep_in_a_sandbox(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(restart_syscall), 0);
    return seccomp_load(filter) == 0 && poll(&(struct pollfd){ends[1], 0, 0}, 1, 60000) == 1
               ? COMPLETE
               : WRONG;
}

static void a_timed_wait_goes_on_without_restart_syscall(G_GNUC_UNUSED void **state)
{
    assert_int_equal(stop_wait(sleep_in_a_sandbox, (Stop){.no_repair = true}), 128 + SIGSYS);
    assert_int_equal(stop_wait(sleep_in_a_sandbox, (Stop){0}), COMPLETE);
}

static int poll_briefly(void)
{
    return poll(&(struct pollfd){ends[1], 0, 0}, 1, POLL_MS) == 0 ? COMPLETE : WRONG;
}

/* Its time runs out while it waits for a CPU, for which the hold stands here. */
static void a_poll_that_has_timed_out_does_not_wait_again(G_GNUC_UNUSED void **state)
{
    assert_int_equal(pipe(ends), 0);
    Stop stop = {.pid = start_blocked(poll_briefly), .hold_ms = POLL_MS};
    stop_once(&stop);
    while (!strchr("SZ", state_of(stop.pid)))
        g_usleep(200);
    close(ends[0]);
    assert_int_equal(status_of(stop.pid), COMPLETE);
}

static PartialIo cut_of_short_read(const char *device)
{
    AUTO_FD int fd = open(device, O_PATH | O_CLOEXEC);
    return partial_io_classify((TaskId){getpid(), gettid()},
                               &(SystemCall){SYS_read, {fd, (uintptr_t)bytes, LONG_WRITE}}, 1);
}

/* Each read gives one record, so going on would join two, or wait for the next. */
static void a_read_of_the_kernels_log_is_complete(G_GNUC_UNUSED void **state)
{
    assert_int_equal(cut_of_short_read("/dev/urandom"), PARTIAL_IO_CONTINUE);
    assert_int_equal(cut_of_short_read("/dev/kmsg"), PARTIAL_IO_NATURAL);
}

/* As an ordinary user, traces a child across its exec of a program that exits with 0 if root. */
static int trace_exec(const char *program, bool repair)
{
    pid_t tracer = fork();
    if (tracer != 0)
        return status_of(tracer);
    if (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY) || prctl(PR_SET_DUMPABLE, 1) ||
        pipe(ends))
        _exit(WRONG);
    pid_t pid = fork();
    if (pid == 0) {
        if (read(ends[0], bytes, 1) == 1)
            execle(program, program, "argument", NULL, (char *[]){"MILLISECONDS=0", NULL});
        _exit(WRONG);
    }
    Tracee tracee;
    if (!tracee_seize(&tracee, (TaskId){pid, pid}) || write(ends[1], "", 1) != 1 ||
        !tracee_wait(&tracee))
        _exit(WRONG);
    if (repair)
        repair_tracee(&tracee, own_filters());
    tracee_release(&tracee);
    _exit(status_of(pid));
}

static void an_exec_while_traced_keeps_its_rights(G_GNUC_UNUSED void **state)
{
    struct statvfs folder;
    if (geteuid() != 0 || statvfs(".", &folder) != 0 || folder.f_flag & ST_NOSUID) {
        print_message("making a setuid program needs root, and a folder that allows it\n");
        skip();
    }
    shell("gcc $PROGRAMS/needs_root.c -o needs_root; chmod 4755 needs_root; chmod 711 .;"
          "echo '#!./needs_root' > script; chmod 755 script");
    assert_int_equal(trace_exec("./needs_root", false), 1);
    assert_int_equal(trace_exec("./needs_root", true), 0);
    assert_int_equal(trace_exec("./script", true), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_survive_stops_only_with_the_repair),
        cmocka_unit_test(a_real_signal_still_interrupts_a_wait),
        cmocka_unit_test(an_ignored_signal_interrupts_no_wait),
        cmocka_unit_test(death_while_traced_keeps_its_status),
        cmocka_unit_test(a_stopped_job_stays_stopped),
        cmocka_unit_test(a_real_signal_still_cuts_a_write_short),
        cmocka_unit_test(an_ignored_signal_cuts_no_write_short),
        cmocka_unit_test(a_closed_reader_has_its_usual_effect),
        cmocka_unit_test(a_timed_wait_goes_on_without_restart_syscall),
        cmocka_unit_test(a_poll_that_has_timed_out_does_not_wait_again),
        cmocka_unit_test(a_read_of_the_kernels_log_is_complete),
        cmocka_unit_test(an_exec_while_traced_keeps_its_rights),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
