#include "base/spawn.h"

#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"

/* Runs in the child. */
static void prepare(const SpawnCommand *command, int signal_at_our_end)
{
    prctl(PR_SET_PDEATHSIG, signal_at_our_end, 0, 0, 0);
    signals_restore();
    if (command->input > 0)
        dup2(command->input, STDIN_FILENO);
}

/* SIGTERM lets a compiler remove its temporary files. */
static void prepare_to_run(void *command)
{
    prepare(command, SIGTERM);
}

static void prepare_group(void *command)
{
    setpgid(0, 0);
    prepare(command, SIGKILL);
}

void spawn_result_clear(SpawnResult *result)
{
    g_free(result->output);
    g_free(result->messages);
}

bool spawn_run(const SpawnCommand *command, SpawnResult *result, GError **error)
{
    /* If our caller ignored it, the kernel would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);
    return g_spawn_sync(command->folder, (char **)command->words, command->environment,
                        G_SPAWN_SEARCH_PATH, prepare_to_run, (void *)command, &result->output,
                        &result->messages, &result->wait_status, error);
}

bool spawn_start(ProcessGroup *group, const SpawnCommand *command, GError **error)
{
    signal(SIGCHLD, SIG_DFL);
    int output = command->output > 0 ? command->output : -1;
    int errors = command->errors > 0 ? command->errors : -1;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                        (output < 0 ? G_SPAWN_STDOUT_TO_DEV_NULL : 0) |
                        (errors < 0 ? G_SPAWN_STDERR_TO_DEV_NULL : 0);
    if (!g_spawn_async_with_fds(command->folder, (char **)command->words, command->environment,
                                flags, prepare_group, (void *)command, &group->pid, -1, output,
                                errors, error))
        return false;
    group->fd = pidfd_open(group->pid, 0);
    if (group->fd >= 0)
        return true;
    fail_errno(error, errno, "cannot watch '%s'", command->words[0]);
    spawn_end(group);
    return false;
}

int spawn_end(ProcessGroup *group)
{
    int status = 0;
    if (group->pid <= 0)
        return status;
    kill(-group->pid, SIGKILL);
    kill(group->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(group->pid, &status, 0));
    fd_clear(&group->fd);
    group->pid = 0;
    return status;
}
