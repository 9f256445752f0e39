/* The input is an ELF file. Whatever the worker makes of it, the supervisor must accept. */
#include "base/fd.h"
#include "binary/symbols/module_reader.h"
#include "tests/fuzz/memory_file.h"

enum {
    CODE_START = 0x1000, /* of the seeds that scripts/fuzz builds */
    ADDRESSES = 100,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input stands for its own split units too. */
static int open_again(void *fd, const char *path G_GNUC_UNUSED)
{
    return dup(*(int *)fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t addresses[ADDRESSES];
    for (size_t i = 0; i < ADDRESSES; i++)
        addresses[i] = CODE_START + 7 * i;

    AUTO_FD int fd = memory_file(data, size);
    g_autoptr(ModuleReader) reader =
        module_reader_new(fd, NULL, true, (SplitOpener){open_again, &fd});
    if (module_reader_want(reader)->kind != WANT_NOTHING)
        module_reader_offer(reader, fd);
    g_autoptr(GPtrArray) locations = g_ptr_array_new_with_free_func((GDestroyNotify)location_free);
    module_reader_locate(reader, addresses, ADDRESSES, locations);

    g_autoptr(GVariant) body =
        g_variant_ref_sink(locations_encode(locations, module_reader_problem(reader), 0));
    g_auto(Message) reply = {REQUEST_LOCATE, g_variant_get_data_as_bytes(body), -1};
    g_autofree char *problem = NULL;
    g_assert_true(
        locations_decode(&reply, addresses, ADDRESSES, locations, &problem, &(uint64_t){0}));

    g_autoptr(SourceMap) map = source_map_new();
    module_reader_map(reader, addresses, ADDRESSES, map);
    g_autoptr(GVariant) map_body = g_variant_ref_sink(source_map_encode(map, ""));
    g_auto(Message) map_reply = {REQUEST_MAP, g_variant_get_data_as_bytes(map_body), -1};
    g_autofree char *map_problem = NULL;
    g_assert_true(source_map_decode(&map_reply, map, &map_problem));

    g_auto(ProbeMap) probes = probe_map_new();
    module_reader_probes(reader, addresses, ADDRESSES, &probes);
    g_autoptr(GVariant) probe_body = g_variant_ref_sink(probe_map_encode(&probes, ""));
    g_auto(Message) probe_reply = {REQUEST_PROBES, g_variant_get_data_as_bytes(probe_body), -1};
    g_autofree char *probe_problem = NULL;
    g_assert_true(probe_map_decode(&probe_reply, &probes, &probe_problem));
    return 0;
}
