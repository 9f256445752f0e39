/* What the translators of single instructions share: operands, temporaries and flags. */
#pragma once

#include <Zydis/Zydis.h>

#include "base/counter.h"
#include "collector/interpreter/translate.h"
#include "collector/interpreter/x86/registers.h"
#include "collector/interpreter/x86/uop.h"

typedef ZydisDecodedOperand Operand;

/* Condition codes as x86 numbers them. Adding 1 gives the opposite condition. */
enum {
    CONDITION_CARRY = 2,
    CONDITION_ZERO = 4,
};

typedef struct {
    ZydisDecodedInstruction instruction;
    Operand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoded;

/* The target of a UOP_GOTO* is an index into `uops`. */
typedef struct {
    Uop uops[MAX_UOPS_PER_INSTRUCTION];
    uint32_t count;
} UopList;

/*
 * The translation of one instruction. It must decide nothing by the value of a parameter (form.h):
 * a register's number, a displacement, or an immediate that the opcode maps leave out of the key.
 */
typedef struct {
    UopList *list;
    const ZydisDecodedInstruction *instruction;
    const Operand *operands;
    uint32_t end; /* the offset of the next instruction in the segment */
    uint8_t next_temporary;
    uint8_t flags_pending; /* live flags that it writes, and that no micro-op has set yet */
    Uop *flags_uop;        /* the last of its micro-ops that sets flags, or NULL */
} Emitter;

/* A slot, or a constant if the slot is SLOT_ZERO. Bits beyond the operand's size are arbitrary. */
typedef struct {
    uint8_t slot;
    int32_t imm;
} Input;

typedef struct {
    uint8_t base, index, scale_bits;
    int32_t displacement;
} Address;

static inline Input slot_input(uint8_t slot)
{
    return (Input){slot, 0};
}

static inline Input constant_input(int32_t value)
{
    return (Input){SLOT_ZERO, value};
}

static inline ZydisAccessedFlagsMask flags_written(const ZydisDecodedInstruction *instruction)
{
    const ZydisAccessedFlags *flags = instruction->cpu_flags;
    return flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
}

/* Gives at least one micro-op. Unless it keeps the flags, those that it writes are left stale. */
void translate_instruction(const Decoded *decoded, uint32_t end, bool keeps_flags, UopList *list);
/* Sets what a form says of flags and branches. `last` is the operation of its last micro-op. */
void describe_flow(const ZydisDecodedInstruction *instruction, Operation last, Form *form);

Uop *emit(Emitter *emitter, Operation operation, uint8_t dst, uint8_t a, Input b, unsigned bits);
void emit_end(Emitter *emitter, Counter reason);
uint8_t new_temporary(Emitter *emitter);
/* Into a new temporary. */
uint8_t compute(Emitter *emitter, Operation operation, uint8_t a, Input b, unsigned bits,
                uint8_t aux);
uint8_t copy_of(Emitter *emitter, Input input);
uint8_t compute_address(Emitter *emitter, Address address, unsigned bits);
/* `element` in each piece of that size. */
uint8_t repeated_constant(Emitter *emitter, uint64_t element, unsigned bits);

bool is_general(const Operand *operand);
uint8_t general_slot(ZydisRegister reg);
bool is_vector(const Operand *operand);
uint8_t vector_slot(ZydisRegister reg);
unsigned tracked_lanes(ZydisRegister reg);
/* Sets its lanes from `first` up to the pair SLOT_ZERO or SLOT_UNKNOWN. */
void fill_lanes(Emitter *emitter, ZydisRegister reg, unsigned first, uint8_t pair);
bool is_mask(const Operand *operand);
uint8_t mask_slot(ZydisRegister reg);

Address address_of(Emitter *emitter, const Operand *operand);
void emit_access(Emitter *emitter, Operation operation, Input data, Address address, unsigned bits);

/* Of a general register, memory or an immediate. */
Input read_operand(Emitter *emitter, const Operand *operand);
uint8_t read_slot(Emitter *emitter, const Operand *operand);
void write_operand(Emitter *emitter, const Operand *operand, Input value);
/* Writes an operation's result to the operand. Returns a slot that holds the result too. */
uint8_t write_result(Emitter *emitter, const Operand *operand, Operation operation, uint8_t a,
                     Input b, uint8_t aux);

/* Sets those of the flags in `mask` that are pending. What stays pending becomes unknown. */
void emit_flags(Emitter *emitter, Operation operation, uint8_t a, Input b, unsigned bits,
                uint8_t mask);
/* `code` is the instruction set's number for a condition, 0 to 15. */
void set_condition(Uop *uop, unsigned code);

/* Each returns false, having emitted nothing, for an instruction that is not its own. */
bool translate_control(Emitter *emitter);
bool translate_integer(Emitter *emitter);
bool translate_bits(Emitter *emitter);
bool translate_shuffle(Emitter *emitter);
bool translate_packed(Emitter *emitter);
bool translate_float(Emitter *emitter); /* it may first make the x87 modes unknown */
/* Makes all that it writes unknown, or ends the look-ahead. */
void translate_unmodelled(Emitter *emitter);
