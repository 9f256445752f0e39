/*
 * The look-ahead interpreter. From a thread's registers it works out the branches that the thread
 * is about to take, without changing or stopping the thread.
 *
 * It cannot know everything: BPF cannot read the vector registers, some pages are not resident, and
 * many instructions are not modelled. So it computes with partly unknown values (value.h), and it
 * keeps one invariant:
 *
 *     Each bit of a slot or of the private memory (memory.h) that is marked as known has the value
 *     that it will have in the thread when the thread reaches the same instruction.
 *
 * That holds at the start, when all that was not read from the thread is marked unknown. Each
 * micro-op keeps it, because it calls a bit of its result known only if no unknown bit can change
 * it. An instruction that is not modelled makes all that it writes unknown. If we cannot tell what
 * it writes, as for a system call, the look-ahead ends. (Dead flags are left stale.)
 *
 * A branch is followed only if its condition and its target are known, and otherwise the look-ahead
 * ends. So by induction each branch of a trace is one that the thread takes. It never guesses,
 * because a short trace only loses some yield, while a wrong one would teach a compiler a path that
 * does not exist. The one assumption is that nothing else intervenes in those few microseconds. If
 * a signal or another thread's store does, the trace is what the thread would have run without it.
 *
 * A platform calls machine_reset(), arch_load_vectors() if it has them, and machine_enter(). It
 * then calls machine_advance() until that returns false, and does so again for as long as
 * machine_follow() returns true. In any case it ends with machine_leave().
 */
#pragma once

#include "collector/interpreter/fast_path.h"
#include "collector/interpreter/floating.h"
#include "collector/interpreter/packed.h"
#include "collector/interpreter/targets.h"
#include "collector/interpreter/watch.h"

enum {
    SLOWEST_STEP_NS = 64,
    MIN_STEPS_BETWEEN_CHECKS = 32,
    MAX_STEPS_BETWEEN_CHECKS = 512,
};

INLINE __u32 take_branch(Machine *machine, const CodeCache *cache, const Uop *from, __u32 to)
{
    __u64 count = machine->trace.jump_count;
    if (to == NO_UOP || count >= TRACE_MAX_JUMPS)
        return NO_UOP;
    OPAQUE(count);
    machine->trace.jumps[count % TRACE_MAX_JUMPS] =
        (TraceJump){from->position, cache->uops[to % MAX_UOPS].position};
    machine->trace.jump_count = count + 1;
    return to;
}

INLINE __u32 branch(Machine *machine, const CodeCache *cache, const Uop *uop, __u32 index,
                    Value flags)
{
    if (flags.unknown & uop->aux)
        return machine_end(machine, COUNTER_ENDED_UNKNOWN_BRANCH);
    if (!condition_holds(uop, flags))
        return index + 1;
    return take_branch(machine, cache, uop, direct_target(machine, uop));
}

/* The micro-op after a call is where it returns to, so the return needs no search. */
INLINE bool call(Machine *machine, const Uop *uop, __u32 index)
{
    __u64 address = machine->slots[SLOT_BASE].bits + uop->imm;
    remember_target(machine, address, index + 1);
    return arch_call(machine, address);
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
        machine->slots[SLOT_FLAGS] = flags_of_order(float_order(a, b, shift & 32));
        return COST_OF_RARE_OPERATION;
    case UOP_SPREAD_BITS:
        a = value_right(a, uop->aux & 63);
        result = (Value){spread_bits(a.bits, shift), spread_bits(a.unknown, shift)};
        shift = 0;
        break;
    case UOP_ELEMENTS:
        machine->slots[uop->dst] = each_element(uop->aux, a, b, shift);
        return COST_OF_FLOAT;
    case UOP_MULTIPLY_HIGH:
        result = multiply_high(a, b, shift, uop->aux);
        break;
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
        return arch_run_operation(machine, uop, a, b, shift);
    }
    machine->slots[uop->dst] = value_cut(result, shift);
    return COST_OF_RARE_OPERATION;
}

INLINE Rounding machine_rounding(const Machine *machine)
{
    return arch_rounds_to_nearest(machine) ? ROUNDING_NEAREST : ROUNDING_UNKNOWN;
}

/* Computes the element that begins at `bit`, into machine->transfer. */
OUT_OF_LINE int machine_run_float(Machine *machine, const Uop *uop, __u64 bit)
{
    if (!machine || !uop)
        return STOP;
    Value result = float_result(uop, value_right(operand_a(machine, uop), bit & 32),
                                value_right(operand_b(machine, uop), bit & 32), uop->shift & 32,
                                uop->condition & 32, machine_rounding(machine));
    machine->transfer = value_cut(result, uop->shift & 32);
    machine_charge(machine, COST_OF_FLOAT);
    return 0;
}

