#include "compiler/cc/clang.h"

#include <string.h>

#include "compiler/cc/index.h"

enum {
    /* Inference fills in the blocks that have no line of their own, of which C++ has many. */
    FIRST_CLANG_THAT_INFERS_COUNTS = 16,
    FIRST_CLANG_THAT_WRAPS_AWAITS = 19,
    MD5_BYTES = 16,
};

void clang_add_profile_flags(GStrvBuilder *flags, const CompilerCall *call, Compiler clang)
{
    /* Without it, or -g, Clang knows no linkage names by which to find inlined C++ functions. */
    g_strv_builder_add(flags, "-fdebug-info-for-profiling");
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

/* Of the maps that fit, Clang takes that of the longest prefix. */
static char *mapped_path(const CompilerCall *call, const char *source)
{
    const char *best = NULL;
    size_t best_length = 0;
    for (guint i = 0; i < call->prefix_maps->len; i++) {
        const char *map = call->prefix_maps->pdata[i];
        size_t length = strcspn(map, "=");
        if (map[length] && strncmp(map, source, length) == 0 && (!best || length > best_length)) {
            best = map + length + 1;
            best_length = length;
        }
    }
    return g_strconcat(best ?: "", source + best_length, NULL);
}

/* The MD5 of the path as it was given, in decimal. */
char *clang_unique_suffix(const CompilerCall *call, const char *source)
{
    if (call->unique_names ? g_str_has_prefix(call->unique_names, "-fno-") : !call->has_probes)
        return g_strdup("");
    g_autofree char *path = mapped_path(call, source);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(checksum, (const guchar *)path, -1);
    guint8 digest[MD5_BYTES];
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    unsigned __int128 number = 0;
    for (size_t i = 0; i < sizeof digest; i++)
        number = number << CHAR_BIT | digest[i];
    GString *text = g_string_new(NULL);
    do
        g_string_prepend_c(text, (char)('0' + number % 10));
    while (number /= 10);
    return g_string_free(g_string_prepend(text, UNIQUE_SUFFIX), FALSE);
}
