/* Whatever is accepted is described without a fault. */
#include "daemon/config_load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) more = g_ptr_array_new_with_free_func(g_free);
    if (config_parse(config, "fuzz.conf", (const char *)data, size, more, &error))
        g_free(config_describe(config));
    return 0;
}
