#include "compiler/cc/identify.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "compiler/cc/tool.h"

/* 0 if it is not defined. */
static unsigned macro_value(const char *macros, const char *name)
{
    g_autofree char *start = g_strdup_printf("#define %s ", name);
    const char *found = strstr(macros, start);
    return found ? (unsigned)strtoul(found + strlen(start), NULL, 10) : 0;
}

/* `report` is the output of -v. Its other lines depend on the driver's name and place. */
static void read_gcc_build(const char *report, Compiler *gcc)
{
    g_auto(GStrv) lines = g_strsplit(report, "\n", -1);
    for (char **line = lines; *line; line++) {
        bool is_configuration = g_str_has_prefix(*line, "Configured with:");
        if (is_configuration || g_str_has_prefix(*line, "gcc version "))
            gcc->build_hash = XXH3_64bits_withSeed(*line, strlen(*line), gcc->build_hash);
        gcc->has_plugins_disabled |= is_configuration && strstr(*line, " --disable-plugin");
        gcc->has_sysroot |= is_configuration && strstr(*line, " --with-sysroot=");
    }
}

bool compiler_identify(const char *program, Compiler *compiler, GError **error)
{
    g_auto(SpawnResult) answer = {0};
    if (!tool_ask(WORDS(program, "-dM", "-v", "-E", "-xc", "/dev/null"), NULL, &answer, error))
        return false;

    /* Clang defines GCC's macros too. */
    unsigned clang = macro_value(answer.output, "__clang_major__");
    unsigned gcc = macro_value(answer.output, "__GNUC__");
    if (!clang && !gcc)
        return fail(error,
                    "%s is neither GCC nor Clang, and no other compiler can be served; name the "
                    "compiler first, then its options",
                    program);
    *compiler = (Compiler){clang ? COMPILER_CLANG : COMPILER_GCC, .version = clang ?: gcc,
                           .optimizes_by_default = macro_value(answer.output, "__OPTIMIZE__")};
    if (!clang)
        read_gcc_build(answer.messages, compiler);
    return true;
}
