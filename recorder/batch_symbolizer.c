#include "recorder/batch_symbolizer.h"

#include "base/address_set.h"
#include "base/compare.h"
#include "base/log.h"
#include "base/permission.h"
#include "binary/symbols/symbolizer.h"

struct BatchSymbolizer {
    Symbolizer *worker;
    AddressSet seen;
};

BatchSymbolizer *batch_symbolizer_new(void)
{
    BatchSymbolizer *symbolizer = g_new(BatchSymbolizer, 1);
    *symbolizer = (BatchSymbolizer){symbolizer_new(SYSTEM_DEBUG_FOLDER), address_set_new()};
    return symbolizer;
}

void batch_symbolizer_free(BatchSymbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    symbolizer_free(symbolizer->worker);
    address_set_clear(&symbolizer->seen);
    g_free(symbolizer);
}

void batch_symbolizer_forget(BatchSymbolizer *symbolizer)
{
    address_set_clear(&symbolizer->seen);
    symbolizer->seen = address_set_new();
}

/*
 * The user whose rights decide which source files a view may quote for this module. A container's
 * root must not count as ours, so root is the owner only if `path` leads to this very file here,
 * or, for a deleted file, to its file system.
 */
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

static void add_if_new(BatchSymbolizer *symbolizer, GArray *addresses, CodeAddress address)
{
    if (address_set_add(&symbolizer->seen, address))
        g_array_append_val(addresses, address);
}

/* In order, so those of one module are adjacent. */
static GArray *list_new_addresses(BatchSymbolizer *symbolizer, const Batch *batch)
{
    GArray *addresses = g_array_new(FALSE, FALSE, sizeof(CodeAddress));
    for (guint i = 0; i < batch->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(batch->transfers, Transfer, i);
        const CodeAddress ends[] = {transfer->from, transfer->to};
        for (const CodeAddress *end = ends; end < ends + G_N_ELEMENTS(ends); end++)
            if (!(transfer_is_unread(transfer) &&
                  module_is_missing(batch->modules->pdata[code_module(*end)])))
                add_if_new(symbolizer, addresses, *end);
    }
    for (guint i = 0; i < batch->endings->len; i++)
        add_if_new(symbolizer, addresses, g_array_index(batch->endings, EarlyEnd, i).address);
    for (guint i = 0; i < batch->instructions->len; i++) {
        const InstructionTally *tally = &g_array_index(batch->instructions, InstructionTally, i);
        if (tally->kind != INSTRUCTION_ANY)
            add_if_new(symbolizer, addresses, tally->address);
    }
    g_array_sort(addresses, by_first_address);
    return addresses;
}

void batch_symbolizer_fill(BatchSymbolizer *symbolizer, Batch *batch, Pipeline *pipeline)
{
    g_autoptr(GArray) list = list_new_addresses(symbolizer, batch);
    const CodeAddress *addresses = (const CodeAddress *)list->data;
    for (guint first = 0, end = 0; first < list->len; first = end) {
        uint32_t index = code_module(addresses[first]);
        while (end < list->len && code_module(addresses[end]) == index)
            end++;
        g_autoptr(GError) error = NULL;
        const Module *module = batch->modules->pdata[index];
        int fd = pipeline_module_fd(pipeline, index);
        guint known = batch->locations->len;
        if (!symbolizer_locate(symbolizer->worker, module, fd, addresses + first, end - first,
                               batch->locations, &error))
            log_line("%s", error->message);
        uid_t owner = owner_of(fd, module->path);
        for (guint i = known; i < batch->locations->len; i++)
            ((Location *)batch->locations->pdata[i])->owner = owner;
    }
}
