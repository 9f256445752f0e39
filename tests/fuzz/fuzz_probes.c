/* The input is each of the two sections of Clang's pseudo-probes. What parses must also count. */
#include "binary/symbols/protocol.h"
#include "compiler/probes/probe_trees.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GArray) descriptors = g_array_new(FALSE, FALSE, sizeof(ProbeDescriptor));
    probe_descriptors_parse(bytes_reader(data, size), descriptors);
    g_assert(descriptors->len <= size);

    g_auto(ProbeMap) map = probe_map_new();
    for (ProbeCursor cursor = {.bytes = bytes_reader(data, size)}; bytes_left(&cursor.bytes) > 0;)
        if (!probe_record_parse(&cursor, &map))
            return 0;
    g_assert(map.probes->len + map.scopes->len <= size);

    g_autoptr(GVariant) body = g_variant_ref_sink(probe_map_encode(&map, ""));
    g_auto(Message) reply = {REQUEST_PROBES, g_variant_get_data_as_bytes(body), -1};
    g_auto(ProbeMap) received = probe_map_new();
    g_autofree char *problem = NULL;
    g_assert_true(probe_map_decode(&reply, &received, &problem));

    g_autoptr(ModuleProfile) profile = module_profile_new();
    g_array_append_vals(profile->blocks, &(BlockCount){1, 200, 3}, 1);
    g_autoptr(SourceMap) sources = source_map_new();
    probe_counts_free(probe_trees_count(profile, &received, sources, NULL));
    return 0;
}
