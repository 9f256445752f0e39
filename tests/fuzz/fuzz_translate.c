/* Any bytes as code: the translator must stay within its tables. */
#include <glib.h>
#include <string.h>

#include "collector/interpreter/encoding.h"
#include "collector/interpreter/translate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Translation translation;
    Instruction split;
    for (size_t offset = 0; offset < size; offset += split.length) {
        uint8_t code[ARCH_BYTES_READ] = {0};
        memcpy(code, data + offset, MIN(size - offset, sizeof code));
        arch_split(code, offset, &split);
        translate_form(code, &translation);
        g_assert(translation.form.key == split.key && translation.form.count_without_flags > 0 &&
                 split.length > 0);
    }
    return 0;
}
