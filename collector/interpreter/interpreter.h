/*
 * Runs micro-ops. The same code is compiled for BPF and for user space. It never guesses: what
 * it cannot know ends the look-ahead. Calls are dear in the kernel, so common work is inlined.
 */
#pragma once

#include "collector/interpreter/exact_floating.h"
#include "collector/interpreter/straight.h"
#include "collector/interpreter/targets.h"

enum {
    COST_OF_RARE_OPERATION = 4,
    COST_OF_FLOAT = 8,
    SLOWEST_STEP_NS = 32,
    MIN_STEPS_BETWEEN_CHECKS = 32,
    MAX_STEPS_BETWEEN_CHECKS = 512,
};

INLINE __u32 take_branch(Machine *machine, __u32 from, __u32 to)
{
    __u64 count = machine->trace.jump_count;
    if (to == NO_UOP || count >= TRACE_MAX_JUMPS)
        return NO_UOP;
    OPAQUE(count);
    machine->trace.jumps[count % TRACE_MAX_JUMPS] = (TraceJump){from, to};
    machine->trace.jump_count = count + 1;
    return to;
}

INLINE __u32 direct_target(Machine *machine, const Uop *uop)
{
    __u32 target = uop->target;
    return target != NO_UOP ? target : machine_end(machine, COUNTER_ENDED_NOT_DECODED);
}

INLINE __u32 branch(Machine *machine, const Uop *uop, __u32 index, Value flags)
{
    if (flags.unknown & uop->aux)
        return machine_end(machine, COUNTER_ENDED_UNKNOWN_BRANCH);
    if (!condition_holds(uop, flags))
        return index + 1;
    return take_branch(machine, index, direct_target(machine, uop));
}

INLINE bool push(Machine *machine, Value value)
{
    machine->slots[SLOT_RSP].bits -= 8;
    return memory_store(machine, slot_value(machine, SLOT_RSP), 0, value);
}

INLINE bool pop(Machine *machine, Value *value)
{
    Value top = slot_value(machine, SLOT_RSP);
    machine->slots[SLOT_RSP].bits = top.bits + 8;
    return memory_load(machine, top, 0, value);
}

/* No flags are computed for a call or a return to pass on, so it must not pass on stale ones. */
INLINE void forget_flags(Machine *machine)
{
    machine->slots[SLOT_FLAGS].unknown = ALL_FLAGS | FLAG_PARITY;
}

INLINE bool push_return(Machine *machine, const Uop *uop, __u32 index)
{
    __u64 address = machine->slots[SLOT_BASE].bits + uop->imm;
    remember_target(machine, address, index + 1);
    forget_flags(machine);
    return push(machine, (Value){address, 0});
}