/* Unknown operands are common, and are not worth a call. */
INLINE Value float_element(Machine *machine, const Uop *uop, __u64 bit)
{
    __u64 unknown = operand_a(machine, uop).unknown | operand_b(machine, uop).unknown;
    if (unknown >> bit << (uop->condition & 32))
        return value_cut(UNKNOWN_VALUE, uop->shift & 32);
    machine_run_float(machine, uop, bit);
    return value_at(&machine->transfer);
}

INLINE Value run_float(Machine *machine, const Uop *uop)
{
    machine->trace.divisions += (1 << FLOAT_DIVIDE | 1 << FLOAT_ROOT) >> uop->aux % 32 & 1;
    Value low = float_element(machine, uop, 0);
    if (!(uop->aux & FLOAT_PACKED) || !uop->shift)
        return low;
    return value_or(low, value_left(float_element(machine, uop, 32), 32));
}

OUT_OF_LINE int machine_run_fused(Machine *machine, const Uop *uop)
{
    if (!machine || !uop)
        return STOP;
    Value result = fused_result(uop->aux, operand_a(machine, uop), operand_b(machine, uop),
                                slot_value(machine, (__u8)uop->condition), uop->shift & 32,
                                machine_rounding(machine));
    machine->slots[uop->dst] = value_cut(result, uop->shift & 32);
    return COST_OF_FLOAT;
}

/* A UOP_ADDRESS with unknown bits. If it is only a move or a shift, no carry can spread them. */
INLINE Value partly_known_sum(const Machine *machine, const Uop *uop)
{
    __u64 bits = operand_sum(machine, uop), unknown = slot_value(machine, uop->b).unknown;
    if (uop->a == SLOT_ZERO && !uop->imm && !(uop->target & (uop->target - 1)))
        return (Value){bits, unknown * (__s32)uop->target};
    return value_with_carries(bits, unknown | operand_a(machine, uop).unknown);
}

INLINE __u64 slow_dispatch_order(__u64 operation)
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

/* The slow path. Returns the next micro-op, or NO_UOP with the reason in the trace. */
INLINE __u32 run_slow(Machine *machine, const CodeCache *cache, const Uop *uop, __u32 index)
{
    Value value;
    switch (slow_dispatch_order(uop->operation)) {
    case UOP_BRANCH:
        return branch(machine, cache, uop, index, slot_value(machine, SLOT_FLAGS));
    case UOP_CALL:
        if (!call(machine, uop, index))
            return NO_UOP;
        __attribute__((fallthrough));
    case UOP_JUMP:
        return take_branch(machine, cache, uop, direct_target(machine, uop));
    case UOP_CALL_INDIRECT:
    case UOP_JUMP_INDIRECT:
        value = A;
        if (uop->operation == UOP_CALL_INDIRECT && !call(machine, uop, index))
            return NO_UOP;
        return take_branch(machine, cache, uop, find_target(machine, value));
    case UOP_RETURN:
        if (!arch_return(machine, uop, &value))
            return NO_UOP;
        return take_branch(machine, cache, uop, find_target(machine, value));
    case UOP_PREFETCH:
        machine_note_access(machine, uop);
        return index + 1;
    case UOP_SELECT:
        machine_note_select(machine, uop);
        value = value_cut(selected(machine, uop), size_shift(uop));
        break;
    case UOP_LOAD:
        machine->lines_before_load = machine->line_count;
        if (!memory_load(machine, operand_address(machine, uop), size_shift(uop), &value))
            return NO_UOP;
        if (machine->is_watched)
            machine_note_access(machine, uop);
        break;
    case UOP_STORE:
        return memory_store(machine, operand_address(machine, uop), size_shift(uop),
                            operand_data(machine, uop))
                   ? index + 1
                   : NO_UOP;
    case UOP_PUSH:
        return stack_push(machine, B) ? index + 1 : NO_UOP;
    case UOP_POP:
        if (!stack_pop(machine, &value))
            return NO_UOP;
        break;
    case UOP_COMPARE:
        machine->slots[SLOT_FLAGS] = flags_of_comparison(A, B, size_shift(uop));
        return index + 1;
    case UOP_ADDRESS:
        value = value_cut(partly_known_sum(machine, uop), size_shift(uop));
        break;
    case UOP_END:
        return machine_end(machine, uop->aux);
    case UOP_GOTO_IF_ZERO:
        if (A.unknown)
            return machine_end(machine, COUNTER_ENDED_UNKNOWN_BRANCH);
        return A.bits ? index + 1 : direct_target(machine, uop);
    case UOP_GOTO:
        return direct_target(machine, uop);
    case UOP_BRANCH_ON_VALUE:
        return branch(machine, cache, uop, index, flags_of_and(A, A, 0));
    case UOP_FLOAT:
        value = run_float(machine, uop);
        break;
    case UOP_FUSED:
        return machine_charge(machine, machine_run_fused(machine, uop)) ? index + 1 : NO_UOP;
    case UOP_PACKED_EQUAL ... UOP_PACKED_SUBTRACT:
        value = packed(uop->operation, A, B, size_shift(uop), uop->aux);
        break;
    case UOP_GATHER_SIGNS:
        value = value_or(A, value_left(gathered_signs(B, size_shift(uop)), uop->aux & 63));
        break;
    default:
        return machine_charge(machine, machine_run_rare(machine, uop)) ? index + 1 : NO_UOP;
    }
    machine->slots[uop->dst] = value;
    return index + 1;
}

