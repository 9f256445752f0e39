/* The output of two runs, with a form feed between them. */
#include <string.h>

#include "base/trial/results.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *middle = size ? memchr(data, '\f', size) : NULL;
    if (!middle)
        return 0;
    const uint8_t *starts[] = {data, middle + 1}, *ends[] = {middle, data + size};
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)results_free);
    for (int i = 0; i < 2; i++) {
        g_autoptr(GBytes) bytes = g_bytes_new(starts[i], ends[i] - starts[i]);
        g_ptr_array_add(runs, results_new(0, 1 + 4 * i));
        results_add(runs->pdata[i], "output", bytes);
    }
    results_learn_timings(runs);
    g_free(results_difference(runs->pdata[0], runs->pdata[1], 1e-6));
    g_assert(!results_difference(runs->pdata[0], runs->pdata[0], 0));
    return 0;
}
