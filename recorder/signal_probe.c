#include "recorder/signal_probe.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"

/* It must not hold "pathprof", or `pkill pathprof` would look like a signal to the group. */
#define PROCESS_NAME "pp-signal-probe"
/* A sender that signals the processes one by one may reach us so long before the probe. */
#define DELIVERY_NS (20 * NS_PER_MS)

void signal_probe_main(void)
{
    prctl(PR_SET_NAME, PROCESS_NAME);
    for (int number; recv(STDIN_FILENO, &number, sizeof number, 0) == sizeof number;) {
        sigset_t only = signals_only(number);
        struct timespec wait = clock_timespec(DELIVERY_NS);
        char is_pending = (char)(TEMP_FAILURE_RETRY(sigtimedwait(&only, NULL, &wait)) == number);
        send(STDIN_FILENO, &is_pending, sizeof is_pending, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

/* The signals are blocked from its first instruction, so none is missed while it loads. */
static pid_t spawn_probe(int socket)
{
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDIN_FILENO + 1);
    pid_t pid = 0;
    char *arguments[] = {PROCESS_NAME, SIGNAL_PROBE_ARGUMENT, NULL};
    int failure = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure ? 0 : pid;
}

SignalProbe signal_probe_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (SignalProbe){0};
    AUTO_FD int ours = ends[0], theirs = ends[1];
    pid_t pid = spawn_probe(theirs);
    return (SignalProbe){pid, pid ? g_steal_fd(&ours) : -1};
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
