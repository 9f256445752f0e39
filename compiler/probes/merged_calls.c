/*
 * Where several blocks end with the same call, Clang makes one call after them, which has no probe.
 * Its targets would be lost, and with them the chance to promote and inline it. But the blocks keep
 * their probes, and a call has the id after that of its block, or of the call before it. So if that
 * id is missing, and the code runs straight on to an indirect call that lacks a probe, that is its
 * call.
 */
#include "compiler/probes/merged_calls.h"

#include "base/sorted.h"

enum {
    MAX_STEPS = 8, /* between a block's probe and its call */
};

typedef struct {
    const ModuleProfile *profile;
    GArray *addresses; /* uint64_t: of all probes, in order */
    GHashTable *calls; /* the addresses of the calls that have one */
} Search;

static void *key_of(uint32_t scope, uint32_t id)
{
    return GSIZE_TO_POINTER((uint64_t)scope << 32 | id);
}

static bool has_probe_within(const Search *search, uint64_t first, uint64_t last)
{
    guint at = first_at_least(search->addresses, 0, first);
    return at < search->addresses->len && g_array_index(search->addresses, uint64_t, at) <= last;
}

/* The address of the call, or 0. */
static uint64_t call_after(const Search *search, const Probe *before)
{
    const ModuleProfile *profile = search->profile;
    const BlockCount *own = module_profile_block_in(profile, before->address, before->address + 1);
    uint64_t at = own && before->kind != PROBE_OF_BLOCK ? own->end : before->address;
    for (int step = 0; step < MAX_STEPS; step++) {
        const BlockCount *code = module_profile_block_in(profile, at, at + 1);
        if (!code)
            return 0;
        const TransferCount *first = module_profile_transfer_from(profile, at);
        const Transfer *end =
            first < module_profile_transfer_from(profile, code->end) ? &first->transfer : NULL;
        /* The call may have been put after the probe of the block where the ways meet. */
        if (end && end->kind != TRANSFER_JUMP)
            return step > 0 && end->kind == TRANSFER_INDIRECT_CALL &&
                           !g_hash_table_contains(search->calls, GSIZE_TO_POINTER(end->from))
                       ? end->from
                       : 0;
        if (has_probe_within(search, at + (at == before->address), end ? end->from : code->end - 1))
            return 0;
        at = end ? end->to : code->end;
    }
    return 0;
}

void merged_calls_restore(ProbeMap *map, const ModuleProfile *profile)
{
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL);
    gsize count = 0;
    g_autofree Probe *probes = g_array_steal(map->probes, &count);
    for (gsize i = 0; i < count; i++) {
        g_array_append_val(addresses, probes[i].address);
        g_hash_table_add(ids, key_of(probes[i].scope, probes[i].id));
        if (probes[i].kind != PROBE_OF_BLOCK)
            g_hash_table_add(calls, GSIZE_TO_POINTER(probes[i].address));
    }
    for (guint i = 0; i < map->scopes->len; i++) {
        const ProbeScope *scope = &g_array_index(map->scopes, ProbeScope, i);
        g_hash_table_add(ids, key_of(scope->caller, scope->call));
    }
    addresses_sort_unique(addresses);

    Search search = {profile, addresses, calls};
    for (gsize i = 0; i < count; i++) {
        const Probe *probe = &probes[i];
        g_array_append_vals(map->probes, probe, 1);
        /* Of the blocks that begin at one address, only the last has code. */
        bool is_last = i + 1 == count || probe[1].address != probe->address;
        if (!is_last || g_hash_table_contains(ids, key_of(probe->scope, probe->id + 1)))
            continue;
        Probe call = {call_after(&search, probe), probe->scope, probe->id + 1, PROBE_OF_MERGED_CALL,
                      0};
        if (call.address)
            g_array_append_val(map->probes, call);
    }
}
