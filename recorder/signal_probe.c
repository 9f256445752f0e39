#include "recorder/signal_probe.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/worker/worker.h"

/* It must not hold "pathprof", or `pkill pathprof` would look like a signal to the group. */
#define PROCESS_NAME "pp-signal-probe"
/* A sender that signals the processes one by one may reach us so long before the probe. */
#define DELIVERY_NS (20 * NS_PER_MS)

void signal_probe_main(void)
{
    worker_check_socket(SIGNAL_PROBE_ARGUMENT);
    prctl(PR_SET_NAME, PROCESS_NAME);
    for (int number; recv(WORKER_SOCKET_FD, &number, sizeof number, 0) == sizeof number;) {
        sigset_t only = signals_only(number);
        struct timespec wait = clock_timespec(DELIVERY_NS);
        char is_pending = (char)(TEMP_FAILURE_RETRY(sigtimedwait(&only, NULL, &wait)) == number);
        send(WORKER_SOCKET_FD, &is_pending, sizeof is_pending, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

SignalProbe signal_probe_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (SignalProbe){0};
    AUTO_FD int ours = ends[0], theirs = ends[1];
    pid_t pid = 0;
    if (worker_spawn((char *[]){PROCESS_NAME, SIGNAL_PROBE_ARGUMENT, NULL}, theirs, true, &pid) !=
        0)
        return (SignalProbe){0};
    return (SignalProbe){pid, g_steal_fd(&ours)};
}

void signal_probe_stop(SignalProbe *probe)
{
    if (!probe->pid)
        return;
    kill(probe->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(probe->pid, NULL, 0));
    close(probe->socket);
    probe->pid = 0;
}

/* Whether the probe has that signal pending. It then has it no longer. */
static bool take_from_probe(const SignalProbe *probe, int number)
{
    char is_pending = 0;
    /* If the group was stopped and only we were continued, the probe could not answer. */
    return probe->pid && kill(probe->pid, SIGCONT) == 0 &&
           send(probe->socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number &&
           TEMP_FAILURE_RETRY(recv(probe->socket, &is_pending, sizeof is_pending, 0)) > 0 &&
           is_pending;
}

bool signal_probe_went_to_group(const SignalProbe *probe, int number)
{
    if (!take_from_probe(probe, number))
        return false;
    /*
     * timeout(1) signals us and then the group, so the group's signal may still be pending here.
     * Merge the two, as the kernel would for the command, and keep the probe in step.
     */
    sigset_t only = signals_only(number);
    if (sigtimedwait(&only, NULL, &(struct timespec){0}) == number)
        take_from_probe(probe, number);
    return true;
}
