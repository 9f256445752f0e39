/* Starting and ending workers. A worker's first message says whether its sandbox closed. */
#include "base/worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/worker/channel.h"
#include "base/worker/sandbox.h"

enum {
    ORPHAN_CHECK_US = 200000,
};

enum {
    GREETING_READY,
    GREETING_FAILED, /* s: why */
};

struct Worker {
    pid_t pid;
    Channel *channel;
};

static int arrange_descriptors(posix_spawn_file_actions_t *actions, int socket_fd)
{
    int result = posix_spawn_file_actions_adddup2(actions, socket_fd, WORKER_SOCKET_FD);
    /* Standard error may be the user's terminal, so only a sanitizer's report is worth the risk. */
    int last_silenced = ADDRESS_SANITIZER ? STDOUT_FILENO : STDERR_FILENO;
    for (int fd = 0; fd <= last_silenced && result == 0; fd++)
        result = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    return result ?: posix_spawn_file_actions_addclosefrom_np(actions, WORKER_SOCKET_FD + 1);
}

int worker_spawn(char *const *arguments, int socket_fd, bool in_our_group, pid_t *pid)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, in_our_group ? &all : &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (in_our_group ? 0 : POSIX_SPAWN_SETSID));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    char *environment[] = {NULL};
    int result = arrange_descriptors(&actions, socket_fd);
    if (result == 0)
        result = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return result;
}

static bool await_greeting(Channel *channel, GError **error)
{
    g_auto(Message) greeting = MESSAGE_INIT;
    if (!channel_receive(channel, &greeting, error))
        return false;
    g_autoptr(GVariant) reason = message_body(&greeting, "s");
    return greeting.kind == GREETING_READY ||
           fail(error, "the worker process %s", g_variant_get_string(reason, NULL));
}

Worker *worker_start(const char *role, int timeout_ms, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_errno(error, errno, "cannot start the %s", role);
        return NULL;
    }
    g_autoptr(Worker) worker = g_new0(Worker, 1);
    worker->channel = channel_new(ends[0], timeout_ms);
    char *arguments[] = {"pathprof", WORKER_ARGUMENT, (char *)role, NULL};
    int result = worker_spawn(arguments, ends[1], false, &worker->pid);
    close(ends[1]);
    if (result != 0) {
        fail_errno(error, result, "cannot start the %s from /proc/self/exe", role);
        return NULL;
    }
    if (!await_greeting(worker->channel, error)) {
        g_prefix_error(error, "cannot start the %s: ", role);
        return NULL;
    }
    return g_steal_pointer(&worker);
}

Channel *worker_channel(Worker *worker)
{
    return worker->channel;
}

void worker_free(Worker *worker)
{
    if (!worker)
        return;
    /* Where SIGCHLD is ignored a dead worker is gone already, and its id may be another's. */
    if (worker->pid > 0 && waitpid(worker->pid, NULL, WNOHANG) == 0) {
        /* Without CAP_KILL the signal is refused. The worker then ends with its socket. */
        kill(worker->pid, SIGKILL);
        g_clear_pointer(&worker->channel, channel_free);
        while (waitpid(worker->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    channel_free(worker->channel);
    g_free(worker);
}

static void exit_if_orphaned(int signal_number G_GNUC_UNUSED)
{
    int saved = errno;
    struct pollfd parent = {.fd = WORKER_SOCKET_FD};
    if (poll(&parent, 1, 0) > 0)
        _exit(EXIT_FAILURE);
    errno = saved;
}

/*
 * An idle worker sees its socket close; this is for one that a file has sent into a loop.
 * PR_SET_PDEATHSIG would not do, as it fires when the thread that started us ends.
 */
static void watch_parent(void)
{
    struct sigaction action = {.sa_handler = exit_if_orphaned, .sa_flags = SA_RESTART};
    sigaction(SIGVTALRM, &action, NULL);
    struct timeval period = {.tv_usec = ORPHAN_CHECK_US};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL);
}

void worker_check_socket(const char *argument)
{
    int type = 0;
    if (getsockopt(WORKER_SOCKET_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0) {
        log_line("'%s' is for pathprof's own use; see 'pathprof --help'", argument);
        _exit(EXIT_FAILURE);
    }
}

void worker_main(void (*serve)(Channel *channel))
{
    worker_check_socket(WORKER_ARGUMENT);
    prctl(PR_SET_NAME, "pathprof-worker", 0, 0, 0);
    watch_parent();

    Channel *channel = channel_new(WORKER_SOCKET_FD, 0);
    GError *error = NULL;
    if (!sandbox_enter(&error))
        channel_send(channel, GREETING_FAILED, g_variant_new_string(error->message), -1, NULL);
    else if (channel_send(channel, GREETING_READY, NULL, -1, NULL))
        serve(channel);
    /* Exit handlers, such as LeakSanitizer's, cannot work in the sandbox. */
    _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}
