/* What one instruction does to the flow of control. Each processor has its own flow.c. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/instruction.h"
#include "binary/x86/processor.h"

typedef enum {
    FLOW_PLAIN,   /* goes on to the next instruction, as a system call does too */
    FLOW_BRANCH,  /* makes a Transfer */
    FLOW_BARRIER, /* traps, leaves by a way that is no Transfer, or is no instruction */
} FlowClass;

typedef struct {
    uint8_t class;        /* a FlowClass */
    uint8_t kind;         /* the TransferKind of a branch, when it is taken */
    uint8_t length;       /* at least 1 */
    int32_t displacement; /* of a direct branch, from its end */
} Flow;

Flow flow_decode(const uint8_t *bytes, size_t size);

/* What an instruction tests that turns a comparison into a value. */
typedef struct {
    InstructionKind kind; /* of a move, or else INSTRUCTION_ANY */
    bool is_negated;      /* it acts if the comparison does not hold */
} MoveCondition;

MoveCondition instruction_move_condition(const uint8_t *bytes, size_t size);

/* Its mnemonic. The string is static. */
const char *instruction_name(const uint8_t *bytes, size_t size);

static inline bool flow_is_direct(Flow flow)
{
    return flow.kind == TRANSFER_TAKEN || flow.kind == TRANSFER_JUMP || flow.kind == TRANSFER_CALL;
}
