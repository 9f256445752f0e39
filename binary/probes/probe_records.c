/*
 * All is ULEB128 but what has a size in bytes. LLVM's MCPseudoProbe.h is the reference.
 *
 *   record:     guid:8, number of probes, number of inlined calls, probe..., (id, record)...
 *   probe:      id, flags:1, signed distance from the last probe or address:8, [discriminator]
 *   descriptor: guid:8 checksum:8 length name
 *
 * A sentinel is a probe that has a symbol's GUID in place of the address. It comes first where the
 * symbol's name is not the function's, as for a clone or a part.
 */
#include "binary/probes/probe_records.h"

enum {
    KIND_MASK = 0xf,
    IS_SENTINEL = 0x20,
    HAS_DISCRIMINATOR = 0x40,
    HAS_DISTANCE = 0x80,
};

ProbeMap probe_map_new(void)
{
    ProbeMap map = {g_ptr_array_new_with_free_func(g_free),
                    g_array_new(FALSE, FALSE, sizeof(ProbeScope)),
                    g_array_new(FALSE, FALSE, sizeof(Probe))};
    g_ptr_array_add(map.names, g_strdup(""));
    return map;
}

void probe_map_clear(ProbeMap *map)
{
    g_clear_pointer(&map->names, g_ptr_array_unref);
    g_clear_pointer(&map->scopes, g_array_unref);
    g_clear_pointer(&map->probes, g_array_unref);
}

static void read_probe(ProbeCursor *cursor, uint32_t scope, GArray *probes)
{
    ByteReader *bytes = &cursor->bytes;
    uint32_t id = bytes_uleb128(bytes), flags = bytes_fixed(bytes, 1);
    if (flags & HAS_DISTANCE) {
        cursor->address += bytes_leb128(bytes, true);
    } else if (flags & IS_SENTINEL) {
        cursor->symbol = bytes_fixed(bytes, sizeof(uint64_t));
    } else {
        cursor->address = bytes_fixed(bytes, sizeof(uint64_t));
        cursor->has_addresses = true;
    }
    /* It numbers the code generator's copies, which we add up. */
    if (flags & HAS_DISCRIMINATOR)
        bytes_uleb128(bytes);
    bytes->sound &= (flags & KIND_MASK) <= PROBE_OF_DIRECT_CALL;
    if (!(flags & IS_SENTINEL))
        g_array_append_vals(probes, &(Probe){cursor->address, scope, id, flags & KIND_MASK, 0}, 1);
}

static void read_scope(ProbeCursor *cursor, ProbeScope scope, unsigned depth, ProbeMap *map)
{
    ByteReader *bytes = &cursor->bytes;
    uint32_t index = map->scopes->len;
    scope.guid = bytes_fixed(bytes, sizeof(uint64_t));
    g_array_append_val(map->scopes, scope);
    if (depth == 0)
        cursor->symbol = scope.guid;
    uint64_t probes = bytes_uleb128(bytes), calls = bytes_uleb128(bytes);
    bytes->sound &= depth < MAX_PROBE_DEPTH;
    for (; probes > 0 && bytes->sound; probes--)
        read_probe(cursor, index, map->probes);
    for (; calls > 0 && bytes->sound; calls--)
        read_scope(cursor, (ProbeScope){.caller = index, .call = bytes_uleb128(bytes)}, depth + 1,
                   map);
}

bool probe_record_parse(ProbeCursor *cursor, ProbeMap *map)
{
    read_scope(cursor, (ProbeScope){.caller = NO_SCOPE}, 0, map);
    return cursor->bytes.sound;
}

bool probe_descriptors_parse(ByteReader bytes, GArray *descriptors)
{
    while (bytes_left(&bytes) > 0) {
        ProbeDescriptor descriptor = {.guid = bytes_fixed(&bytes, sizeof(uint64_t))};
        descriptor.checksum = bytes_fixed(&bytes, sizeof(uint64_t));
        descriptor.name = bytes_take(&bytes, bytes_uleb128(&bytes));
        if (bytes.sound)
            g_array_append_val(descriptors, descriptor);
    }
    return bytes.sound;
}
