/*
 * The interpreter's view of memory: lines copied from the thread on first touch. Stores change only
 * the copy. Slow paths charge what they cost in micro-ops, and fail with the reason in the trace.
 */
#pragma once

#include "collector/interpreter/machine.h"

enum {
    STOP = -1,
    COST_OF_SLOW_ACCESS = 4,
    COST_OF_LINE = 32,
    COST_OF_FAILED_READ = 80,
    COST_OF_MAPPING = 80,
    MAX_LINE_PROBES = 12,
};

/* The file that includes the interpreter defines these. */
INLINE bool platform_find_mapping(Machine *machine, __u64 address); /* into machine->found */
INLINE bool platform_read(Machine *machine, __u64 address, void *bytes, __u32 size);
INLINE __s64 platform_ns_left(const Machine *machine);
INLINE const CodeCache *platform_code_cache(const Machine *machine);

#ifdef __bpf__
/* The verifier allows this on x86, but a compiler that knew would go byte by byte. */
typedef __u64 __attribute__((may_alias)) UnalignedWord;
#else
typedef __u64 __attribute__((aligned(1), may_alias)) UnalignedWord;
#endif

INLINE UnalignedWord *word_at(const __u8 *bytes)
{
    UnalignedWord *word = (UnalignedWord *)bytes;
    OPAQUE(word);
    return word;
}

INLINE bool charge(Machine *machine, int cost)
{
    machine->budget -= cost;
    machine->checkpoint -= cost;
    return cost >= 0;
}

/* The same number, of which the verifier knows nothing: so the turns of a loop lead to one state.
 */
INLINE int unbounded(Machine *machine, int number)
{
    *(volatile int *)&machine->laundered = number;
    return *(volatile int *)&machine->laundered;
}

INLINE int machine_stop(Machine *machine, Counter reason)
{
    machine_end(machine, reason);
    return STOP;
}

/* Lines are known by their address, so a store through one would be missed through the other. */
INLINE bool may_alias(const Mapping *a, const Mapping *b)
{
    const __u64 stores_through = MAPPING_SHARED | MAPPING_WRITE;
    return a->object && a->object == b->object &&
           (!(~a->flags & stores_through) || !(~b->flags & stores_through)) &&
           a->offset < b->offset + (b->end - b->start) &&
           b->offset < a->offset + (a->end - a->start);
}

/* Makes the executable mapping that was just found look like the file that it is a copy of. */
OUT_OF_LINE int machine_find_original(Machine *machine)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return STOP;
    Mapping *mapping = &machine->found;
    mapping->tag = (mapping->tag * 0xd6e8feb86659fd93 ^ mapping->start ^ mapping->file) | 1;
    if (!cache->has_copies)
        return 0;
    __u64 row = hash_bits(mapping->tag, COPY_ROW_BITS);
    OPAQUE(row);
    const volatile CopiedText *copies = cache->copies[row % (1 << COPY_ROW_BITS)];
    for (int way = 0; way < COPY_WAYS; way++) {
        if (copies[way].tag != mapping->tag)
            continue;
        mapping->file = copies[way].file;
        mapping->offset = mapping->start - copies[way].bias;
        mapping->flags = (mapping->flags & ~MAPPING_MODIFIED) | MAPPING_UNPROVEN;
        break;
    }
    return 0;
}

OUT_OF_LINE int machine_learn_mapping(Machine *machine, __u64 address)
{
    if (!machine)
        return STOP;
    if (!platform_find_mapping(machine, address))
        return machine_stop(machine, COUNTER_ENDED_FAULT);
    if (machine->found.flags & MAPPING_EXECUTE)
        machine_find_original(machine);
    __u32 count = machine->mapping_count;
    if (count >= KNOWN_MAPPINGS)
        return machine_stop(machine, COUNTER_ENDED_MEMORY_FULL);
    for (__u32 i = 0; i < KNOWN_MAPPINGS && i < count; i++)
        if (may_alias(&machine->mappings[i], &machine->found))
            return machine_stop(machine, COUNTER_ENDED_ALIAS);
    OPAQUE(count);
    machine->mappings[count % KNOWN_MAPPINGS] = machine->found;
    machine->mapping_count = count + 1;
    charge(machine, COST_OF_MAPPING);
    return count;
}

