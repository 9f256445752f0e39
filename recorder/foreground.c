#include "recorder/foreground.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"
#include "collector/process/procfs.h"
#include "recorder/witness.h"

enum {
    STOP_CHECK_MS = 250,
};

struct Foreground {
    Child *child;
    Witness *witness;
    int process_fd;
};

void foreground_guard_streams(void)
{
    AUTO_FD int spare = -1;
    do
        spare = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (spare >= 0 && spare <= STDERR_FILENO);
}

static bool check_command(const char *name, GError **error)
{
    g_autofree char *found = g_find_program_in_path(name);
    if (found)
        return true;
    bool exists = strchr(name, '/') && access(name, F_OK) == 0;
    g_set_error(error, PATHPROF_ERROR, exists ? EACCES : ENOENT, "cannot run '%s': %s", name,
                exists ? "it is not an executable file; check its permissions"
                       : "command not found; check its spelling and PATH");
    return false;
}

Foreground *foreground_new(char **command, char **environment, bool may_be_stopped, GError **error)
{
    if (!check_command(command[0], error))
        return NULL;
    g_autoptr(Foreground) foreground = g_new(Foreground, 1);
    *foreground = (Foreground){.process_fd = -1};
    char **ours = environ;
    environ = environment;
    foreground->child = child_fork(may_be_stopped, error);
    environ = ours;
    if (!foreground->child)
        return NULL;
    foreground->witness = witness_start(command[g_strv_length(command) - 1]);
    if (foreground->witness)
        foreground->process_fd = pidfd_open(child_pid(foreground->child), 0);
    if (foreground->process_fd < 0) {
        fail(error, "cannot start the command: %s", g_strerror(errno));
        return NULL;
    }
    return g_steal_pointer(&foreground);
}

void foreground_free(Foreground *foreground)
{
    if (!foreground)
        return;
    witness_free(foreground->witness);
    child_free(foreground->child);
    fd_clear(&foreground->process_fd);
    g_free(foreground);
}

pid_t foreground_pid(const Foreground *foreground)
{
    return child_pid(foreground->child);
}

Ptracer *foreground_tracer(const Foreground *foreground)
{
    return child_tracer(foreground->child);
}

bool foreground_start(Foreground *foreground, char *const *words, GError **error)
{
    return child_exec(foreground->child, words, error);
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
    bool has_it_too = witness_saw(foreground->witness, number) &&
                      getpgid(child_pid(foreground->child)) == getpgrp();
    if (!has_it_too)
        pidfd_send_signal(foreground->process_fd, number, NULL, 0);
}

void foreground_follow_stop(const Foreground *foreground)
{
    pid_t pid = child_pid(foreground->child);
    TaskStat stat;
    if (!task_read_stat((TaskId){pid, pid}, &stat) || stat.state != 'T')
        return;
    AUTO_FD int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal >= 0 && tcgetpgrp(terminal) == getpgrp())
        raise(SIGTSTP);
}

int foreground_reap(Foreground *foreground)
{
    return child_reap(foreground->child);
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
