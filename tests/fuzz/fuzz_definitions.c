/* The input is a source file, and also a linkage name. */
#include <unistd.h>

#include "compiler/cc/definitions.h"
#include "tests/fuzz/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memory_file(data, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Definitions) definitions = definitions_read(path);
    close(fd);
    g_autofree char *name = g_strndup((const char *)data, size), *identifier = identifier_of(name);
    g_assert_true(definitions_have_same_text(definitions, definitions));
    definitions_have(definitions, identifier);
    return 0;
}