#undef A
#undef B

INLINE void machine_reset(Machine *machine, const Registers *registers, __u32 budget,
                          bool is_watched)
{
    arch_load_registers(machine, registers);
    memory_reset(machine);
    machine->serial++;
    machine->checkpoint = 0;
    machine->segment.key = machine->has_target = 0;
    machine->budget = budget;
    machine->is_watched = is_watched;
    Trace *trace = &machine->trace;
    trace->wanted_file = trace->wanted_offset = trace->wanted_address = trace->wanted_page = 0;
    trace->steps = trace->lines = trace->divisions = 0;
    trace->end = COUNTER_ENDED_BUDGET;
    trace->attempt = ATTEMPT_ONLY;
    trace->first = trace->last = NO_POSITION;
    trace->jump_count = trace->note_count = trace->cpu_to_preempt = trace->unproven_count = 0;
}

/* What the loop keeps in registers. */
typedef struct {
    __u32 uop; /* the next to run */
    __s32 steps;
} Progress;

/* It is read from memory, so that the verifier checks the loop's body once for all places. */
INLINE Progress machine_resume(const Machine *machine)
{
    return (Progress){*(const volatile __u32 *)&machine->uop,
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
INLINE bool machine_advance(Machine *machine, const CodeCache *cache, Progress *progress)
{
    int count = run_fast_path(machine, &cache->uops[progress->uop % MAX_UOPS]);
    count = machine_unbounded(machine, count);
    progress->uop += count;
    progress->steps += count;
    if (count != MAX_FAST_UOPS) {
        const Uop *uop = &cache->uops[progress->uop % MAX_UOPS];
        OPAQUE(uop);
        __u32 next = run_slow(machine, cache, uop, progress->uop);
        if (next == NO_UOP)
            return false;
        progress->uop = next;
        progress->steps++;
    }
    return progress->steps < machine->checkpoint || machine_has_time(machine, progress->steps);
}

INLINE void machine_suspend(Machine *machine, Progress progress)
{
    machine->uop = progress.uop;
    machine->trace.steps = progress.steps;
}

/* After the inner loop: takes the branch for which it was left, if any. Says whether to go on. */
OUT_OF_LINE int machine_follow(Machine *machine)
{
    CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache || !machine->has_target)
        return false;
    machine->has_target = false;
    machine_charge(machine, COST_OF_TARGET);
    __u64 base = machine->slots[SLOT_BASE].bits;
    __u32 to = machine_resolve(machine, machine->target, machine->uop == NO_UOP);
    to = machine_unbounded(machine, to);
    Trace *trace = &machine->trace;
    Uop *from = &cache->uops[machine->uop % MAX_UOPS];
    if (machine->uop == NO_UOP) {
        trace->first = cache->uops[to % MAX_UOPS].position;
    } else if (to == NO_UOP) {
        machine_end(machine, trace->end == COUNTER_LOST_NOT_DECODED ? COUNTER_ENDED_NOT_DECODED
                                                                    : COUNTER_ENDED_FOREIGN_CODE);
    } else {
        link_branch(machine, from, base, to);
        to = uop_is_goto(from) ? to : take_branch(machine, cache, from, to);
        trace->steps++;
    }
    if (to == NO_UOP)
        return false;
    machine->uop = to;
    return (__s32)trace->steps < machine->checkpoint || machine_has_time(machine, trace->steps);
}

/* Finds the first micro-op, and says whether to go on. */
INLINE bool machine_enter(Machine *machine, const CodeTables *tables, CodeCache *cache,
                          const Registers *registers)
{
    /* A user that reads the generation later than the one that empties cannot see an older one. */
    __u64 state = cache_enter(cache);
    __u32 generation = machine->trace.generation = *(const volatile __u32 *)&tables->generation;
    state = cache_renew(cache, state, generation);
    machine->epoch = cache_epoch(state);
    machine->uop = NO_UOP;
    if (!arch_runs_64_bit_code(registers))
        return machine_end(machine, COUNTER_LOST_NOT_64_BIT);
    if (!cache_is_current(state, generation))
        return machine_end(machine, COUNTER_LOST_NOT_DECODED);
    leave_for_target(machine, arch_next_instruction(registers));
    return machine_follow(machine);
}

INLINE void machine_leave(Machine *machine, CodeCache *cache)
{
    Trace *trace = &machine->trace;
    trace->last = cache->uops[machine->uop % MAX_UOPS].position;
    if (cache_leave(cache) & STATE_SPOILED) {
        trace->first = trace->last = NO_POSITION;
        trace->jump_count = trace->note_count = 0;
        trace->end = COUNTER_LOST_NOT_DECODED;
    }
}