/* Returns its cost, or STOP. */
OUT_OF_LINE int machine_run_rare(Machine *machine, const Uop *uop)
{
    if (!machine || !uop)
        return STOP;
    Value a = operand_a(machine, uop), b = operand_b(machine, uop), result;
    __u64 shift = size_shift(uop);
    switch (uop->operation) {
    case UOP_FLAGS_FLOAT:
        machine->slots[SLOT_FLAGS] = flags_of_floats(a, b, shift & 32);
        return COST_OF_RARE_OPERATION;
    case UOP_MATCH_STRINGS:
        machine->slots[SLOT_RCX] = match_strings(&machine->slots[uop->a], &machine->slots[uop->b],
                                                 uop->aux, &machine->slots[SLOT_FLAGS]);
        return COST_OF_FLOAT;
    case UOP_SPREAD_BITS:
        a = value_right(a, uop->aux & 63);
        result = (Value){spread_bits(a.bits, shift), spread_bits(a.unknown, shift)};
        shift = 0;
        break;
    case UOP_ELEMENTS:
        machine->slots[uop->dst] = each_element(uop->aux, a, b, shift);
        return COST_OF_FLOAT;
    case UOP_TERNARY:
        result = ternary_logic(a, b, slot_value(machine, (__u8)uop->condition), uop->aux);
        break;
    case UOP_SHUFFLE_BYTES:
        result = shuffled_bytes(&machine->slots[uop->a], b);
        break;
    case UOP_CLEAR_UPPER:
        for (int slot = SLOT_VECTOR + 2; slot < SLOT_WIDE_VECTOR; slot += NARROW_LANES)
            machine->slots[slot] = machine->slots[slot + 1] = (Value){0, 0};
        return COST_OF_RARE_OPERATION;
    case UOP_LOW_BITS:
        result = value_and(a, (Value){(__u8)b.bits < 64 ? ~(ALL_BITS << (b.bits & 63)) : ALL_BITS,
                                      (__u8)b.unknown ? ALL_BITS : 0});
        break;
    case UOP_MULTIPLY_HIGH:
        result = multiply_high(a, b, shift, uop->aux);
        break;
    case UOP_DIVIDE:
        machine->trace.divisions++;
        if (!divide(&machine->slots[SLOT_RAX], &machine->slots[SLOT_RDX], a, shift, uop->aux))
            return machine_stop(machine, COUNTER_ENDED_FAULT);
        return COST_OF_RARE_OPERATION;
    case UOP_SWAP_BYTES:
        result =
            value_right((Value){__builtin_bswap64(a.bits), __builtin_bswap64(a.unknown)}, shift);
        break;
    case UOP_TRAILING_ZEROS:
    case UOP_LEADING_ZEROS:
        if (uop->aux && !((a.bits & ~a.unknown) << shift)) {
            machine->slots[uop->dst] = UNKNOWN_VALUE;
            return COST_OF_RARE_OPERATION;
        }
        result = uop->operation == UOP_TRAILING_ZEROS ? trailing_zeros(a, shift)
                                                      : leading_zeros(a, shift);
        break;
    case UOP_COUNT_ONES:
        result = (Value){count_ones(a.bits << shift), a.unknown << shift ? ALL_BITS : 0};
        break;
    default:
        return machine_stop(machine, COUNTER_ENDED_INSTRUCTION);
    }
    machine->slots[uop->dst] = value_cut(result, shift);
    return COST_OF_RARE_OPERATION;
}

/* The range of the result, from machine->operands into machine->transfer. */
OUT_OF_LINE int machine_bound_float(Machine *machine, __u32 operation, __u64 shift,
                                    __u64 from_shift)
{
    if (!machine)
        return STOP;
    Value result = float_result(operation, value_at(&machine->operands[0]),
                                value_at(&machine->operands[1]), shift & 32, from_shift & 32);
    machine->transfer = value_cut(result, shift & 32);
    charge(machine, COST_OF_FLOAT);
    return 0;
}

INLINE Value bounded(Machine *machine, __u32 operation, Value a, Value b, __u64 shift,
                     __u64 from_shift)
{
    /* Doubt in the exponent is common, and not worth a call. */
    if ((a.unknown | b.unknown) << from_shift >> 61 & 1)
        return value_cut(UNKNOWN_VALUE, shift);
    machine->operands[0] = a;
    machine->operands[1] = b;
    machine_bound_float(machine, operation, shift, from_shift);
    return value_at(&machine->transfer);
}

/* Of the elements that begin at `bit`, into machine->transfer. */
OUT_OF_LINE int machine_run_exact(Machine *machine, const Uop *uop, __u64 bit)
{
    if (!machine || !uop)
        return STOP;
    Value result = exact_result(uop, value_right(operand_a(machine, uop), bit & 32),
                                value_right(operand_b(machine, uop), bit & 32), uop->shift & 32,
                                uop->condition & 32);
    machine->transfer = value_cut(result, uop->shift & 32);
    charge(machine, COST_OF_FLOAT);
    return 0;
}

