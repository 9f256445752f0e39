/* What each instruction of x86-64 does to the flow of control. */
#include "binary/code/flow.h"

#include "binary/x86/decode.h"

static Flow branch(const ZydisDecodedInstruction *instruction, TransferKind kind)
{
    if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return (Flow){.class = FLOW_BARRIER, .length = instruction->length};
    return (Flow){FLOW_BRANCH, kind, instruction->length,
                  instruction->raw.imm[0].is_relative ? instruction->raw.imm[0].value.s : 0};
}

Flow flow_decode(const uint8_t *bytes, size_t size)
{
    ZydisDecodedInstruction instruction;
    if (!x86_decode(bytes, size, &instruction))
        return (Flow){.class = FLOW_BARRIER, .length = 1};

    bool direct = instruction.raw.imm[0].is_relative;
    switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return branch(&instruction, direct ? TRANSFER_JUMP : TRANSFER_INDIRECT_JUMP);
    case ZYDIS_MNEMONIC_CALL:
        return branch(&instruction, direct ? TRANSFER_CALL : TRANSFER_INDIRECT_CALL);
    case ZYDIS_MNEMONIC_RET:
        return branch(&instruction, TRANSFER_RETURN);
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_UIRET:
        return (Flow){.class = FLOW_BARRIER, .length = instruction.length};
    default:
        /* Zydis files xbegin and xend with the conditional branches, but they decide nothing. */
        if (instruction.meta.category == ZYDIS_CATEGORY_COND_BR && direct &&
            instruction.mnemonic != ZYDIS_MNEMONIC_XBEGIN)
            return branch(&instruction, TRANSFER_TAKEN);
        return (Flow){.class = FLOW_PLAIN, .length = instruction.length};
    }
}

MoveCondition instruction_move_condition(const uint8_t *bytes, size_t size)
{
    /* For each pair of condition codes. Overflow and parity are no comparisons. */
    static const InstructionKind kinds[] = {INSTRUCTION_ANY,           INSTRUCTION_MOVE_IF_LESS,
                                            INSTRUCTION_MOVE_IF_EQUAL, INSTRUCTION_MOVE_IF_LESS,
                                            INSTRUCTION_MOVE_IF_LESS,  INSTRUCTION_ANY,
                                            INSTRUCTION_MOVE_IF_LESS,  INSTRUCTION_MOVE_IF_LESS};
    ZydisDecodedInstruction instruction;
    if (!x86_decode(bytes, size, &instruction) ||
        (instruction.meta.category != ZYDIS_CATEGORY_CMOV &&
         instruction.meta.category != ZYDIS_CATEGORY_SETCC))
        return (MoveCondition){INSTRUCTION_ANY, false};
    return (MoveCondition){kinds[instruction.opcode % 16 / 2], instruction.opcode % 2};
}

const char *instruction_name(const uint8_t *bytes, size_t size)
{
    ZydisDecodedInstruction instruction;
    if (!x86_decode(bytes, size, &instruction))
        return "invalid";
    return ZydisMnemonicGetString(instruction.mnemonic);
}
