/* The input is an ELF file. Code that an image gives must be the bytes of the file. */
#include <string.h>

#include "binary/code/image.h"
#include "tests/fuzz/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Image) image = image_open(memory_file(data, size), "input", &error);
    g_assert_true(!image != !error);
    size_t count = 0;
    const CodeSegment *segments = image ? image_segments(image, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        CodeSegment segment = segments[i];
        g_autofree uint8_t *code = g_malloc(segment.size);
        g_assert_true(image_read(image, segment.vaddr, code, segment.size + 1) == segment.size);
        g_assert_true(memcmp(code, data + segment.offset, segment.size) == 0);
    }
    return 0;
}