INLINE Value run_float(Machine *machine, const Uop *uop)
{
    machine->trace.divisions += (1 << FLOAT_DIVIDE | 1 << FLOAT_ROOT) >> uop->aux % 32 & 1;
    bool is_packed = uop->aux & FLOAT_PACKED;
    if (rounds_to_nearest(machine)) {
        machine_run_exact(machine, uop, 0);
        Value low = value_at(&machine->transfer);
        if (is_packed && uop->shift) {
            machine_run_exact(machine, uop, 32);
            return value_or(low, value_left(value_at(&machine->transfer), 32));
        }
        if (!low.unknown)
            return low;
    }
    /* The ranges of a whole vector would take long, and seldom decide a branch. */
    if (is_packed)
        return UNKNOWN_VALUE;
    return bounded(machine, uop->aux, operand_a(machine, uop), operand_b(machine, uop),
                   uop->shift & 32, uop->condition & 32);
}

OUT_OF_LINE int machine_run_fused(Machine *machine, const Uop *uop)
{
    if (!machine || !uop)
        return STOP;
    __u64 shift = uop->shift & 32;
    Value a = operand_a(machine, uop), b = operand_b(machine, uop), result = UNKNOWN_VALUE;
    Value c = slot_value(machine, (__u8)uop->condition);
    if (rounds_to_nearest(machine))
        result = exact_fused_result(uop->aux, a, b, c, shift);
    if (result.unknown) {
        /* The range from two roundings holds the result of one. */
        a.bits ^= uop->aux & FUSED_NEGATES_PRODUCT ? SIGN_BIT >> shift : 0;
        result = bounded(machine, uop->aux & FUSED_NEGATES_ADDEND ? FLOAT_SUBTRACT : FLOAT_ADD,
                         bounded(machine, FLOAT_MULTIPLY, a, b, shift, shift), c, shift, shift);
    }
    machine->slots[uop->dst] = value_cut(result, shift);
    return COST_OF_FLOAT;
}

/* No carry spreads doubt in what is only a move or a shift. */
INLINE Value doubtful_sum(const Machine *machine, const Uop *uop)
{
    __u64 bits = operand_sum(machine, uop), unknown = slot_value(machine, uop->b).unknown;
    if (uop->a == SLOT_ZERO && !uop->imm && !(uop->target & (uop->target - 1)))
        return (Value){bits, unknown * (__s32)uop->target};
    return carried(bits, unknown | operand_a(machine, uop).unknown);
}

INLINE __u64 likeliest_leaving(__u64 operation)
{
    TRY_FIRST(operation, BRANCH);
    TRY_FIRST(operation, JUMP);
    TRY_FIRST(operation, RETURN);
    TRY_FIRST(operation, CALL);
    TRY_FIRST(operation, LOAD);
    TRY_FIRST(operation, JUMP_INDIRECT);
    TRY_FIRST(operation, GOTO);
    TRY_FIRST(operation, STORE);
    return operation;
}

#define A operand_a(machine, uop)
#define B operand_b(machine, uop)

/* Runs what the inner loop has left. Returns the next micro-op, or NO_UOP with the reason in the
 * trace. */
