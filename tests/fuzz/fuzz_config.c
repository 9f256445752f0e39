/* Whatever is accepted is described without a fault. */
#include "daemon/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    if (config_parse(config, "fuzz.conf", (const char *)data, size, &error))
        g_free(config_describe(config));
    return 0;
}
