/*
 * The look-ahead's private memory. The first access to a line of 256 bytes copies it from the
 * thread. Later loads read the copy, and stores change only the copy, so the look-ahead sees its
 * own stores and the thread never does. Each byte has a mask of unknown bits beside it.
 *
 * The copy agrees with what the thread will see as long as each byte has one address, and a load
 * has no effect of its own. So the look-ahead ends at a second mapping of shared memory that it has
 * already touched, at a device's mapping, and at an access that the mapping does not permit. It
 * also ends at a store to an unknown address, which might have changed any byte. A load from an
 * unknown address, or from a page that is not resident, only gives an unknown value.
 *
 * An access first tries the direct-mapped table of recent lines, then the hash chains of all the
 * lines, and only then reads the thread's memory.
 */
#pragma once

#include "collector/interpreter/machine.h"
#include "collector/interpreter/registers.h"

enum {
    MAX_LINE_PROBES = 12,
    NEAR_STACK_BYTES = 1024,
    CODE_DIFFERS = STOP - 1, /* from that of its file */
};

/* The platform, which is BPF or user space, defines these in the file that runs the interpreter. */
INLINE bool platform_find_mapping(Machine *machine, __u64 address); /* into machine->found */
INLINE bool platform_read(Machine *machine, __u64 address, void *bytes, __u32 size);
INLINE __s64 platform_ns_left(const Machine *machine);
INLINE const CodeTables *platform_code_tables(const Machine *machine);
INLINE CodeCache *platform_code_cache(const Machine *machine);
/* The bytes of the file, into machine->code. Returns how many it could read, or CODE_DIFFERS. */
INLINE int platform_read_code(Machine *machine, const Mapping *mapping, __u64 address, __u64 size);

/* Each access waits for this index, so it is not hashed. */
INLINE RecentLine *recent_line(Machine *machine, __u64 address)
{
    return &machine->recent_lines[address / LINE_SIZE % LINE_TABLE_SIZE];
}

INLINE __u16 *line_chain(Machine *machine, __u64 address)
{
    return &machine->line_chains[hash_bits(address / LINE_SIZE, LINE_TABLE_BITS)];
}

INLINE void memory_reset(Machine *machine)
{
    for (__u32 i = 0; i < MAX_LINES && i < machine->line_count; i++) {
        recent_line(machine, machine->lines[i].address)->tag = 0;
        *line_chain(machine, machine->lines[i].address) = 0;
    }
    machine->line_count = machine->mapping_count = machine->fetched_mappings = 0;
}

INLINE UnalignedWord *word_at(const __u8 *bytes)
{
    UnalignedWord *word = (UnalignedWord *)bytes;
    OPAQUE(word);
    return word;
}

/* Whether the two share part of a file, and a store through one would be seen through the other. */
INLINE bool may_alias(const Mapping *a, const Mapping *b)
{
    const __u64 stores_through = MAPPING_SHARED | MAPPING_WRITE;
    return a->object && a->object == b->object &&
           (!(~a->flags & stores_through) || !(~b->flags & stores_through)) &&
           a->offset < b->offset + (b->end - b->start) &&
           b->offset < a->offset + (a->end - a->start);
}

/* If the mapping that was just found is a copy of a file's text, makes it that file's. */
OUT_OF_LINE int machine_find_original(Machine *machine)
{
    const CodeTables *tables = machine ? platform_code_tables(machine) : 0;
    if (!tables)
        return STOP;
    Mapping *mapping = &machine->found;
    mapping->tag = (mapping->tag * 0xd6e8feb86659fd93 ^ mapping->start ^ mapping->file) | 1;
    if (!tables->has_copies)
        return 0;
    __u64 row = hash_bits(mapping->tag, COPY_ROW_BITS);
    OPAQUE(row);
    const volatile CopiedText *copies = tables->copies[row % (1 << COPY_ROW_BITS)];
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
    machine_charge(machine, COST_OF_MAPPING);
    return count;
}

/* An index into machine->mappings, or STOP. */
INLINE int machine_find_mapping(Machine *machine, __u64 address)
{
    __u32 count = machine->mapping_count;
    for (__u32 i = 0; i < KNOWN_MAPPINGS && i < count; i++)
        if (address >= machine->mappings[i].start && address < machine->mappings[i].end)
            return machine_unbounded(machine, i);
    return machine_learn_mapping(machine, address);
}

/* Gives a line its masks of unknown bits, each of which starts as `unknown`. */
OUT_OF_LINE int machine_start_unknown(Machine *machine, __u32 line_index, __u64 unknown)
{
    if (!machine)
        return STOP;
    line_index %= MAX_LINES;
    machine->lines[line_index].has_unknown = true;
    volatile __u64 *words = (__u64 *)&machine->unknown_bytes[(__u64)line_index * LINE_SIZE];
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
    __u64 line_index = machine->line_count;
    if (line_index >= MAX_LINES)
        return machine_stop(machine, COUNTER_ENDED_MEMORY_FULL);

    OPAQUE(line_index);
    line_index %= MAX_LINES;
    __u16 *chain = line_chain(machine, address);
    machine->lines[line_index] = (Line){address, *chain, !(flags & MAPPING_WRITE), false};
    *chain = machine->line_count = line_index + 1;
    machine->trace.lines++;
    machine_charge(machine, COST_OF_LINE);
    /* A page that is not resident is no fault to the program, but we cannot see into it. */
    if (!platform_read(machine, address, &machine->bytes[line_index * LINE_SIZE], LINE_SIZE)) {
        machine_start_unknown(machine, line_index, ALL_BITS);
        machine_charge(machine, COST_OF_FAILED_READ);
    }
    return line_index;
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
        __u32 line_index = (link - 1) % MAX_LINES;
        if (machine->lines[line_index].address == address)
            return machine_unbounded(machine, line_index);
        link = machine->lines[line_index].next;
    }
    return fill_line(machine, address);
}

