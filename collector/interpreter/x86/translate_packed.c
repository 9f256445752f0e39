/* Vector logic, integer arithmetic and comparisons, and AVX-512's mask registers. */
#include <glib.h>

#include "collector/interpreter/x86/lanes.h"

/* The predicates of vpcmp. Those from 4 up are the opposites. */
enum {
    IS_EQUAL = 0,
    IS_LESS_OR_EQUAL = 2,
    IS_FALSE = 3,
    OPPOSITE = 4,
    IS_GREATER = OPPOSITE + IS_LESS_OR_EQUAL,
};

/* With the same register twice, many idioms do not depend on its value, which may be unknown. */
static void read_pair(const VectorForm *form, bool cancels, Lanes *left, Lanes *right)
{
    *left = read_lanes(form, form->left);
    *right = read_lanes(form, form->right);
    for (unsigned lane = 0; cancels && lane < MAX_LANES; lane++)
        if (left->slots[lane] == right->slots[lane])
            left->slots[lane] = right->slots[lane] = SLOT_ZERO;
}

static void each_lane(const VectorForm *form, Operation operation, unsigned bits, uint8_t aux)
{
    bool cancels =
        operation == UOP_XOR || operation == UOP_AND_NOT || operation == UOP_PACKED_SUBTRACT;
    Lanes left, right;
    read_pair(form, cancels, &left, &right);
    for (unsigned lane = 0; lane < form->lanes; lane++)
        if (left.slots[lane] != SLOT_ZERO)
            left.slots[lane] = compute(form->emitter, operation, left.slots[lane],
                                       slot_input(right.slots[lane]), bits, aux);
    write_lanes(form, left);
}

static void bitwise(const VectorForm *form)
{
    each_lane(form, form->detail, 64, 0);
}

static void arithmetic(const VectorForm *form)
{
    each_lane(form, form->detail, form->element_bits, 0);
}

static void extreme(const VectorForm *form)
{
    each_lane(form, UOP_PACKED_LEAST, form->element_bits, form->detail);
}

static void one_by_one(const VectorForm *form)
{
    each_lane(form, UOP_ELEMENTS, form->element_bits, form->detail);
}

/* Each 16 bytes of the result come from those of the left operand, and then of the right. */
static void narrow(const VectorForm *form)
{
    Lanes operands[2], result = {0};
    read_pair(form, false, &operands[0], &operands[1]);
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        const uint8_t *pair = &operands[lane % 2].slots[lane / 2 * 2];
        result.slots[lane] =
            compute_packed(form, UOP_ELEMENTS, pair[0], pair[1], ELEMENT_NARROWED + form->detail);
    }
    write_lanes(form, result);
}

static void multiply_low_halves(const VectorForm *form)
{
    Emitter *emitter = form->emitter;
    Lanes left, right;
    read_pair(form, false, &left, &right);
    uint8_t factor = new_temporary(emitter);
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        uint8_t product = compute(emitter, UOP_MOVE, 0, slot_input(left.slots[lane]), 32, 0);
        emit(emitter, UOP_MOVE, factor, 0, slot_input(right.slots[lane]), 32);
        emit(emitter, UOP_MULTIPLY, product, product, slot_input(factor), 64);
        left.slots[lane] = product;
    }
    write_lanes(form, left);
}

/* The last three operands are the two to choose from, and that whose signs choose. */
static void blend_by_signs(const VectorForm *form)
{
    Emitter *emitter = form->emitter;
    const Operand *operands = emitter->operands + emitter->instruction->operand_count - 3;
    Lanes first = read_lanes(form, &operands[0]), second = read_lanes(form, &operands[1]);
    Lanes lanes = read_lanes(form, &operands[2]);
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        uint8_t chosen =
            compute_packed(form, UOP_PACKED_LESS, lanes.slots[lane], SLOT_ZERO, PACKED_SIGNED);
        uint8_t kept = compute(emitter, UOP_AND_NOT, chosen, slot_input(first.slots[lane]), 64, 0);
        emit(emitter, UOP_AND, chosen, chosen, slot_input(second.slots[lane]), 64);
        lanes.slots[lane] = compute(emitter, UOP_OR, chosen, slot_input(kept), 64, 0);
    }
    write_lanes(form, lanes);
}

