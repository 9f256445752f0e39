#include "cli/rustc_wrapper.h"

#include "base/exit_status.h"
#include "base/log.h"
#include "compiler/cc/options.h"
#include "compiler/cc/rustc_call.h"

bool rustc_wrapper_is_meant(char **argv)
{
    return rustc_position(argv) >= 0;
}

int rustc_wrapper_run(char **argv, int (*run_command)(int argc, char **argv))
{
    const char *text = g_getenv(CC_OPTIONS_VARIABLE);
    g_auto(GStrv) options = NULL;
    if (!text || !g_shell_parse_argv(text, NULL, &options, NULL) || options[0][0] != '-') {
        log_line("as a wrapper of rustc, pathprof needs " CC_OPTIONS_VARIABLE
                 " set to '--mark' or '--profile FILE', quoted as for a shell; see pathprof-cc(1)");
        return EXIT_USAGE;
    }
    /* The parser of options drops words from this list, so it owns none. */
    g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    g_ptr_array_add(words, "cc");
    for (char **word = options; *word; word++)
        g_ptr_array_add(words, *word);
    for (char **word = argv; *word; word++)
        g_ptr_array_add(words, *word);
    return run_command((int)words->len, (char **)words->pdata);
}
