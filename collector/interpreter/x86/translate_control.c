/* Branches, calls, returns and the stack. */
#include "collector/interpreter/x86/emitter.h"

static void translate_jump_or_call(Emitter *emitter, Operation direct, Operation indirect)
{
    const Operand *target = &emitter->operands[0];
    bool is_direct = target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    uint8_t slot = is_direct ? 0 : read_slot(emitter, target);
    emit(emitter, is_direct ? direct : indirect, 0, slot, constant_input((int32_t)emitter->end),
         64);
}

static void translate_counted_branch(Emitter *emitter, bool is_loop)
{
    if (is_loop)
        emit(emitter, UOP_ADDRESS, SLOT_RCX, SLOT_RCX, constant_input(-1), 64);
    Uop *branch = emit(emitter, UOP_BRANCH_ON_VALUE, 0, SLOT_RCX, constant_input(0), 64);
    set_condition(branch, CONDITION_ZERO + is_loop);
}

static bool translate_branch(Emitter *emitter)
{
    const ZydisDecodedInstruction *instruction = emitter->instruction;
    /* Intel and AMD disagree on an operand-size prefix here, unless REX.W overrules it. */
    if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        ((instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !instruction->raw.rex.W))
        return false;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        translate_jump_or_call(emitter, UOP_JUMP, UOP_JUMP_INDIRECT);
        return true;
    case ZYDIS_MNEMONIC_CALL:
        translate_jump_or_call(emitter, UOP_CALL, UOP_CALL_INDIRECT);
        return true;
    case ZYDIS_MNEMONIC_RET:
        emit(emitter, UOP_RETURN, 0, 0,
             constant_input(instruction->operand_count_visible ? emitter->operands[0].imm.value.u
                                                               : 0),
             64);
        return true;
    case ZYDIS_MNEMONIC_JRCXZ:
    case ZYDIS_MNEMONIC_LOOP:
        if (instruction->address_width != 64)
            return false;
        translate_counted_branch(emitter, instruction->mnemonic == ZYDIS_MNEMONIC_LOOP);
        return true;
    default:
        if (instruction->opcode >> 4 != 0x7 && instruction->opcode >> 4 != 0x8)
            return false;
        set_condition(emit(emitter, UOP_BRANCH, 0, 0, constant_input(0), 64),
                      instruction->opcode % 16);
        return true;
    }
}

bool translate_control(Emitter *emitter)
{
    const ZydisDecodedInstruction *instruction = emitter->instruction;
    const Operand *operand = &emitter->operands[0];
    if (instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
        return translate_branch(emitter);
    if (instruction->operand_width != 64)
        return false;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !is_general(operand))
            return false;
        emit(emitter, UOP_PUSH, 0, 0, read_operand(emitter, operand), 64);
        return true;
    case ZYDIS_MNEMONIC_POP:
        if (is_general(operand))
            emit(emitter, UOP_POP, general_slot(operand->reg.value), 0, constant_input(0), 64);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            write_operand(emitter, operand,
                          slot_input(compute(emitter, UOP_POP, 0, constant_input(0), 64, 0)));
        else
            return false;
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        emit(emitter, UOP_MOVE, SLOT_RSP, 0, slot_input(SLOT_RBP), 64);
        emit(emitter, UOP_POP, SLOT_RBP, 0, constant_input(0), 64);
        return true;
    default:
        return false;
    }
}