static void ternary(const VectorForm *form)
{
    const Operand *operands[] = {form->to, form->left, form->right};
    static const uint8_t input_is_clear[] = {0x0f, 0x33, 0x55};
    Lanes inputs[3], result = {0};
    for (int i = 0; i < 3; i++) {
        inputs[i] = read_lanes(form, operands[i]);
        bool matters = (form->immediate ^ form->immediate >> (4 >> i)) & input_is_clear[i];
        for (unsigned lane = 0; !matters && lane < MAX_LANES; lane++)
            inputs[i].slots[lane] = SLOT_ZERO;
    }
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        result.slots[lane] = new_temporary(form->emitter);
        Uop *uop = emit(form->emitter, UOP_TERNARY, result.slots[lane], inputs[0].slots[lane],
                        slot_input(inputs[1].slots[lane]), 64);
        uop->condition = inputs[2].slots[lane];
        uop->aux = form->immediate;
    }
    write_lanes(form, result);
}

static void shift_by_register(const VectorForm *form)
{
    uint8_t kind = form->detail == UOP_SHIFT_LEFT    ? ELEMENT_SHIFTED_LEFT
                   : form->detail == UOP_SHIFT_RIGHT ? ELEMENT_SHIFTED_RIGHT
                                                     : ELEMENT_SHIFTED_RIGHT + PACKED_SIGNED;
    Lanes lanes, count;
    read_pair(form, false, &lanes, &count);
    for (unsigned lane = 0; lane < form->lanes; lane++)
        lanes.slots[lane] =
            compute_packed(form, UOP_ELEMENTS, lanes.slots[lane], count.slots[0], kind);
    write_lanes(form, lanes);
}

/* `detail` is the scalar operation. */
static void shift(const VectorForm *form)
{
    Emitter *emitter = form->emitter;
    if (!emitter->instruction->raw.imm[0].size) {
        shift_by_register(form);
        return;
    }
    unsigned bits = form->element_bits;
    bool is_signed = form->detail == UOP_SHIFT_SIGNED, is_left = form->detail == UOP_SHIFT_LEFT;
    unsigned count = MIN(form->immediate, bits - 1);
    uint64_t element = form->immediate < bits || is_signed ? UINT64_MAX >> (64 - bits) : 0;
    uint8_t kept =
        repeated_constant(emitter, is_left ? element << count & element : element >> count, bits);
    uint8_t sign =
        is_signed ? repeated_constant(emitter, UINT64_C(1) << (bits - 1 - count), bits) : 0;
    Lanes lanes = read_lanes(form, form->right);
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        uint8_t slot = compute(emitter, is_left ? UOP_SHIFT_LEFT : UOP_SHIFT_RIGHT,
                               lanes.slots[lane], constant_input(count), 64, 63);
        emit(emitter, UOP_AND, slot, slot, slot_input(kept), 64);
        if (is_signed) {
            emit(emitter, UOP_XOR, slot, slot, slot_input(sign), 64);
            emit(emitter, UOP_PACKED_SUBTRACT, slot, slot, slot_input(sign), bits);
        }
        lanes.slots[lane] = slot;
    }
    write_lanes(form, lanes);
}

/* Only a mask register takes an inverted result. */
static void write_comparison(const VectorForm *form, Lanes lanes, bool inverts)
{
    if (is_mask(form->to)) {
        lanes.slots[0] = gather_signs(form, lanes);
        if (inverts)
            lanes.slots[0] = compute(form->emitter, UOP_XOR, lanes.slots[0], constant_input(-1),
                                     form->lanes * 64 / form->element_bits, 0);
    }
    write_lanes(form, lanes);
}

