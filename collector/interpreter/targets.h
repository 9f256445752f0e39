/*
 * Finds the micro-op for an address of the process: at the start of a look-ahead, for returns and
 * indirect branches, and the first time that a direct branch is taken. The address leads to a
 * mapping, that to a file and an offset, those to a segment, and that to an entry of the code
 * cache. Code without an entry is translated at once.
 */
#pragma once

#include "collector/interpreter/expand.h"

enum {
    WANTED_PAGE_BYTES = 4096, /* no machine has smaller pages */
};

/* Into machine->segment. */
OUT_OF_LINE int machine_find_segment(Machine *machine, __u64 key, __u64 offset)
{
    const CodeTables *tables = machine ? platform_code_tables(machine) : 0;
    int index = tables ? tables_find_segment(tables, key, offset) : STOP;
    if (index < 0)
        return STOP;
    machine->segment = tables->segments[machine_unbounded(machine, index) & (MAX_SEGMENTS - 1)];
    return 0;
}

OUT_OF_LINE int machine_find_uop(Machine *machine, __u32 position)
{
    CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    return cache ? cache_find(cache, position, machine->epoch) : NO_UOP;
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
OUT_OF_LINE int machine_note_unproven(Machine *machine, __u64 file, __u64 base, __u64 tag)
{
    if (!machine)
        return STOP;
    const PlacedSegment *segment = &machine->segment;
    Trace *trace = &machine->trace;
    __u64 count = trace->unproven_count;
    for (__u32 i = 0; i < TRACE_MAX_UNPROVEN && i < count; i++)
        if (trace->unproven[i].base == base && trace->unproven[i].position == segment->position)
            return 0;
    if (count >= TRACE_MAX_UNPROVEN)
        return STOP;
    OPAQUE(count);
    trace->unproven[count % TRACE_MAX_UNPROVEN] = (UnprovenSegment){
        file, tag, base, base - segment->offset, segment->position, segment->size};
    trace->unproven_count = count + 1;
    return 0;
}

INLINE __u32 want_code(Machine *machine, const Mapping *mapping, __u64 address, Counter reason)
{
    machine->trace.wanted_page = address & -(__u64)WANTED_PAGE_BYTES;
    machine->trace.wanted_tag = mapping->tag;
    return machine_end(machine, reason);
}

/* Moves into machine->segment, which holds the address. Returns as machine_translate() does. */
INLINE int enter_segment(Machine *machine, __u64 mapping_index, __u64 address, __u64 offset)
{
    const Mapping *mapping = &machine->mappings[mapping_index % KNOWN_MAPPINGS];
    __u64 base = address - offset;
    /* Direct branches are followed unchecked, so they may leave a mapping of only a part. */
    if ((mapping->flags & MAPPING_UNPROVEN || base < mapping->start ||
         base + machine->segment.size > mapping->end) &&
        machine_note_unproven(machine, mapping->file, base, mapping->tag) < 0)
        return machine_end(machine, COUNTER_LOST_MODIFIED);
    int uop = machine_find_uop(machine, machine->segment.position + offset);
    if (uop == NO_UOP)
        uop = machine_translate(machine, mapping_index, address, offset);
    if (uop == NO_UOP)
        return machine_end(machine, COUNTER_LOST_NOT_DECODED);
    if (uop > 0) {
        machine->slots[SLOT_BASE].bits = base;
        remember_target(machine, address, uop);
    }
    return uop;
}

/* The micro-op for an address. Fails with NO_UOP and a LOST reason. */
INLINE __u32 machine_resolve(Machine *machine, __u64 address, bool is_start)
{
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
    const PlacedSegment *segment = &machine->segment;
    if (((segment->key == mapping->file && offset - segment->offset < segment->size) ||
         machine_find_segment(machine, mapping->file, offset) >= 0) &&
        (segment->has_hashes || !(mapping->flags & MAPPING_UNPROVEN))) {
        int uop = enter_segment(machine, index, address, offset - segment->offset);
        if (uop == CODE_DIFFERS)
            return want_code(machine, mapping, address, COUNTER_LOST_MODIFIED);
        if (uop >= 0)
            return uop;
    }
    machine->trace.wanted_file = mapping->file;
    machine->trace.wants_hashes = mapping->flags & MAPPING_UNPROVEN;
    machine->trace.wanted_offset = offset;
    machine->trace.wanted_address = address;
    return want_code(machine, mapping, address, COUNTER_LOST_NOT_DECODED);
}

/* Leaves the inner loop, so that machine_follow() can resolve the address on a shallow stack. */
INLINE __u32 leave_for_target(Machine *machine, __u64 address)
{
    machine->target = address;
    machine->has_target = true;
    return NO_UOP;
}

INLINE __u32 find_target(Machine *machine, Value address)
{
    if (address.unknown)
        return machine_end(machine, COUNTER_ENDED_UNKNOWN_BRANCH);
    const KnownTarget *known = known_target(machine, address.bits);
    if (known->address != address.bits || known->serial != machine->serial)
        return leave_for_target(machine, address.bits);
    machine->slots[SLOT_BASE].bits = known->base;
    return known->uop;
}

INLINE __u32 direct_target(Machine *machine, const Uop *uop)
{
    __s32 target = *(const volatile __u32 *)&uop->target;
    if (UNLIKELY(target <= NO_UOP))
        return target
                   ? leave_for_target(machine, machine->slots[SLOT_BASE].bits + (target - UNLINKED))
                   : machine_end(machine, COUNTER_ENDED_FOREIGN_CODE);
    return target;
}

/* Links a direct branch to the micro-op that was just resolved, for all processes. */
INLINE void link_branch(const Machine *machine, Uop *branch, __u64 base, __u32 to)
{
    /* This process may have mapped something else over a part of the segment. */
    if (*(volatile __u32 *)&branch->target & UNLINKED && machine->slots[SLOT_BASE].bits == base &&
        branch->position - machine->segment.position < machine->segment.size)
        *(volatile __u32 *)&branch->target = to;
}
