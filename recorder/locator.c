#include "recorder/locator.h"

#include "base/compare.h"
#include "base/log.h"
#include "base/permission.h"
#include "binary/symbolizer.h"

struct BatchLocator {
    Symbolizer *symbolizer;
    GHashTable *located; /* CodeAddress */
    ModuleFd module_fd;
    void *context;
};

BatchLocator *locator_new(ModuleFd module_fd, void *context)
{
    BatchLocator *locator = g_new(BatchLocator, 1);
    *locator = (BatchLocator){symbolizer_new(SYSTEM_DEBUG_FOLDER), g_hash_table_new(NULL, NULL),
                              module_fd, context};
    return locator;
}

void locator_free(BatchLocator *locator)
{
    if (!locator)
        return;
    symbolizer_free(locator->symbolizer);
    g_hash_table_unref(locator->located);
    g_free(locator);
}

void locator_forget(BatchLocator *locator)
{
    g_hash_table_remove_all(locator->located);
}

/* A container's root is not ours, and its files are not at their paths here. */
static uid_t owner_of(int fd, const char *path)
{
    struct stat file, here;
    if (fstat(fd, &file) != 0)
        return ANY_USER;
    bool is_deleted = file.st_nlink == 0;
    g_autofree char *place = is_deleted ? g_path_get_dirname(path) : g_strdup(path);
    bool is_ours = stat(place, &here) == 0 && here.st_dev == file.st_dev &&
                   (is_deleted || here.st_ino == file.st_ino);
    return is_ours || file.st_uid != 0 ? permission_author(&file) : ANY_USER;
}

void locator_fill(BatchLocator *locator, Batch *batch)
{
    g_autoptr(GArray) fresh = g_array_new(FALSE, FALSE, sizeof(CodeAddress));
    for (guint i = 0; i < batch->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(batch->transfers, Transfer, i);
        const CodeAddress ends[] = {transfer->from, transfer->to};
        for (const CodeAddress *end = ends; end < ends + G_N_ELEMENTS(ends); end++)
            if (!(transfer_is_unread(transfer) &&
                  module_is_missing(batch->modules->pdata[code_module(*end)])) &&
                g_hash_table_add(locator->located, GSIZE_TO_POINTER(*end)))
                g_array_append_vals(fresh, end, 1);
    }
    for (guint i = 0; i < batch->endings->len; i++) {
        CodeAddress address = g_array_index(batch->endings, EarlyEnd, i).address;
        if (g_hash_table_add(locator->located, GSIZE_TO_POINTER(address)))
            g_array_append_val(fresh, address);
    }
    g_array_sort(fresh, by_first_address);

    const CodeAddress *addresses = (const CodeAddress *)fresh->data;
    for (guint first = 0, end = 0; first < fresh->len; first = end) {
        uint32_t module = code_module(addresses[first]);
        while (end < fresh->len && code_module(addresses[end]) == module)
            end++;
        g_autoptr(GError) error = NULL;
        const Module *file = batch->modules->pdata[module];
        int fd = locator->module_fd(locator->context, module);
        guint known = batch->locations->len;
        if (!symbolizer_locate(locator->symbolizer, file, fd, addresses + first, end - first,
                               batch->locations, &error))
            log_line("%s", error->message);
        uid_t owner = owner_of(fd, file->path);
        for (guint i = known; i < batch->locations->len; i++)
            ((Location *)batch->locations->pdata[i])->owner = owner;
    }
}