static void compare(const VectorForm *form, unsigned predicate, uint8_t signedness)
{
    Lanes left, right, result = {0};
    read_pair(form, true, &left, &right);
    unsigned kind = predicate % OPPOSITE;
    bool swaps = kind == IS_LESS_OR_EQUAL;
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        uint8_t a = (swaps ? right : left).slots[lane], b = (swaps ? left : right).slots[lane];
        Operation operation = kind == IS_EQUAL ? UOP_PACKED_EQUAL : UOP_PACKED_LESS;
        result.slots[lane] =
            kind == IS_FALSE ? SLOT_ZERO : compute_packed(form, operation, a, b, signedness);
    }
    write_comparison(form, result, (predicate >= OPPOSITE) != swaps);
}

static void compare_fixed(const VectorForm *form)
{
    compare(form, form->detail, PACKED_SIGNED);
}

static void compare_by_immediate(const VectorForm *form)
{
    compare(form, form->immediate % 8, form->detail);
}

/* `detail` is 1 to set the bits of elements that share a bit. */
static void test_elements(const VectorForm *form)
{
    Lanes left, right;
    read_pair(form, false, &left, &right);
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        uint8_t both = left.slots[lane];
        if (both != right.slots[lane])
            both = compute(form->emitter, UOP_AND, both, slot_input(right.slots[lane]), 64, 0);
        left.slots[lane] = compute_packed(form, UOP_PACKED_EQUAL, both, SLOT_ZERO, 0);
    }
    write_comparison(form, left, form->detail);
}

static void move_signs(const VectorForm *form)
{
    write_lanes(form, (Lanes){{gather_signs(form, read_lanes(form, form->right))}});
}

static uint8_t join_lanes(const VectorForm *form, Operation operation, Lanes left, Lanes right)
{
    uint8_t joined = SLOT_ZERO;
    for (unsigned lane = 0; lane < (is_mask(form->to) ? 1 : form->lanes); lane++) {
        uint8_t part = compute(form->emitter, operation, left.slots[lane],
                               slot_input(right.slots[lane]), 64, 0);
        joined = lane ? compute(form->emitter, UOP_OR, joined, slot_input(part), 64, 0) : part;
    }
    return joined;
}

/* ptest, ktest and kortest: `detail` is the operation. */
static void test_whole(const VectorForm *form)
{
    Emitter *emitter = form->emitter;
    unsigned bits = form->element_bits;
    Lanes left, right;
    read_pair(form, false, &left, &right);
    uint8_t joined = join_lanes(form, form->detail, left, right);
    emitter->flags_pending = ALL_FLAGS;
    emit_flags(emitter, UOP_FLAGS_AND, joined, slot_input(joined), bits, FLAG_ZERO);
    if (form->detail == UOP_OR)
        emit_flags(emitter, UOP_FLAGS_ADD, joined, constant_input(1), bits, FLAG_CARRY);
    else
        emit_flags(emitter, UOP_FLAGS_SUBTRACT, join_lanes(form, UOP_AND_NOT, left, right),
                   constant_input(1), bits, FLAG_CARRY);
}

static void match_strings(const VectorForm *form)
{
    Emitter *emitter = form->emitter;
    if (form->immediate & ~(MATCH_SIGNED | MATCH_EACH | MATCH_NEGATED | MATCH_NEGATES_ONLY_VALID)) {
        translate_unmodelled(emitter);
        return;
    }
    Lanes left, right;
    read_pair(form, false, &left, &right);
    emit(emitter, UOP_MATCH_STRINGS, 0, left.slots[0], slot_input(right.slots[0]), 64)->aux =
        form->immediate;
    emitter->flags_pending = 0;
}

/* `detail` is the scalar operation. */
static void mask_operation(const VectorForm *form)
{
    uint8_t a = form->detail == UOP_MOVE ? SLOT_ZERO : mask_slot(form->left->reg.value);
    uint8_t b = read_lanes(form, form->right).slots[0];
    write_lanes(form, (Lanes){{compute_packed(form, form->detail, a, b, 0)}});
}

