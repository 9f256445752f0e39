/*
 * One look-ahead in a few is watched: among its jumps it notes each load, prefetch and select. That
 * takes the slow path, so the others pay almost nothing for it.
 *
 * No address leaves in a note. It has only the order of magnitude of the distance from the same
 * instruction's last access, and that distance itself if it repeats or is a few bytes.
 */
#pragma once

#include "collector/interpreter/memory.h"
#include "collector/interpreter/operands.h"

INLINE int add_note(Machine *machine, const Uop *uop, TraceNote note)
{
    __u64 count = machine->trace.jump_count;
    if (count >= TRACE_MAX_JUMPS)
        return 0;
    OPAQUE(count);
    machine->trace.jumps[count % TRACE_MAX_JUMPS] =
        (TraceJump){uop->position, POSITION_LIMIT | note.word};
    machine->trace.jump_count = count + 1;
    machine->trace.note_count++;
    machine_charge(machine, COST_OF_NOTE);
    return 0;
}

OUT_OF_LINE int machine_note_select(Machine *machine, const Uop *uop)
{
    if (!machine || !uop)
        return 0;
    Value flags = slot_value(machine, SLOT_FLAGS);
    TraceNote note = {0};
    note.kind = NOTE_OF_SELECT;
    note.holds = condition_holds(uop, flags);
    return flags.unknown & uop->aux ? 0 : add_note(machine, uop, note);
}

/* The later loads of an instruction that makes several are left out. */
OUT_OF_LINE int machine_note_access(Machine *machine, const Uop *uop)
{
    if (!machine || !uop)
        return 0;
    Value address = operand_address(machine, uop);
    __u64 key = machine->serial << 32 | uop->position, index = hash_bits(key, WATCHED_ACCESS_BITS);
    OPAQUE(index);
    WatchedAccess *last = &machine->accesses[index % (1 << WATCHED_ACCESS_BITS)];
    WatchedAccess before = *last;
    __u64 distance = address.bits - before.address;
    if (address.unknown || (before.key == key && before.slot != uop->dst))
        return 0;
    *last = (WatchedAccess){key, address.bits, distance, uop->dst};
    if (before.key != key)
        return 0;
    __u64 sign = (__s64)distance >> 63, length = (distance ^ sign) - sign;
    TraceNote note = {0};
    note.kind = uop->operation == UOP_LOAD ? NOTE_OF_LOAD : NOTE_OF_PREFETCH;
    note.holds = uop->operation == UOP_LOAD ? machine->line_count != machine->lines_before_load
                                            : !*line_chain(machine, address.bits);
    note.size = 7 - size_shift(uop) / 8;
    note.distance_bits = count_ones(smear_down(length));
    note.stride = length <= (distance == before.distance ? MAX_NOTED_STRIDE : MAX_SINGLE_STRIDE)
                      ? distance
                      : 0;
    return add_note(machine, uop, note);
}
