/* Code addresses, and the transfers of control between them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An ELF virtual address in the low 48 bits, and above them an index into a list of modules. */
typedef uint64_t CodeAddress;

#define NO_CODE_ADDRESS UINT64_MAX

enum {
    CODE_ADDRESS_BITS = 48,
    MAX_MODULES = 1 << (64 - CODE_ADDRESS_BITS),
};

static inline CodeAddress code_address(uint32_t module, uint64_t address)
{
    return (uint64_t)module << CODE_ADDRESS_BITS | address;
}

static inline uint32_t code_module(CodeAddress code)
{
    return code >> CODE_ADDRESS_BITS;
}

static inline uint64_t code_vaddr(CodeAddress code)
{
    return code & ((UINT64_C(1) << CODE_ADDRESS_BITS) - 1);
}

/* Databases store these numbers. */
typedef enum {
    TRANSFER_NOT_TAKEN = 0,
    TRANSFER_TAKEN = 1,
    TRANSFER_INDIRECT_JUMP = 2,
    TRANSFER_INDIRECT_CALL = 3,
    TRANSFER_JUMP = 4,
    TRANSFER_CALL = 5,
    TRANSFER_RETURN = 6,
    TRANSFER_KINDS,
} TransferKind;

/* As JSON spells them. */
extern const char *const transfer_kind_names[TRANSFER_KINDS];

typedef struct {
    CodeAddress from; /* the branch instruction */
    CodeAddress to;   /* the instruction that ran next */
    uint32_t kind;    /* a TransferKind */
    uint32_t length;  /* of the branch instruction: a call returns to from + length */
} Transfer;

/* Edges are the transfers that decide something. */
static inline bool transfer_is_edge(const Transfer *transfer)
{
    return transfer->kind <= TRANSFER_INDIRECT_CALL;
}

static inline bool transfer_is_call(const Transfer *transfer)
{
    return transfer->kind == TRANSFER_CALL || transfer->kind == TRANSFER_INDIRECT_CALL;
}

/* A taken branch that an import could not tie to paths. It is stored as a jump of no length. */
static inline bool transfer_is_unread(const Transfer *transfer)
{
    return transfer->length == 0;
}

/* A taken branch, as hardware records it. */
typedef struct {
    uint64_t from, to;
} Branch;