INLINE __u32 run_leaving(Machine *machine, const Uop *uop, __u32 index)
{
    Value value;
    switch (likeliest_leaving(uop->operation)) {
    case UOP_BRANCH:
        return branch(machine, uop, index, slot_value(machine, SLOT_FLAGS));
    case UOP_CALL:
        if (!push_return(machine, uop, index))
            return NO_UOP;
        __attribute__((fallthrough));
    case UOP_JUMP:
        return take_branch(machine, index, direct_target(machine, uop));
    case UOP_CALL_INDIRECT:
        if (!push_return(machine, uop, index))
            return NO_UOP;
        __attribute__((fallthrough));
    case UOP_JUMP_INDIRECT:
        return take_branch(machine, index, find_target(machine, A));
    case UOP_RETURN:
        if (!pop(machine, &value))
            return NO_UOP;
        machine->slots[SLOT_RSP].bits += uop->imm;
        forget_flags(machine);
        return take_branch(machine, index, find_target(machine, value));
    case UOP_LOAD:
        if (!memory_load(machine, operand_address(machine, uop), size_shift(uop), &value))
            return NO_UOP;
        break;
    case UOP_STORE:
        return memory_store(machine, operand_address(machine, uop), size_shift(uop),
                            operand_data(machine, uop))
                   ? index + 1
                   : NO_UOP;
    case UOP_PUSH:
        return push(machine, B) ? index + 1 : NO_UOP;
    case UOP_POP:
        if (!pop(machine, &value))
            return NO_UOP;
        break;
    case UOP_COMPARE:
        machine->slots[SLOT_FLAGS] = flags_of_doubtful_comparison(A, B, size_shift(uop));
        return index + 1;
    case UOP_ADDRESS:
        value = value_cut(doubtful_sum(machine, uop), size_shift(uop));
        break;
    case UOP_END:
        return machine_end(machine, uop->aux);
    case UOP_GOTO_IF_ZERO:
        if (A.unknown)
            return machine_end(machine, COUNTER_ENDED_UNKNOWN_BRANCH);
        return A.bits ? index + 1 : direct_target(machine, uop);
    case UOP_GOTO:
        return direct_target(machine, uop);
    case UOP_BRANCH_ON_COUNT:
        value = slot_value(machine, SLOT_RCX);
        return branch(machine, uop, index, flags_of_and(value, value, 0));
    case UOP_FLOAT:
        value = run_float(machine, uop);
        break;
    case UOP_FUSED:
        return charge(machine, machine_run_fused(machine, uop)) ? index + 1 : NO_UOP;
    case UOP_PACKED_EQUAL ... UOP_PACKED_SUBTRACT:
        value = packed(uop->operation, A, B, size_shift(uop), uop->aux);
        break;
    case UOP_GATHER_SIGNS:
        value = value_or(A, value_left(gathered_signs(B, size_shift(uop)), uop->aux & 63));
        break;
    default:
        return charge(machine, machine_run_rare(machine, uop)) ? index + 1 : NO_UOP;
    }
    machine->slots[uop->dst] = value;
    return index + 1;
}

#undef A
#undef B

/* What the loop keeps in registers. */
typedef struct {
    __u32 uop; /* the next to run */
    __s32 steps;
} Position;

/* Read from memory, so that the verifier takes it for any position and need not follow the loop. */
INLINE Position machine_resume(const Machine *machine)
{
    return (Position){*(const volatile __u32 *)&machine->trace.last_uop,
                      *(const volatile __s32 *)&machine->trace.steps};
}

/* Sets the next checkpoint, near enough that slow steps cannot go far past the time limit. */
INLINE bool machine_has_time(Machine *machine, __s32 steps)
{
    __s64 left_ns = platform_ns_left(machine);
    if (left_ns <= 0 || steps >= machine->budget)
        return false;
    __u64 stretch = (__u64)left_ns / SLOWEST_STEP_NS + MIN_STEPS_BETWEEN_CHECKS;
    __s32 next = steps + (stretch < MAX_STEPS_BETWEEN_CHECKS ? stretch : MAX_STEPS_BETWEEN_CHECKS);
    machine->checkpoint = next < machine->budget ? next : machine->budget;
    return true;
}

/* Runs a few micro-ops, and says whether to go on. */
INLINE bool machine_advance(Machine *machine, const CodeCache *cache, Position *position)
{
    int count = run_straight_on(machine, &cache->uops[position->uop % MAX_UOPS]);
    count = unbounded(machine, count);
    position->uop += count;
    position->steps += count;
    if (count != MAX_STRAIGHT_UOPS) {
        const Uop *uop = &cache->uops[position->uop % MAX_UOPS];
        OPAQUE(uop);
        __u32 next = run_leaving(machine, uop, position->uop);
        if (next == NO_UOP)
            return false;
        position->uop = next;
        position->steps++;
    }
    return position->steps < machine->checkpoint || machine_has_time(machine, position->steps);
}

INLINE void machine_suspend(Machine *machine, Position position)
{
    machine->trace.last_uop = position.uop;
    machine->trace.steps = position.steps;
}
