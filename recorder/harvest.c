#include "recorder/harvest.h"

#include <fcntl.h>

#include "base/fd.h"

static void sampled_file_clear(void *file)
{
    fd_clear(&((SampledFile *)file)->fd);
}

Harvest *harvest_new(Batch *batch, Segment segment, ModuleFd module_fd, void *context)
{
    Harvest *harvest = g_new(Harvest, 1);
    segment.id = NULL;
    *harvest = (Harvest){batch, segment, g_array_new(FALSE, FALSE, sizeof(SampledFile))};
    g_array_set_clear_func(harvest->files, sampled_file_clear);

    g_autofree uint64_t *edges = g_new0(uint64_t, batch->modules->len + 1);
    for (guint i = 0; i < batch->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(batch->transfers, Transfer, i);
        if (transfer_is_edge(transfer) && code_module(transfer->from) == code_module(transfer->to))
            edges[code_module(transfer->from)] +=
                g_array_index(batch->transfer_tallies, Tally, i).count;
    }
    for (guint i = 0; i < batch->modules->len; i++) {
        SampledFile file = {i, edges[i] ? fcntl(module_fd(context, i), F_DUPFD_CLOEXEC, 0) : -1,
                            edges[i]};
        if (file.fd >= 0)
            g_array_append_val(harvest->files, file);
    }
    return harvest;
}

void harvest_free(Harvest *harvest)
{
    if (!harvest)
        return;
    batch_free(harvest->batch);
    g_array_unref(harvest->files);
    g_free(harvest);
}
