/*
 * Valid counts can crash GCC, and they change with every recording. That must not break a build, so
 * a crashed compilation is repeated with less.
 */
#include "compiler/cc/run.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "compiler/cc/flags.h"

/* GCC 12.2 divides by zero as it vectorizes a loop with a branch that has no count. */
#define KNOWN_REMEDY "-fno-tree-loop-if-convert"

enum {
    GCC_CRASHED = 4,
};

static int report_not_run(const CompilerCall *call)
{
    int number = errno;
    log_line("cannot run %s: %s", call->words[0], g_strerror(number));
    return exit_status_not_run(number);
}

static int become(const CompilerCall *call, char **flags)
{
    g_auto(GStrv) words = compiler_call_with(call, (const char *const *)flags);
    execvp(words[0], words);
    return report_not_run(call);
}

static int attempt(const CompilerCall *call, char **flags)
{
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        /* A build tool that ends us means to end the compiler. */
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        _exit(getppid() == parent ? become(call, flags) : EXIT_CANNOT_RUN);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return report_not_run(call);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

int compiler_run(const CompilerCall *call, char **flags, bool must_return)
{
    int (*last)(const CompilerCall *, char **) = must_return ? attempt : become;
    if (!g_strv_contains((const char *const *)flags, GCC_REPORTS_CRASHES) ||
        !compiler_call_can_repeat(call))
        return last(call, flags);
    int status = attempt(call, flags);
    if (status != GCC_CRASHED)
        return status;

    const char *remedy = g_strv_contains((const char *const *)flags, PLUGIN_MARKS)
                             ? "-fplugin-arg-pathprof-growth=0"
                             : KNOWN_REMEDY;
    log_line("GCC crashed; compiling again with %s", remedy);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)flags);
    g_strv_builder_add(builder, remedy);
    g_auto(GStrv) careful = g_strv_builder_end(builder);
    status = attempt(call, careful);
    if (status != GCC_CRASHED)
        return status;

    log_line("GCC crashed again; compiling without the profile");
    return last(call, (char *[]){NULL});
}
