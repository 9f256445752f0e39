#include "compiler/cc/toolchain.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "compiler/cc/cache.h"

#define NESTED_VARIABLE "PATHPROF_CC_NESTED"

enum {
    CACHE_LIMIT_BYTES = 4 << 20,
};

bool toolchain_run(const char *const *words, SpawnResult *result, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();
    /* With these set, GCC would add our run to the build's dependency file. */
    environment = g_environ_unsetenv(environment, "DEPENDENCIES_OUTPUT");
    environment = g_environ_unsetenv(environment, "SUNPRO_DEPENDENCIES");
    environment = g_environ_setenv(environment, "LC_ALL", "C", TRUE);
    /* Without it, rustc does not list its unstable options. */
    environment = g_environ_setenv(environment, "RUSTC_BOOTSTRAP", "1", TRUE);
    environment = g_environ_setenv(environment, NESTED_VARIABLE, "1", TRUE);
    return spawn_run(&(SpawnCommand){words, .environment = environment}, result, error);
}

/* A script, or a launcher under a compiler's name, may run another compiler each time. */
static bool hash_compiler(const char *program, uint64_t *key)
{
    g_autofree char *found = g_find_program_in_path(program);
    g_autofree char *path = found ? realpath(found, NULL) : NULL;
    g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    return file && g_mapped_file_get_length(file) > SELFMAG &&
           memcmp(g_mapped_file_get_contents(file), ELFMAG, SELFMAG) == 0 &&
           g_regex_match_simple("[/-](gcc|g\\+\\+|gfortran|clang|rustc)(-[0-9.]+)?$", path,
                                G_REGEX_RAW, 0) &&
           cache_hash_status(path, key);
}

typedef struct {
    const char *const *words;
    SpawnResult *result;
} Question;

/* Both streams, with a NUL between them. A failure is not kept. */
static GBytes *answer(void *context, GError **error)
{
    const Question *question = context;
    SpawnResult *result = question->result;
    if (!toolchain_run(question->words, result, error) || result->wait_status != 0)
        return NULL;
    GString *text = g_string_new_len(result->output, (gssize)strlen(result->output) + 1);
    return g_string_free_to_bytes(g_string_append(text, result->messages));
}

bool toolchain_ask(const char *const *words, const char *input, SpawnResult *result, GError **error)
{
    g_autofree char *line = g_strjoinv("\n", (char **)words);
    uint64_t key = XXH3_64bits(line, strlen(line));
    if (!hash_compiler(words[0], &key) || (input && !cache_hash_status(input, &key)))
        return toolchain_run(words, result, error);
    g_autofree char *folder = cache_folder("compilers"),
                    *name = g_strdup_printf("%016" PRIx64, key);
    g_autofree char *path =
        cache_obtain(folder, CACHE_LIMIT_BYTES, name, answer, &(Question){words, result}, NULL);
    if (result->output)
        return true;
    gsize size = 0;
    if (!path || !g_file_get_contents(path, &result->output, &size, NULL))
        return toolchain_run(words, result, error);
    result->messages = g_strdup(result->output + MIN(strlen(result->output) + 1, size));
    return true;
}

bool toolchain_is_nested(void)
{
    return g_getenv(NESTED_VARIABLE);
}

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
    if (!toolchain_ask(WORDS(program, "-dM", "-v", "-E", "-xc", "/dev/null"), NULL, &answer, error))
        return false;

    /* Clang defines GCC's macros too. */
    unsigned clang = macro_value(answer.output, "__clang_major__");
    unsigned gcc = macro_value(answer.output, "__GNUC__");
    if (!clang && !gcc)
        return fail(error,
                    "%s is neither GCC nor Clang nor rustc, and no other compiler can be served; "
                    "name the compiler first, then its options",
                    program);
    *compiler = (Compiler){clang ? COMPILER_CLANG : COMPILER_GCC, .version = clang ?: gcc,
                           .optimizes_by_default = macro_value(answer.output, "__OPTIMIZE__")};
    if (!clang)
        read_gcc_build(answer.messages, compiler);
    return true;
}