/* An index into machine->mappings, or STOP. */
INLINE int machine_find_mapping(Machine *machine, __u64 address)
{
    __u32 count = machine->mapping_count;
    for (__u32 i = 0; i < KNOWN_MAPPINGS && i < count; i++)
        if (address >= machine->mappings[i].start && address < machine->mappings[i].end)
            return unbounded(machine, i);
    return machine_learn_mapping(machine, address);
}

OUT_OF_LINE int machine_start_doubt(Machine *machine, __u32 slot, __u64 unknown)
{
    if (!machine)
        return STOP;
    slot %= MAX_LINES;
    machine->lines[slot].has_doubt = true;
    volatile __u64 *words = (__u64 *)&machine->unknown_bytes[(__u64)slot * LINE_SIZE];
    for (int i = 0; i < LINE_SIZE / 8; i++)
        words[i] = unknown;
    return 0;
}

INLINE int fill_line(Machine *machine, __u64 address)
{
    int index = machine_find_mapping(machine, address);
    if (index < 0)
        return STOP;
    __u64 flags = machine->mappings[index & (KNOWN_MAPPINGS - 1)].flags;
    if (flags & MAPPING_DEVICE)
        return machine_stop(machine, COUNTER_ENDED_DEVICE);
    if (!(flags & MAPPING_READ))
        return machine_stop(machine, COUNTER_ENDED_FAULT);
    __u64 slot = machine->line_count;
    if (slot >= MAX_LINES)
        return machine_stop(machine, COUNTER_ENDED_MEMORY_FULL);

    OPAQUE(slot);
    slot %= MAX_LINES;
    __u16 *chain = line_chain(machine, address);
    machine->lines[slot] = (Line){address, *chain, !(flags & MAPPING_WRITE), false};
    *chain = machine->line_count = slot + 1;
    machine->trace.lines++;
    charge(machine, COST_OF_LINE);
    /* A page that is not resident is no fault to the program, but we cannot see into it. */
    if (!platform_read(machine, address, &machine->bytes[slot * LINE_SIZE], LINE_SIZE)) {
        machine_start_doubt(machine, slot, ALL_BITS);
        charge(machine, COST_OF_FAILED_READ);
    }
    return slot;
}

/* The index of the line that holds the address, or STOP. */
INLINE int machine_find_line(Machine *machine, __u64 address)
{
    address &= -(__u64)LINE_SIZE;
    __u32 link = *line_chain(machine, address);
#pragma GCC unroll 1
    for (int probe = 0; link; probe++) {
        if (probe == MAX_LINE_PROBES)
            return machine_stop(machine, COUNTER_ENDED_MEMORY_FULL);
        __u32 slot = (link - 1) % MAX_LINES;
        if (machine->lines[slot].address == address)
            return unbounded(machine, slot);
        link = machine->lines[slot].next;
    }
    return fill_line(machine, address);
}

INLINE void merge_word(__u8 *bytes, __u64 bits, __u64 mask)
{
    UnalignedWord *word = word_at(bytes);
    *word ^= (*word ^ bits) & mask;
}

/*
 * Loads into machine->transfer or stores from it, as much as lies in the line of `address`, and
 * puts that line in its place. Returns 0 or STOP.
 */
