/* Each line of the input is an argument of rustc, and also a mangled name. */
#include <stdint.h>

#include "compiler/cc/rustc_call.h"
#include "compiler/profile/rust_crates.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *input = g_strndup((const char *)data, size);
    /* An argument that begins with @ would name a file to read. */
    g_autofree char *text = g_strdelimit(g_strconcat("rustc\n", input, NULL), "@", '_');
    g_auto(GStrv) words = g_strsplit(text, "\n", -1);
    g_autoptr(RustcCall) call = rustc_call_new(words);
    if (call->links_program)
        g_free(rustc_call_result(call));
    g_autoptr(RustCrates) crates = rust_crates_new();
    for (char **word = words; *word; word++) {
        rust_crates_add(crates, *word);
        g_assert_true(rust_crates_match(crates, *word) != CRATES_CHANGED);
    }
    return 0;
}
