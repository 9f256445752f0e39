#include "compiler/cc/clang_flags.h"

enum {
    /* Inference fills in the blocks that have no line of their own, of which C++ has many. */
    FIRST_CLANG_THAT_INFERS_COUNTS = 16,
    FIRST_CLANG_THAT_WRAPS_AWAITS = 19,
};

/* Unique names would come with them, and would break an alias of a static function. */
static void add_probes(GStrvBuilder *flags, const CompilerCall *call)
{
    if (!call->has_probes)
        g_strv_builder_add_many(flags, "-fpseudo-probe-for-profiling",
                                "-fno-unique-internal-linkage-names", NULL);
}

void clang_flags_to_mark(GStrvBuilder *flags, const CompilerCall *call, Compiler clang)
{
    if (call->sources->len == 0)
        return;
    g_strv_builder_add(flags, "-fdebug-info-for-profiling");
    if (clang.version >= FIRST_CLANG_WITH_PROBES_IN_ORDER)
        add_probes(flags, call);
}

/* What Clang needs, beside the profile, in order to find each function's counts. */
void clang_flags_to_optimize(GStrvBuilder *flags, const CompilerCall *call, Compiler clang,
                             const ProfileIndex *index, bool optimizes_sources)
{
    if (!optimizes_sources)
        return;
    /* Without it, or -g, Clang knows no linkage names by which to find inlined C++ functions. */
    g_strv_builder_add(flags, "-fdebug-info-for-profiling");
    if (index->has_probes)
        add_probes(flags, call);
    if (clang.version >= FIRST_CLANG_THAT_INFERS_COUNTS)
        g_strv_builder_add(flags, "-fsample-profile-use-profi");
    /* The profiled build had it, and with it each region is two functions. */
    if (call->has_openmp)
        g_strv_builder_add(flags, "-g");
    /* By default a name ends at its first dot, which confuses clones and OpenMP regions. */
    g_strv_builder_add_many(flags, "-Xclang", "-default-function-attr", "-Xclang",
                            "sample-profile-suffix-elision-policy=selected", NULL);
    /*
     * A coroutine's helpers lack that attribute, and so seem to share its name. Clang passes over
     * such a name when it takes the order of functions from the profile.
     */
    if (clang.version >= FIRST_CLANG_THAT_WRAPS_AWAITS && call->may_have_coroutines)
        g_strv_builder_add_many(flags, "-mllvm", "-use-profiled-call-graph=false", NULL);
}
