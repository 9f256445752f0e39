/*
 * Finds the micro-op for an address of the process, at the start of a look-ahead and for returns
 * and indirect branches. The address leads to a mapping, that to a file and an offset, those to a
 * segment of the code cache, and that to an entry. Two small tables keep recent answers.
 */
#pragma once

#include "collector/interpreter/memory.h"
#include "collector/interpreter/registers.h"

enum {
    WANTED_PAGE_BYTES = 4096, /* no machine has smaller pages */
};

OUT_OF_LINE int cache_find_segment(Machine *machine, __u64 file, __u64 offset)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return STOP;
    for (__u32 probe = 0; probe < MAX_PROBES; probe++) {
        __u32 index = (hash_bits(file, SEGMENT_BITS) + probe) % MAX_SEGMENTS;
        const volatile CachedSegment *segment = &cache->segments[index];
        __u64 owner = segment->file;
        if (!owner)
            break;
        if (owner == file && offset - segment->offset < segment->size)
            return index;
    }
    return STOP;
}

OUT_OF_LINE int cache_find_uop(Machine *machine, __u64 key)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return NO_UOP;
    for (__u32 probe = 0; probe < MAX_PROBES; probe++) {
        __u32 index = (hash_bits(key, ENTRY_BITS) + probe) % MAX_ENTRIES;
        __u64 entry = *(const volatile __u64 *)&cache->entries[index];
        if (!entry || entry >> UOP_BITS == key)
            return entry % MAX_UOPS;
    }
    return NO_UOP;
}

INLINE __u32 find_entry(Machine *machine, __u64 key)
{
    KnownEntry *known = &machine->entries[hash_bits(key, KNOWN_ENTRY_BITS)];
    if (known->key != key || known->generation != machine->trace.generation || !known->uop)
        *known = (KnownEntry){key, machine->trace.generation, cache_find_uop(machine, key)};
    return known->uop;
}

INLINE KnownTarget *known_target(Machine *machine, __u64 address)
{
    return &machine->targets[hash_bits(address, KNOWN_TARGET_BITS)];
}

INLINE void remember_target(Machine *machine, __u64 address, __u32 uop)
{
    *known_target(machine, address) =
        (KnownTarget){address, machine->slots[SLOT_BASE].bits, machine->serial, uop};
}

/* Asks the reader of the trace to compare the code that ran in this segment with the file. */
OUT_OF_LINE int machine_note_unproven(Machine *machine, __u32 index, __u64 base, __u64 tag)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return STOP;
    Trace *trace = &machine->trace;
    __u64 count = trace->unproven_count;
    for (__u32 i = 0; i < TRACE_MAX_UNPROVEN && i < count; i++)
        if (trace->unproven[i].base == base && trace->unproven[i].index == index)
            return 0;
    if (count >= TRACE_MAX_UNPROVEN)
        return STOP;
    OPAQUE(count);
    const CachedSegment *segment = &cache->segments[index % MAX_SEGMENTS];
    trace->unproven[count % TRACE_MAX_UNPROVEN] =
        (UnprovenSegment){segment->file, tag, base, base - segment->offset, index, segment->size};
    trace->unproven_count = count + 1;
    return 0;
}

INLINE __u32 want_code(Machine *machine, const Mapping *mapping, __u64 address, Counter reason)
{
    machine->trace.wanted_page = address & -(__u64)WANTED_PAGE_BYTES;
    machine->trace.wanted_tag = mapping->tag;
    return machine_end(machine, reason);
}

/* Moves into the segment that holds the address. Fails with NO_UOP and a LOST reason. */
OUT_OF_LINE int machine_resolve(Machine *machine, __u64 address, int is_start)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return NO_UOP;
    int index = machine_find_mapping(machine, address);
    const Mapping *mapping = &machine->mappings[index & (KNOWN_MAPPINGS - 1)];
    if (index < 0 || (is_start && mapping->file == VDSO_FILE) ||
        (mapping->flags & (MAPPING_EXECUTE | MAPPING_DEVICE)) != MAPPING_EXECUTE)
        return machine_end(machine, COUNTER_LOST_NO_FILE);
    if (!mapping->file || mapping->flags & MAPPING_MODIFIED) {
        /* A branch's target here might be data, so only its page is told. */
        machine->trace.wanted_address = is_start ? address : 0;
        return want_code(machine, mapping, address,
                         mapping->file ? COUNTER_LOST_MODIFIED : COUNTER_LOST_NO_FILE);
    }

    __u64 offset = address - mapping->start + mapping->offset;
    index = cache_find_segment(machine, mapping->file, offset);
    if (index >= 0) {
        const CachedSegment *segment = &cache->segments[index & (MAX_SEGMENTS - 1)];
        __u64 base = address - (offset - segment->offset);
        /* Direct branches are followed unchecked, so they may leave a mapping of only a part. */
        if ((mapping->flags & MAPPING_UNPROVEN || base < mapping->start ||
             base + segment->size > mapping->end) &&
            machine_note_unproven(machine, index, base, mapping->tag) < 0)
            return machine_end(machine, COUNTER_LOST_MODIFIED);
        __u64 key = entry_key(index, address - base);
        __u32 uop = find_entry(machine, key);
        if (uop != NO_UOP) {
            machine->slots[SLOT_BASE].bits = base;
            remember_target(machine, address, uop);
            return uop;
        }
    }
    machine->trace.wanted_file = mapping->file;
    machine->trace.wanted_offset = offset;
    machine->trace.wanted_address = address;
    return want_code(machine, mapping, address, COUNTER_LOST_NOT_DECODED);
}

INLINE __u32 find_target(Machine *machine, Value address)
{
    if (address.unknown)
        return machine_end(machine, COUNTER_ENDED_UNKNOWN_BRANCH);
    const KnownTarget *known = known_target(machine, address.bits);
    if (known->address == address.bits && known->serial == machine->serial) {
        machine->slots[SLOT_BASE].bits = known->base;
        return known->uop;
    }
    machine_charge(machine, COST_OF_TARGET);
    __u32 uop = machine_resolve(machine, address.bits, false);
    if (uop != NO_UOP)
        return uop;
    return machine_end(machine, machine->trace.wanted_file ? COUNTER_ENDED_NOT_DECODED
                                                           : COUNTER_ENDED_FOREIGN_CODE);
}
