#include "compiler/cc/cc.h"

#include "base/exit_status.h"
#include "base/log.h"
#include "compiler/cc/deps.h"
#include "compiler/cc/flags.h"
#include "compiler/cc/foreign.h"
#include "compiler/cc/loops.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/run.h"
#include "compiler/cc/split.h"
#include "compiler/cc/tool.h"

typedef struct {
    Compiler compiler;
    CachedProfile *profile;
    bool trusts;
} Optimization;

static int report(const GError *error)
{
    log_line("%s", error->message);
    return EXIT_FAILURE;
}

static int run_with_profile(const CompilerCall *call, bool must_return, void *context)
{
    const Optimization *how = context;
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) flags = flags_with_loops(call, how->compiler, how->profile, how->trusts, &error);
    return flags ? compiler_run(call, flags, must_return) : report(error);
}

static int optimize(const CompilerCall *call, Compiler compiler, const char *path, bool trusts)
{
    g_autoptr(CachedProfile) profile = profile_open(path);
    Optimization how = {compiler, profile, trusts};
    bool checks = compiler_call_links_program(call) && compiler_call_can_repeat(call) &&
                  !compiler_call_is_probe(call);
    int status = sources_need_own_flags(call, compiler, profile)
                     ? compiler_run_apart(call, compiler, run_with_profile, &how)
                     : run_with_profile(call, checks, &how);
    if (status == 0 && checks)
        foreign_check_program(call, profile);
    return status;
}

int cc_run(const CcOptions *options, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CompilerCall) call = compiler_call_new(argv);
    /* A nested run would wait for the plugin that it is helping to build. */
    if (!call->makes_code || is_inside_tool())
        return compiler_run(call, (char *[]){NULL}, false);
    Compiler compiler;
    if (!compiler_identify(compiler_call_program(call), &compiler, &error)) {
        int status = report(error);
        return g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT) ? EXIT_NOT_FOUND : status;
    }
    if (call->unsupported)
        notice_once(call,
                    "%s is compiled as without 'pathprof cc', which serves only C, C++ and "
                    "Fortran",
                    call->unsupported);
    if (options->profile)
        return optimize(call, compiler, options->profile, options->trusts_dependences);
    g_auto(GStrv) flags = options->deps ? flags_for_dependences(call, compiler, &error)
                                        : flags_to_mark(call, compiler);
    return flags ? compiler_run(call, flags, false) : report(error);
}
