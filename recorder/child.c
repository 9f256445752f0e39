#include "recorder/child.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"

struct Child {
    pid_t pid;
    Ptracer *tracer; /* NULL if we are its parent */
    int socket;
    bool has_run, is_reaped;
};

/* Reads a count and that many words, then becomes the command or sends back why not. */
static G_NORETURN void wait_then_exec(int socket)
{
    FILE *orders = fdopen(socket, "r");
    size_t count = 0;
    if (!orders || fread(&count, sizeof count, 1, orders) != 1)
        _exit(EXIT_FAILURE);
    char **words = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        if (getdelim(&words[i], &(size_t){0}, '\0', orders) < 0)
            _exit(EXIT_FAILURE);
    if (words[0])
        execvp(words[0], words);
    int number = errno;
    send(socket, &number, sizeof number, MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

Child *child_fork(bool may_be_stopped, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_errno(error, errno, "cannot start the command");
        return NULL;
    }
    AUTO_FD int ours = ends[0], theirs = ends[1];
    Ptracer *tracer = NULL;
    pid_t pid = may_be_stopped ? ptracer_fork(&tracer) : fork();
    if (pid == 0) {
        close(ours);
        wait_then_exec(theirs);
    }
    if (pid < 0) {
        fail_errno(error, errno, "cannot start the command");
        ptracer_free(tracer);
        return NULL;
    }
    /* If our caller ignored it, the kernel would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);
    Child *child = g_new(Child, 1);
    *child = (Child){.pid = pid, .tracer = tracer, .socket = g_steal_fd(&ours)};
    return child;
}

void child_free(Child *child)
{
    if (!child)
        return;
    fd_clear(&child->socket);
    if (!child->has_run && !child->is_reaped)
        child_reap(child);
    g_free(child);
}

pid_t child_pid(const Child *child)
{
    return child->pid;
}

Ptracer *child_tracer(const Child *child)
{
    return child->tracer;
}

bool child_exec(Child *child, char *const *command, GError **error)
{
    size_t count = g_strv_length((char **)command);
    g_autoptr(GString) orders = g_string_new_len((const char *)&count, sizeof count);
    for (size_t i = 0; i < count; i++)
        g_string_append_len(orders, command[i], strlen(command[i]) + 1);
    for (ssize_t sent = 0, more = 0; more >= 0 && (size_t)sent < orders->len; sent += more)
        more = TEMP_FAILURE_RETRY(
            send(child->socket, orders->str + sent, orders->len - sent, MSG_NOSIGNAL));

    int number = 0;
    child->has_run =
        TEMP_FAILURE_RETRY(recv(child->socket, &number, sizeof number, 0)) != sizeof number;
    return child->has_run || fail_errno(error, number, "cannot run '%s'", command[0]);
}

int child_reap(Child *child)
{
    int status = 0;
    if (child->tracer)
        status = ptracer_reap(g_steal_pointer(&child->tracer));
    else
        TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    child->is_reaped = true;
    return status;
}