/* knot, and with `detail` 1, kxnor. */
static void invert_mask(const VectorForm *form)
{
    Lanes left, right;
    read_pair(form, form->detail, &left, &right);
    uint8_t value = form->detail ? join_lanes(form, UOP_XOR, left, right) : right.slots[0];
    emit(form->emitter, UOP_XOR, mask_slot(form->to->reg.value), value, constant_input(-1),
         form->element_bits);
}

static void join_masks(const VectorForm *form)
{
    uint8_t low = compute_packed(form, UOP_MOVE, 0, mask_slot(form->right->reg.value), 0);
    write_lanes(form,
                (Lanes){{compute_packed(form, UOP_MERGE, low, mask_slot(form->left->reg.value),
                                        form->element_bits)}});
}

#define EACH_SIZE(rule, name, ...)                                                                 \
    rule(name##B, __VA_ARGS__, 8), rule(name##W, __VA_ARGS__, 16), rule(name##D, __VA_ARGS__, 32), \
        rule(name##Q, __VA_ARGS__, 64)
#define SIZED(name, function, detail, bits) RULE(name, function, bits, detail)
#define SIZED_WITH_VEX(name, function, detail, bits) RULE_WITH_VEX(name, function, bits, detail)
#define BITWISE(name, operation)                                                                   \
    RULE_WITH_VEX(P##name, bitwise, 64, operation),                                                \
        RULE_WITH_VEX(name##PS, bitwise, 32, operation),                                           \
        RULE_WITH_VEX(name##PD, bitwise, 64, operation),                                           \
        RULE(VP##name##D, bitwise, 32, operation), RULE(VP##name##Q, bitwise, 64, operation)
#define SATURATED(name, operation)                                                                 \
    RULE_WITH_VEX(name##USB, one_by_one, 8, operation),                                            \
        RULE_WITH_VEX(name##USW, one_by_one, 16, operation),                                       \
        RULE_WITH_VEX(name##SB, one_by_one, 8, (operation) + PACKED_SIGNED),                       \
        RULE_WITH_VEX(name##SW, one_by_one, 16, (operation) + PACKED_SIGNED)
#define EXTREME(name, kind)                                                                        \
    RULE_WITH_VEX(name##B, extreme, 8, kind), RULE_WITH_VEX(name##W, extreme, 16, kind),           \
        RULE_WITH_VEX(name##D, extreme, 32, kind), RULE(V##name##Q, extreme, 64, kind)

static const VectorRule rules[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    BITWISE(AND, UOP_AND),
    BITWISE(ANDN, UOP_AND_NOT),
    BITWISE(OR, UOP_OR),
    BITWISE(XOR, UOP_XOR),
    RULE(VPTERNLOGD, ternary, 32, 0),
    RULE(VPTERNLOGQ, ternary, 64, 0),
    EACH_SIZE(SIZED_WITH_VEX, PADD, arithmetic, UOP_PACKED_ADD),
    EACH_SIZE(SIZED_WITH_VEX, PSUB, arithmetic, UOP_PACKED_SUBTRACT),
    SATURATED(PADD, ELEMENT_SATURATED_SUM),
    SATURATED(PSUB, ELEMENT_SATURATED_DIFFERENCE),
    RULE_WITH_VEX(PMULLW, one_by_one, 16, ELEMENT_PRODUCT),
    RULE_WITH_VEX(PMULLD, one_by_one, 32, ELEMENT_PRODUCT),
    RULE_WITH_VEX(PMULHUW, one_by_one, 16, ELEMENT_HIGH_PRODUCT),
    RULE_WITH_VEX(PMULHW, one_by_one, 16, ELEMENT_HIGH_PRODUCT + PACKED_SIGNED),
    RULE_WITH_VEX(PMADDWD, one_by_one, 32, ELEMENT_PRODUCTS_OF_HALVES),
    RULE_WITH_VEX(PMULUDQ, multiply_low_halves, 64, 0),
    RULE_WITH_VEX(PACKUSWB, narrow, 8, 0),
    RULE_WITH_VEX(PACKUSDW, narrow, 16, 0),
    RULE_WITH_VEX(PACKSSWB, narrow, 8, PACKED_SIGNED),
    RULE_WITH_VEX(PACKSSDW, narrow, 16, PACKED_SIGNED),
    RULE_WITH_VEX(PBLENDVB, blend_by_signs, 8, 0),
    RULE_WITH_VEX(BLENDVPS, blend_by_signs, 32, 0),
    RULE_WITH_VEX(BLENDVPD, blend_by_signs, 64, 0),
    EXTREME(PMINU, 0),
    EXTREME(PMINS, PACKED_SIGNED),
    EXTREME(PMAXU, PACKED_REVERSED),
    EXTREME(PMAXS, PACKED_SIGNED | PACKED_REVERSED),
    RULE_WITH_VEX(PSLLW, shift, 16, UOP_SHIFT_LEFT),
    RULE_WITH_VEX(PSLLD, shift, 32, UOP_SHIFT_LEFT),
    RULE_WITH_VEX(PSLLQ, shift, 64, UOP_SHIFT_LEFT),
    RULE_WITH_VEX(PSRLW, shift, 16, UOP_SHIFT_RIGHT),
    RULE_WITH_VEX(PSRLD, shift, 32, UOP_SHIFT_RIGHT),
    RULE_WITH_VEX(PSRLQ, shift, 64, UOP_SHIFT_RIGHT),
    RULE_WITH_VEX(PSRAW, shift, 16, UOP_SHIFT_SIGNED),
    RULE_WITH_VEX(PSRAD, shift, 32, UOP_SHIFT_SIGNED),
    EACH_SIZE(SIZED_WITH_VEX, PCMPEQ, compare_fixed, IS_EQUAL),
    EACH_SIZE(SIZED_WITH_VEX, PCMPGT, compare_fixed, IS_GREATER),
    EACH_SIZE(SIZED, VPCMP, compare_by_immediate, PACKED_SIGNED),
    EACH_SIZE(SIZED, VPCMPU, compare_by_immediate, 0),
    EACH_SIZE(SIZED, VPTESTM, test_elements, 1),
    EACH_SIZE(SIZED, VPTESTNM, test_elements, 0),
    RULE_WITH_VEX(PMOVMSKB, move_signs, 8, 0),
    RULE_WITH_VEX(MOVMSKPS, move_signs, 32, 0),
    RULE_WITH_VEX(MOVMSKPD, move_signs, 64, 0),
    RULE_WITH_VEX(PCMPISTRI, match_strings, 8, 0),
    RULE_WITH_VEX(PTEST, test_whole, 64, UOP_AND),
    EACH_SIZE(SIZED, KTEST, test_whole, UOP_AND),
    EACH_SIZE(SIZED, KORTEST, test_whole, UOP_OR),
    EACH_SIZE(SIZED, KMOV, mask_operation, UOP_MOVE),
    EACH_SIZE(SIZED, KAND, mask_operation, UOP_AND),
    EACH_SIZE(SIZED, KANDN, mask_operation, UOP_AND_NOT),
    EACH_SIZE(SIZED, KOR, mask_operation, UOP_OR),
    EACH_SIZE(SIZED, KXOR, mask_operation, UOP_XOR),
    EACH_SIZE(SIZED, KNOT, invert_mask, 0),
    EACH_SIZE(SIZED, KXNOR, invert_mask, 1),
    RULE(KUNPCKBW, join_masks, 8, 0),
    RULE(KUNPCKWD, join_masks, 16, 0),
    RULE(KUNPCKDQ, join_masks, 32, 0),
};

bool translate_packed(Emitter *emitter)
{
    return apply_vector_rule(emitter, rules);
}
