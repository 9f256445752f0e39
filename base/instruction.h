/*
 * How single instructions behaved, beyond how often they ran: where loads read, and whether history
 * predicts a branch or a conditional move. The plugin includes this, so it needs no GLib.
 */
#pragma once

#include "base/transfer.h"

/* Databases store these numbers. */
typedef enum {
    INSTRUCTION_ANY = 0, /* stands for its whole module, and has only a time */
    INSTRUCTION_LOAD = 1,
    INSTRUCTION_PREFETCH = 2,
    /* A conditional move, or any other instruction that turns a comparison into a value. */
    INSTRUCTION_MOVE_IF_EQUAL = 3,
    INSTRUCTION_MOVE_IF_LESS = 4,
    INSTRUCTION_BRANCH = 5, /* never stored, since the partial paths tell of it */
    INSTRUCTION_KINDS,
} InstructionKind;

/* As JSON spells them. */
extern const char *const instruction_kind_names[INSTRUCTION_KINDS];

enum {
    MAX_SPREAD_BITS = 48,
    MAX_STRIDE = 2047,
    MAX_LOAD_BYTES = 8, /* a wider load counts as several */
};

/* What watched samples showed. All but the size and the stride add up. */
typedef struct {
    CodeAddress address;
    uint32_t kind;        /* an InstructionKind */
    uint16_t size;        /* of a load, in bytes */
    int16_t stride;       /* the distance that it repeated most, or 0 */
    uint64_t runs;        /* a load's first in each sample is left out */
    uint64_t fresh;       /* those that read memory which their sample had not touched */
    uint64_t strided;     /* those that moved on by the stride */
    uint64_t spread_bits; /* for each fresh run, the bits of the longest distance in its sample */
    uint64_t held;        /* the runs of a move that found equal, or less */
    uint64_t missed;      /* those that history did not predict */
    double time;          /* of all samples that began just after a load */
} InstructionTally;

/* The same as shares, for people and compilers. */
typedef struct {
    CodeAddress address;
    uint32_t kind, size;
    int64_t stride;
    uint64_t runs;
    double spread;                             /* in bytes */
    double time, fresh, strided, held, missed; /* `held` is `taken` for a branch */
} InstructionProfile;

/* `time` is what the tally's time is a share of. */
InstructionProfile instruction_profile_of(const InstructionTally *tally, double time);

static inline bool instruction_has_address(const InstructionProfile *instruction)
{
    return instruction->kind == INSTRUCTION_LOAD || instruction->kind == INSTRUCTION_PREFETCH;
}

/* Its addresses range over more memory than a core's own caches hold. */
bool instruction_is_scattered(const InstructionProfile *instruction);

/*
 * It is scattered, and takes a share of the time that is worth a prefetch. A prefetch that is
 * scattered counts too: it shows a stall that the profiled build had already mended.
 */
bool instruction_stalls(const InstructionProfile *instruction);

bool instruction_is_strided(const InstructionProfile *instruction);

/* Of a branch or a move. */
bool instruction_is_unpredictable(const InstructionProfile *instruction);

/* The share of its rarer outcome. */
double instruction_balance(const InstructionProfile *instruction);
