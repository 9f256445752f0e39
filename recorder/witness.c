#include "recorder/witness.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"

#define NAME "witness"
#define DELIVERY_NS (20 * NS_PER_MS) /* the sender may reach us first */

struct Witness {
    pid_t pid;
    int socket;
};

static G_NORETURN void testify(int socket, char *last_argument)
{
    /* Or `pkill pathprof` would look like a signal to the group. */
    prctl(PR_SET_NAME, NAME);
    size_t size = last_argument + strlen(last_argument) - program_invocation_name;
    memset(program_invocation_name, 0, size);
    g_strlcpy(program_invocation_name, NAME, size);

    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (int number; read(STDIN_FILENO, &number, sizeof number) == sizeof number;) {
        sigset_t only = signals_only(number);
        struct timespec wait = clock_timespec(DELIVERY_NS);
        char saw = (char)(TEMP_FAILURE_RETRY(sigtimedwait(&only, NULL, &wait)) == number);
        send(STDIN_FILENO, &saw, sizeof saw, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

Witness *witness_start(char *last_argument)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    AUTO_FD int ours = ends[0], theirs = ends[1];
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        testify(theirs, last_argument);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (pid < 0)
        return NULL;
    Witness *witness = g_new(Witness, 1);
    *witness = (Witness){pid, g_steal_fd(&ours)};
    return witness;
}

void witness_free(Witness *witness)
{
    if (!witness)
        return;
    kill(witness->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
    fd_clear(&witness->socket);
    g_free(witness);
}

bool witness_saw(Witness *witness, int number)
{
    char saw = 0;
    /* If the group was stopped and only we were continued, it could not answer. */
    kill(witness->pid, SIGCONT);
    return send(witness->socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number &&
           TEMP_FAILURE_RETRY(recv(witness->socket, &saw, sizeof saw, 0)) == sizeof saw && saw;
}
