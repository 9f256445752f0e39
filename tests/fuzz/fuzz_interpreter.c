/* Any bytes as micro-ops, as a decoder that was taken over could write them. */
#include <string.h>
#include <sys/mman.h>

#include "collector/interpreter/emulator.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    FILE_KEY = 1,
    SPACE = 1 << 20,
    UOPS = 64,
};

static bool find_mapping(void *context G_GNUC_UNUSED, uint64_t address, Mapping *mapping)
{
    *mapping =
        (Mapping){0, SPACE, 0, FILE_KEY, .flags = MAPPING_READ | MAPPING_WRITE | MAPPING_EXECUTE};
    return address < SPACE;
}

static bool read_memory(void *context G_GNUC_UNUSED, uint64_t address, void *bytes, size_t size)
{
    g_assert(address + size <= SPACE);
    memset(bytes, 0, size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Emulator *emulator;
    static CodeCache *cache;
    if (!emulator) {
        emulator = emulator_new(NULL);
        cache =
            mmap(NULL, sizeof *cache, PROT_WRITE, MAP_SHARED, emulator_code_cache_fd(emulator), 0);
        uint32_t segment = hash_bits(FILE_KEY, SEGMENT_BITS);
        cache->segments[segment] = (CachedSegment){FILE_KEY, 0, SPACE};
        uint64_t key = entry_key(segment, 0);
        cache->entries[hash_bits(key, ENTRY_BITS)] = key << UOP_BITS | 1;
    }
    memset(cache->uops + 1, 0, UOPS * sizeof(Uop));
    memcpy(cache->uops + 1, data, MIN(size, UOPS * sizeof(Uop)));
    struct user_regs_struct registers = {.cs = 0x33, .rsp = SPACE / 2};
    const Trace *trace = emulator_run(emulator, &registers, NULL,
                                      &(TargetAccess){find_mapping, read_memory, NULL}, 300);
    g_assert(trace->first_uop == 1 && trace->jump_count <= TRACE_MAX_JUMPS);
    return 0;
}
