#include "compiler/cc/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/log.h"

static int report_not_run(const char *program)
{
    int number = errno;
    log_line("cannot run %s: %s", program, g_strerror(number));
    return exit_status_not_run(number);
}

static int become(char **words)
{
    execvp(words[0], words);
    return report_not_run(words[0]);
}

int launch(char **words, bool must_return)
{
    if (!must_return)
        return become(words);
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        /* A build tool that ends us means to end the compiler. */
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        _exit(getppid() == parent ? become(words) : EXIT_CANNOT_RUN);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return report_not_run(words[0]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}