INLINE void merge_word(__u8 *bytes, __u64 bits, __u64 mask)
{
    UnalignedWord *word = word_at(bytes);
    *word ^= (*word ^ bits) & mask;
}

/* A watched look-ahead keeps its accesses off the fast path, but for those of the stack's top. */
INLINE bool is_watched_address(const Machine *machine, __u64 address)
{
    return machine->is_watched &&
           address - machine->slots[SLOT_STACK_POINTER].bits + NEAR_STACK_BYTES >
               2 * NEAR_STACK_BYTES;
}

/*
 * Loads into machine->transfer or stores from it, as much as lies in the line of `address`, and
 * enters that line in the table of recent ones. Returns 0 or STOP.
 */
OUT_OF_LINE int machine_access_line(Machine *machine, __u64 address, __u64 mask, int is_store)
{
    int line_index = machine ? machine_find_line(machine, address) : STOP;
    if (line_index < 0)
        return STOP;
    line_index &= MAX_LINES - 1;
    Line *line = &machine->lines[line_index];
    __u64 index = (__u64)line_index * LINE_SIZE + address % LINE_SIZE;
    OPAQUE(index);
    index %= LINE_BYTES;
    Value *value = &machine->transfer;
    if (!is_store) {
        value->bits = *word_at(&machine->bytes[index]) & mask;
        value->unknown = line->has_unknown ? *word_at(&machine->unknown_bytes[index]) & mask : 0;
    } else if (!line->is_read_only) {
        if (value->unknown & mask && !line->has_unknown)
            machine_start_unknown(machine, line_index, 0);
        merge_word(&machine->bytes[index], value->bits, mask);
        if (line->has_unknown)
            merge_word(&machine->unknown_bytes[index], value->unknown, mask);
    } else {
        return machine_stop(machine, COUNTER_ENDED_FAULT);
    }
    __u64 tag = (address | (LINE_SIZE - 1)) - line->has_unknown;
    *recent_line(machine, address) = (RecentLine){is_watched_address(machine, address) ? 0 : tag,
                                                  index - address, line->is_read_only};
    machine_charge(machine, COST_OF_SLOW_ACCESS);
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

/*
 * 0 if the line holds the whole access and is all known, 1 if it holds it but has unknown bits, or
 * else more. The entry was chosen by the first byte and is compared with the last, so an access
 * that crosses two lines never matches.
 */
INLINE __u64 tag_difference(const RecentLine *recent, __u64 address, __u64 shift)
{
    return recent->tag ^ (last_byte(address, shift) | (LINE_SIZE - 1));
}

INLINE __u64 byte_index(const RecentLine *recent, __u64 address)
{
    return (address + recent->to_bytes) % LINE_BYTES;
}

INLINE bool memory_load(Machine *machine, Value address, __u64 shift, Value *value)
{
    if (UNLIKELY(address.unknown)) {
        *value = (Value){0, ALL_BITS >> shift};
        return true;
    }
    const RecentLine *recent = recent_line(machine, address.bits);
    __u64 difference = tag_difference(recent, address.bits, shift);
    if (UNLIKELY(difference > 1)) {
        bool is_done = access_slowly(machine, address.bits, shift, false);
        *value = value_at(&machine->transfer);
        return is_done;
    }
    __u64 index = byte_index(recent, address.bits), mask = ALL_BITS >> shift;
    *value = (Value){*word_at(&machine->bytes[index]) & mask, 0};
    if (UNLIKELY(difference))
        value->unknown = *word_at(&machine->unknown_bytes[index]) & mask;
    return true;
}

INLINE bool memory_store(Machine *machine, Value address, __u64 shift, Value value)
{
    if (UNLIKELY(address.unknown))
        return machine_end(machine, COUNTER_ENDED_UNKNOWN_STORE);
    const RecentLine *recent = recent_line(machine, address.bits);
    __u64 difference = tag_difference(recent, address.bits, shift);
    if (UNLIKELY(recent->is_read_only || ((difference | value.unknown) && difference != 1))) {
        machine->transfer = value;
        return access_slowly(machine, address.bits, shift, true);
    }
    __u64 index = byte_index(recent, address.bits);
    merge_word(&machine->bytes[index], value.bits, ALL_BITS >> shift);
    if (UNLIKELY(difference))
        merge_word(&machine->unknown_bytes[index], value.unknown, ALL_BITS >> shift);
    return true;
}
