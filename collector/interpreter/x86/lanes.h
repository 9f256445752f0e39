/* Splits the operands of a vector instruction into lanes of 64 bits, each of which is a slot. */
#pragma once

#include "collector/interpreter/x86/emitter.h"

typedef struct {
    uint8_t slots[MAX_LANES];
} Lanes;

typedef struct {
    Emitter *emitter;
    const Operand *to, *left, *right; /* a two-operand form reads `to` as `left` */
    uint8_t immediate;
    uint8_t mask;   /* the slot of its mask register, or 0 */
    unsigned lanes; /* of its widest operand, and at least 2 */
    unsigned element_bits;
    int detail; /* from the rule; its meaning is up to the rule's function */
} VectorForm;

/* A table of these is indexed by mnemonic. */
typedef struct {
    void (*translate)(const VectorForm *form);
    uint8_t element_bits;
    int16_t detail;
} VectorRule;

#define RULE(name, ...) [ZYDIS_MNEMONIC_##name] = {__VA_ARGS__}
#define RULE_WITH_VEX(name, ...) RULE(name, __VA_ARGS__), RULE(V##name, __VA_ARGS__)

/* Fails where there is no rule, and for MMX, embedded broadcasts and the top of zmm0 to zmm15. */
bool apply_vector_rule(Emitter *emitter, const VectorRule rules[ZYDIS_MNEMONIC_MAX_VALUE + 1]);

/* Of a register of any kind, or of memory. */
Lanes read_lanes(const VectorForm *form, const Operand *operand);
/* To form->to, under the mask. The instruction may read no temporary of `lanes` afterwards. */
void write_lanes(const VectorForm *form, Lanes lanes);

/* Works on each element of one lane, into a new temporary. */
uint8_t compute_packed(const VectorForm *form, Operation operation, uint8_t a, uint8_t b,
                       uint8_t aux);

/* The top bit of each element, side by side in one slot. */
uint8_t gather_signs(const VectorForm *form, Lanes lanes);
