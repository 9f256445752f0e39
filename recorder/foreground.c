#include "recorder/foreground.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"
#include "collector/stop/ptracer.h"
#include "recorder/signal_probe.h"

enum {
    STOP_CHECK_MS = 250,
};

struct Foreground {
    pid_t pid;
    Ptracer *tracer; /* its parent, or NULL if we are */
    int socket;      /* the child's end closes at a successful exec */
    int process_fd;
    SignalProbe probe;
    bool has_started, is_reaped;
};

static bool check_command(const char *name, GError **error)
{
    g_autofree char *found = g_find_program_in_path(name);
    if (found)
        return true;
    bool exists = strchr(name, '/') && access(name, F_OK) == 0;
    return fail_code(error, exists ? EACCES : ENOENT, "cannot run '%s': %s", name,
                     exists ? "it is not an executable file; check its permissions"
                            : "command not found; check its spelling and PATH");
}

/* In the child: reads a count and that many words, then becomes the command or sends back errno. */
static G_NORETURN void wait_then_exec(int socket)
{
    FILE *request = fdopen(socket, "r");
    size_t count = 0;
    if (!request || fread(&count, sizeof count, 1, request) != 1)
        _exit(EXIT_FAILURE);
    char **words = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        if (getdelim(&words[i], &(size_t){0}, '\0', request) < 0)
            _exit(EXIT_FAILURE);
    if (words[0])
        execvp(words[0], words);
    int number = errno;
    send(socket, &number, sizeof number, MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

Foreground *foreground_new(char **command, char **environment, bool may_be_stopped, GError **error)
{
    if (command && !check_command(command[0], error))
        return NULL;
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
        environ = environment;
        wait_then_exec(theirs);
    }
    if (pid < 0) {
        fail_errno(error, errno, "cannot start the command");
        ptracer_free(tracer);
        return NULL;
    }
    /* If our caller ignored it, the kernel would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);
    Foreground *foreground = g_new(Foreground, 1);
    *foreground = (Foreground){pid, tracer, g_steal_fd(&ours), .process_fd = -1};
    return foreground;
}

void foreground_free(Foreground *foreground)
{
    if (!foreground)
        return;
    signal_probe_stop(&foreground->probe);
    fd_clear(&foreground->process_fd);
    fd_clear(&foreground->socket);
    if (!foreground->has_started && !foreground->is_reaped)
        foreground_reap(foreground);
    g_free(foreground);
}

Target foreground_target(const Foreground *foreground)
{
    return (Target){.pid = foreground->pid, .before_exec = true, .tracer = foreground->tracer};
}

bool foreground_start(Foreground *foreground, char *const *words, GError **error)
{
    foreground->process_fd = pidfd_open(foreground->pid, 0);
    if (foreground->process_fd < 0)
        return fail(error, "cannot start the command: %s", g_strerror(errno));
    foreground->probe = signal_probe_start();

    size_t count = g_strv_length((char **)words);
    g_autoptr(GString) request = g_string_new_len((const char *)&count, sizeof count);
    for (size_t i = 0; i < count; i++)
        g_string_append_len(request, words[i], strlen(words[i]) + 1);
    for (ssize_t sent = 0, more = 0; more >= 0 && (size_t)sent < request->len; sent += more)
        more = TEMP_FAILURE_RETRY(
            send(foreground->socket, request->str + sent, request->len - sent, MSG_NOSIGNAL));

    int number = 0;
    foreground->has_started =
        TEMP_FAILURE_RETRY(recv(foreground->socket, &number, sizeof number, 0)) != sizeof number;
    return foreground->has_started || fail_errno(error, number, "cannot run '%s'", words[0]);
}

void foreground_release_streams(void)
{
    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0) {
        dup2(null, STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
    }
}

void foreground_pass_on(Foreground *foreground, int number)
{
    if (!signal_probe_went_to_group(&foreground->probe, number) ||
        getpgid(foreground->pid) != getpgrp())
        pidfd_send_signal(foreground->process_fd, number, NULL, 0);
}

void foreground_follow_stop(const Foreground *foreground)
{
    TaskStat stat;
    if (!task_read_stat((TaskId){foreground->pid, foreground->pid}, &stat) || stat.state != 'T')
        return;
    AUTO_FD int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal >= 0 && tcgetpgrp(terminal) == getpgrp())
        raise(SIGTSTP);
}

int foreground_reap(Foreground *foreground)
{
    int status = 0;
    if (foreground->tracer)
        status = ptracer_reap(g_steal_pointer(&foreground->tracer));
    else
        TEMP_FAILURE_RETRY(waitpid(foreground->pid, &status, 0));
    foreground->is_reaped = true;
    return status;
}

int foreground_wait(Foreground *foreground, int signal_fd, bool *was_interrupted)
{
    struct pollfd waits[] = {{foreground->process_fd, POLLIN, 0}, {signal_fd, POLLIN, 0}};
    while (!waits[0].revents) {
        if (poll(waits, G_N_ELEMENTS(waits), STOP_CHECK_MS) == 0)
            foreground_follow_stop(foreground);
        for (int number; (number = signals_read(signal_fd));) {
            *was_interrupted |= number != SIGUSR1 && number != SIGUSR2;
            foreground_pass_on(foreground, number);
        }
    }
    return foreground_reap(foreground);
}
