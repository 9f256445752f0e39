/* The recorder's side of the tracer. */
#include "collector/stop/ptracer.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/worker/worker.h"
#include "collector/stop/skip_reason.h"

enum {
    GRACE_MS = 100,
};

struct Ptracer {
    pid_t pid;
    int socket;
    bool is_parent, has_failed;
};

/* It has another name than ours, so that `pkill pathprof` leaves it to finish its stop. */
static char *const arguments[] = {PTRACER_NAME, PTRACER_ARGUMENT, NULL};

static bool spawn(Ptracer *tracer, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, errno, "cannot start the tracer");
    AUTO_FD int ours = ends[0], theirs = ends[1];
    int number = worker_spawn(arguments, theirs, false, &tracer->pid);
    if (number)
        return fail_errno(error, number, "cannot start the tracer from /proc/self/exe");
    tracer->socket = g_steal_fd(&ours);
    return true;
}

Ptracer *ptracer_new(GError **error)
{
    Ptracer tracer = {0};
    return spawn(&tracer, error) ? g_memdup2(&tracer, sizeof tracer) : NULL;
}

/* A tracer ends with its socket, but first finishes its stops, and a repair may take any time. */
static int end(Ptracer *tracer)
{
    if (tracer->pid == 0)
        return 0;
    shutdown(tracer->socket, SHUT_WR);
    bool has_ended = poll(&(struct pollfd){tracer->socket, POLLRDHUP, 0}, 1, GRACE_MS) > 0;
    fd_clear(&tracer->socket);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(tracer->pid, &status, has_ended || tracer->is_parent ? 0 : WNOHANG));
    tracer->pid = 0;
    return status;
}

void ptracer_free(Ptracer *tracer)
{
    if (tracer)
        end(tracer);
    g_free(tracer);
}

int ptracer_reap(Ptracer *parent)
{
    int status = end(parent);
    g_free(parent);
    return status;
}

static G_NORETURN void become_tracer(int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    /* A session of its own would orphan any process group that the command makes. */
    setpgid(0, 0);
    dup2(socket, WORKER_SOCKET_FD);
    fcntl(WORKER_SOCKET_FD, F_SETFD, 0);
    close_range(0, WORKER_SOCKET_FD - 1, 0);
    closefrom(WORKER_SOCKET_FD + 1);
    execve("/proc/self/exe", arguments, (char *[]){NULL});
    _exit(EXIT_FAILURE);
}

pid_t ptracer_fork(Ptracer **parent)
{
    if (!yama_needs_ancestor())
        return fork();
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    AUTO_FD int ours = ends[0], theirs = ends[1];
    pid_t tracer = fork(), child = -1;
    if (tracer == 0) {
        child = fork();
        if (child == 0)
            return 0;
        send(theirs, &child, sizeof child, MSG_NOSIGNAL);
        become_tracer(theirs);
    }
    fd_clear(&theirs);
    if (tracer < 0)
        return -1;
    *parent = g_new(Ptracer, 1);
    **parent = (Ptracer){.pid = tracer, .socket = g_steal_fd(&ours), .is_parent = true};
    TEMP_FAILURE_RETRY(recv((*parent)->socket, &child, sizeof child, 0));
    errno = EAGAIN;
    return child;
}

bool ptracer_request(Ptracer *tracer, const StopRequest *request)
{
    if (tracer->has_failed || (tracer->pid == 0 && !spawn(tracer, NULL)))
        return false;
    /* If this fails, the next reply says that the tracer has died. */
    send(tracer->socket, request, sizeof *request, MSG_NOSIGNAL);
    return true;
}

int ptracer_fd(const Ptracer *tracer)
{
    return tracer->has_failed ? -1 : tracer->socket;
}

void ptracer_receive(Ptracer *tracer, PtracerReply *reply)
{
    if (TEMP_FAILURE_RETRY(recv(tracer->socket, reply, sizeof *reply, 0)) == sizeof *reply)
        return;
    reply->kind = PTRACER_DIED;
    /* One that was frozen for too long has killed itself, and is replaced at the next request. */
    int status = tracer->is_parent ? 0 : end(tracer);
    tracer->has_failed = tracer->is_parent || WEXITSTATUS(status) != 0;
}

void ptracer_release(const Ptracer *tracer, const PtracerReply *held)
{
    tgkill(tracer->pid, held->holder, PTRACER_RELEASE_SIGNAL);
}