OUT_OF_LINE int machine_access_line(Machine *machine, __u64 address, __u64 mask, int is_store)
{
    int slot = machine ? machine_find_line(machine, address) : STOP;
    if (slot < 0)
        return STOP;
    slot &= MAX_LINES - 1;
    Line *line = &machine->lines[slot];
    __u64 index = (__u64)slot * LINE_SIZE + address % LINE_SIZE;
    OPAQUE(index);
    index %= LINE_BYTES;
    Value *value = &machine->transfer;
    if (!is_store) {
        value->bits = *word_at(&machine->bytes[index]) & mask;
        value->unknown = line->has_doubt ? *word_at(&machine->unknown_bytes[index]) & mask : 0;
    } else if (!line->is_read_only) {
        if (value->unknown & mask && !line->has_doubt)
            machine_start_doubt(machine, slot, 0);
        merge_word(&machine->bytes[index], value->bits, mask);
        if (line->has_doubt)
            merge_word(&machine->unknown_bytes[index], value->unknown, mask);
    } else {
        return machine_stop(machine, COUNTER_ENDED_FAULT);
    }
    *line_place(machine, address) = (LinePlace){(address | (LINE_SIZE - 1)) - line->has_doubt,
                                                index - address, line->is_read_only};
    charge(machine, COST_OF_SLOW_ACCESS);
    return 0;
}

OUT_OF_LINE int machine_access_two_lines(Machine *machine, __u64 address, __u64 mask, int is_store)
{
    if (!machine)
        return STOP;
    __u64 room = -address % 8 * 8;
    Value whole = value_at(&machine->transfer);
    if (machine_access_line(machine, address, mask & ~(ALL_BITS << room), is_store) < 0)
        return STOP;
    Value low = value_at(&machine->transfer);
    machine->transfer = (Value){whole.bits >> room, whole.unknown >> room};
    if (machine_access_line(machine, address + room / 8, mask >> room, is_store) < 0)
        return STOP;
    Value high = value_at(&machine->transfer);
    machine->transfer = (Value){low.bits | high.bits << room, low.unknown | high.unknown << room};
    return 0;
}

INLINE __u64 last_byte(__u64 address, __u64 shift)
{
    return address - shift / 8 + 7;
}

INLINE bool access_slowly(Machine *machine, __u64 address, __u64 shift, bool is_store)
{
    if ((address ^ last_byte(address, shift)) < LINE_SIZE)
        return machine_access_line(machine, address, ALL_BITS >> shift, is_store) >= 0;
    return machine_access_two_lines(machine, address, ALL_BITS >> shift, is_store) >= 0;
}

/* 0 if the place's line holds the whole access, 1 if that has doubt, or else more. */
INLINE __u64 tag_difference(const LinePlace *place, __u64 address, __u64 shift)
{
    return place->tag ^ (last_byte(address, shift) | (LINE_SIZE - 1));
}

INLINE __u64 byte_index(const LinePlace *place, __u64 address)
{
    return (address + place->to_bytes) % LINE_BYTES;
}

INLINE bool memory_load(Machine *machine, Value address, __u64 shift, Value *value)
{
    if (SELDOM(address.unknown)) {
        *value = (Value){0, ALL_BITS >> shift};
        return true;
    }
    const LinePlace *place = line_place(machine, address.bits);
    __u64 difference = tag_difference(place, address.bits, shift);
    if (SELDOM(difference > 1)) {
        bool is_done = access_slowly(machine, address.bits, shift, false);
        *value = value_at(&machine->transfer);
        return is_done;
    }
    __u64 index = byte_index(place, address.bits), mask = ALL_BITS >> shift;
    *value = (Value){*word_at(&machine->bytes[index]) & mask, 0};
    if (SELDOM(difference))
        value->unknown = *word_at(&machine->unknown_bytes[index]) & mask;
    return true;
}

INLINE bool memory_store(Machine *machine, Value address, __u64 shift, Value value)
{
    if (SELDOM(address.unknown))
        return machine_end(machine, COUNTER_ENDED_UNKNOWN_STORE);
    const LinePlace *place = line_place(machine, address.bits);
    __u64 difference = tag_difference(place, address.bits, shift);
    if (SELDOM(place->is_read_only || ((difference | value.unknown) && difference != 1))) {
        machine->transfer = value;
        return access_slowly(machine, address.bits, shift, true);
    }
    __u64 index = byte_index(place, address.bits);
    merge_word(&machine->bytes[index], value.bits, ALL_BITS >> shift);
    if (SELDOM(difference))
        merge_word(&machine->unknown_bytes[index], value.unknown, ALL_BITS >> shift);
    return true;
}
