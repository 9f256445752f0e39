/* Receipts, and the ELF files that hold them. No text gives a share outside 0 to 1. */
#include <string.h>

#include "compiler/check/build_file.h"
#include "compiler/check/receipts.h"
#include "tests/fuzz/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memory_file(data, size);
    g_variant_unref(g_variant_ref_sink(build_file_describe(fd)));
    close(fd);

    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) texts = g_strsplit(text ?: "", "\n", -1);
    g_autoptr(Receipts) receipts = receipts_new((const char *const *)texts, 1);
    const FunctionReceipt *function = receipts_of_function(receipts, 2);
    g_assert(!function ||
             (function->share >= 0 && function->share <= 1 && strlen(function->name ?: "") < size));
    g_assert(!function || receipts_given(receipts) >= GIVEN_BY_LINE);
    return 0;
}
