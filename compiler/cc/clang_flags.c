#include "compiler/cc/clang_flags.h"

#include <string.h>

#include "compiler/probes/probe_counts.h"

enum {
    /* Inference fills in the blocks that have no line of their own, of which C++ has many. */
    FIRST_CLANG_THAT_INFERS_COUNTS = 16,
    FIRST_CLANG_THAT_TAKES_CONTEXTS = 15, /* 14 counts one twice if it does not inline the call */
    FIRST_CLANG_THAT_WRAPS_AWAITS = 19,
    FIRST_CLANG_THAT_MATCHES_STALE = 19,
    FIRST_CLANG_THAT_LOADS_RENAMED = 20,
};

/* The options of LLVM that go with every profile, and the first Clang that has each. */
static const struct {
    const char *option;
    unsigned first_version;
} llvm_options[] = {
    /* Code that no sample saw is unknown, not cold: it is optimized and inlined into as usual. */
    {"-pgso=false", 0},
    {"-inline-cold-callsite-threshold=225", 0},
    /* A large callee is inlined where that saves enough, as with an instrumented profile. */
    {"-inline-enable-cost-benefit-analysis", FIRST_CLANG_WITH_PROBES_IN_ORDER},
    {"-hot-callsite-threshold=325", FIRST_CLANG_WITH_PROBES_IN_ORDER},
    {"-sample-profile-hot-inline-threshold=325", FIRST_CLANG_WITH_PROBES_IN_ORDER},
    {"-salvage-stale-profile", FIRST_CLANG_THAT_MATCHES_STALE},
    {"-salvage-unused-profile", FIRST_CLANG_THAT_MATCHES_STALE},
    {"-load-func-profile-for-cg-matching", FIRST_CLANG_THAT_LOADS_RENAMED},
    /* The memory for matching grows with the square of a function's calls. */
    {"-salvage-stale-profile-max-callsites=3000", FIRST_CLANG_THAT_MATCHES_STALE},
    /* Otherwise a source in which most hot functions changed does not compile. */
    {"-min-functions-for-staleness-error=4294967295", FIRST_CLANG_THAT_MATCHES_STALE},
};

GStrv llvm_options_of(unsigned version)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(llvm_options); i++)
        if (version >= llvm_options[i].first_version)
            g_strv_builder_add(options, llvm_options[i].option);
    return g_strv_builder_end(options);
}

/* Unique names would come with them, and would break an alias of a static function. */
static void add_probes(GStrvBuilder *flags, const CompilerCall *call)
{
    if (!call->has_probes && !probes_are_ruled_out(call))
        g_strv_builder_add_many(flags, "-fpseudo-probe-for-profiling",
                                "-fno-unique-internal-linkage-names", NULL);
    /* Clang writes the probes of functions that share a section in a random order. */
    g_strv_builder_add(flags, "-ffunction-sections");
}

void clang_flags_to_mark(GStrvBuilder *flags, const CompilerCall *call, Compiler clang)
{
    if (call->sources->len == 0)
        return;
    g_strv_builder_add(flags, "-fdebug-info-for-profiling");
    if (clang.version >= FIRST_CLANG_WITH_PROBES_IN_ORDER)
        add_probes(flags, call);
}

/* Older versions of LLVM refuse an option that is given twice. */
static bool is_set_by_user(const CompilerCall *call, const char *option)
{
    g_autofree char *name = g_strndup(option, strcspn(option, "="));
    for (guint i = 0; i < call->arguments->len; i++) {
        const Argument *argument = &g_array_index(call->arguments, Argument, i);
        const char *found = argument->kind == ARGUMENT_OPTION ? strstr(argument->word, name) : NULL;
        if (found && strchr("=,", found[strlen(name)]))
            return true;
    }
    return false;
}

/* A link that optimizes reads the profile again, and Clang does not pass -mllvm on to it. */
void clang_flags_add_llvm_option(GStrvBuilder *flags, const CompilerCall *call, bool compiles,
                                 const char *option)
{
    if (is_set_by_user(call, option))
        return;
    if (compiles || call->is_thin_backend)
        g_strv_builder_add_many(flags, "-mllvm", option, NULL);
    if (call->links && call->uses_lto)
        words_add(flags, "-Wl,-plugin-opt=%s", option);
}

/* What Clang needs, beside the profile, in order to find each function's counts. */
void clang_flags_to_optimize(GStrvBuilder *flags, const CompilerCall *call, Compiler clang,
                             const ProfileIndex *index, bool optimizes_sources)
{
    g_auto(GStrv) options = llvm_options_of(clang.version);
    for (char **option = options; *option; option++)
        clang_flags_add_llvm_option(flags, call, optimizes_sources, *option);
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

LlvmForm clang_form(const ModuleProfile *profile, Compiler clang, const NameRemap *remap)
{
    bool by_probe =
        !remap->is_by_line && llvm_prefers_probes(profile) &&
        (clang.version >= FIRST_CLANG_WITH_PROBES_IN_ORDER || !profile->probes->is_in_order);
    return (LlvmForm){LLVM_WHOLE_NAMES, by_probe,
                      .drops_contexts = clang.version < FIRST_CLANG_THAT_TAKES_CONTEXTS};
}
