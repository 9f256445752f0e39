/* Floating point, and the modes that govern it. */
#include "collector/interpreter/x86/lanes.h"

/* The order of the operands in the fused forms, such as vfmadd132sd. FUSED_ bits lie below. */
enum {
    ORDER_BIT = 2,
    ORDER_132 = 0 << ORDER_BIT,
    ORDER_213 = 1 << ORDER_BIT,
    ORDER_231 = 2 << ORDER_BIT,
};

/* The immediate of roundsd. */
enum {
    ROUND_TO_NEAREST = 0,
    ROUND_BY_MODE = 4,
};

static uint8_t low_lane(const VectorForm *form, const Operand *operand)
{
    return read_lanes(form, operand).slots[0];
}

/* The immediate of cmpsd says which orders count. Its higher bits matter only for NaNs. */
static uint32_t orders_that_hold(uint8_t predicate)
{
    static const uint8_t orders[] = {ORDER_EQUAL, ORDER_LESS, ORDER_LESS | ORDER_EQUAL, 0};
    return orders[predicate % 4] ^ (predicate & 4 ? ORDER_LESS | ORDER_EQUAL | ORDER_GREATER : 0);
}

static uint8_t compute_float(const VectorForm *form, uint8_t operation, uint8_t a, uint8_t b,
                             unsigned bits, unsigned from_bits)
{
    uint8_t result = new_temporary(form->emitter);
    Uop *uop = emit(form->emitter, UOP_FLOAT, result, a, slot_input(b), bits);
    uop->aux = operation;
    uop->condition = 64 - from_bits;
    uop->target = orders_that_hold(form->immediate);
    return result;
}

static void write_scalar(const VectorForm *form, const Operand *rest, uint8_t value)
{
    Lanes lanes = read_lanes(form, rest);
    lanes.slots[0] = form->element_bits == 64
                         ? value
                         : compute_packed(form, UOP_MERGE, lanes.slots[0], value, 0);
    write_lanes(form, lanes);
}

static void apply(const VectorForm *form, FloatOperation operation, uint8_t a, unsigned from_bits)
{
    uint8_t b = low_lane(form, form->right);
    write_scalar(form, form->left,
                 compute_float(form, operation, a, b, form->element_bits, from_bits));
}

static void binary(const VectorForm *form)
{
    if (is_mask(form->to))
        translate_unmodelled(form->emitter);
    else
        apply(form, form->detail, low_lane(form, form->left), form->element_bits);
}

static void root(const VectorForm *form)
{
    apply(form, FLOAT_ROOT, SLOT_ZERO, form->element_bits);
}

static void from_integer(const VectorForm *form)
{
    apply(form, FLOAT_FROM_INTEGER, SLOT_ZERO, form->right->size);
}

/* `detail` is the size of the operand. */
static void convert(const VectorForm *form)
{
    apply(form, FLOAT_CONVERT, SLOT_ZERO, form->detail);
}

static void round_to_whole(const VectorForm *form)
{
    bool is_nearest = form->immediate & ROUND_BY_MODE || form->immediate % 4 == ROUND_TO_NEAREST;
    apply(form, is_nearest ? FLOAT_ROUND : FLOAT_FLOOR + form->immediate % 4 - 1, SLOT_ZERO,
          form->element_bits);
}

static void to_integer(const VectorForm *form)
{
    write_lanes(form,
                (Lanes){{compute_float(form, form->detail, SLOT_ZERO, low_lane(form, form->right),
                                       form->to->size, form->element_bits)}});
}

static void fused(const VectorForm *form)
{
    static const int roles[][3] = {{0, 2, 1}, {1, 0, 2}, {1, 2, 0}};
    const int *role = roles[form->detail >> ORDER_BIT];
    uint8_t inputs[] = {low_lane(form, form->to), low_lane(form, form->left),
                        low_lane(form, form->right)};
    uint8_t result = new_temporary(form->emitter);
    Uop *uop = emit(form->emitter, UOP_FUSED, result, inputs[role[0]], slot_input(inputs[role[1]]),
                    form->element_bits);
    uop->condition = inputs[role[2]];
    uop->aux = form->detail % (1 << ORDER_BIT);
    write_scalar(form, form->to, result);
}

static void set_flags(const VectorForm *form)
{
    uint8_t a = low_lane(form, form->left), b = low_lane(form, form->right);
    emit(form->emitter, UOP_FLAGS_FLOAT, 0, a, slot_input(b), form->element_bits);
    form->emitter->flags_pending = 0;
}

/* `detail` is an operation that keeps the size of the elements. */
static void each_element(const VectorForm *form)
{
    if (is_mask(form->to)) {
        translate_unmodelled(form->emitter);
        return;
    }
    Lanes left = read_lanes(form, form->left), lanes = read_lanes(form, form->right);
    for (unsigned lane = 0; lane < form->lanes; lane++)
        lanes.slots[lane] =
            compute_float(form, form->detail | FLOAT_PACKED,
                          form->detail <= FLOAT_COMPARE ? left.slots[lane] : SLOT_ZERO,
                          lanes.slots[lane], form->element_bits, form->element_bits);
    write_lanes(form, lanes);
}

/* From elements of 32 bits to doubles. */
static void widen_elements(const VectorForm *form)
{
    Lanes narrow = read_lanes(form, form->right), lanes = {0};
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        uint8_t element = narrow.slots[lane / 2];
        if (lane % 2)
            element = compute(form->emitter, UOP_SHIFT_RIGHT, element, constant_input(32), 64, 63);
        lanes.slots[lane] = compute_float(form, form->detail, SLOT_ZERO, element, 64, 32);
    }
    write_lanes(form, lanes);
}

/* From doubles to elements of 32 bits. */
static void narrow_elements(const VectorForm *form)
{
    Lanes wide = read_lanes(form, form->right), lanes;
    for (unsigned lane = 0; lane < MAX_LANES; lane++)
        lanes.slots[lane] = SLOT_ZERO;
    for (unsigned lane = 0; lane < form->lanes; lane += 2) {
        uint8_t low = compute_float(form, form->detail, SLOT_ZERO, wide.slots[lane], 32, 64);
        uint8_t high = compute_float(form, form->detail, SLOT_ZERO, wide.slots[lane + 1], 32, 64);
        lanes.slots[lane / 2] = compute_packed(form, UOP_MERGE, low, high, 32);
    }
    write_lanes(form, lanes);
}

#define SCALAR(name, function, detail)                                                             \
    RULE_WITH_VEX(name##SS, function, 32, detail), RULE_WITH_VEX(name##SD, function, 64, detail)
#define PACKED(name, operation)                                                                    \
    RULE_WITH_VEX(name##PS, each_element, 32, operation),                                          \
        RULE_WITH_VEX(name##PD, each_element, 64, operation)
#define BOTH(name, operation) SCALAR(name, binary, operation), PACKED(name, operation)
#define FUSED_ORDER(name, order, signs)                                                            \
    RULE(name##order##SS, fused, 32, ORDER_##order | (signs)),                                     \
        RULE(name##order##SD, fused, 64, ORDER_##order | (signs))
#define FUSED(name, signs)                                                                         \
    FUSED_ORDER(name, 132, signs), FUSED_ORDER(name, 213, signs), FUSED_ORDER(name, 231, signs)

static const VectorRule rules[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    BOTH(ADD, FLOAT_ADD),
    BOTH(SUB, FLOAT_SUBTRACT),
    BOTH(MUL, FLOAT_MULTIPLY),
    BOTH(DIV, FLOAT_DIVIDE),
    BOTH(MIN, FLOAT_MINIMUM),
    BOTH(MAX, FLOAT_MAXIMUM),
    BOTH(CMP, FLOAT_COMPARE),
    SCALAR(SQRT, root, 0),
    PACKED(SQRT, FLOAT_ROOT),
    SCALAR(CVTSI2, from_integer, 0),
    SCALAR(ROUND, round_to_whole, 0),
    SCALAR(COMI, set_flags, 0),
    SCALAR(UCOMI, set_flags, 0),
    RULE_WITH_VEX(CVTSS2SD, convert, 64, 32),
    RULE_WITH_VEX(CVTSD2SS, convert, 32, 64),
    RULE_WITH_VEX(CVTTSS2SI, to_integer, 32, FLOAT_TO_INTEGER),
    RULE_WITH_VEX(CVTTSD2SI, to_integer, 64, FLOAT_TO_INTEGER),
    RULE_WITH_VEX(CVTSS2SI, to_integer, 32, FLOAT_TO_NEAREST_INTEGER),
    RULE_WITH_VEX(CVTSD2SI, to_integer, 64, FLOAT_TO_NEAREST_INTEGER),
    RULE_WITH_VEX(CVTDQ2PS, each_element, 32, FLOAT_FROM_INTEGER),
    RULE_WITH_VEX(CVTTPS2DQ, each_element, 32, FLOAT_TO_INTEGER),
    RULE_WITH_VEX(CVTPS2DQ, each_element, 32, FLOAT_TO_NEAREST_INTEGER),
    RULE_WITH_VEX(CVTPS2PD, widen_elements, 64, FLOAT_CONVERT),
    RULE_WITH_VEX(CVTDQ2PD, widen_elements, 64, FLOAT_FROM_INTEGER),
    RULE_WITH_VEX(CVTPD2PS, narrow_elements, 32, FLOAT_CONVERT),
    RULE_WITH_VEX(CVTTPD2DQ, narrow_elements, 32, FLOAT_TO_INTEGER),
    RULE_WITH_VEX(CVTPD2DQ, narrow_elements, 32, FLOAT_TO_NEAREST_INTEGER),
    FUSED(VFMADD, 0),
    FUSED(VFMSUB, FUSED_NEGATES_ADDEND),
    FUSED(VFNMADD, FUSED_NEGATES_PRODUCT),
    FUSED(VFNMSUB, FUSED_NEGATES_PRODUCT | FUSED_NEGATES_ADDEND),
};

static void set_mode(Emitter *emitter, uint8_t value, unsigned first_bit, unsigned bits)
{
    emit(emitter, UOP_MERGE, SLOT_MODES, SLOT_MODES, slot_input(value), bits)->aux = first_bit;
}

static bool translate_modes(Emitter *emitter)
{
    const Operand *operand = emitter->operands;
    switch (emitter->instruction->mnemonic) {
    case ZYDIS_MNEMONIC_STMXCSR:
    case ZYDIS_MNEMONIC_VSTMXCSR:
        write_operand(emitter, operand, slot_input(SLOT_MODES));
        return true;
    case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR:
        set_mode(emitter, read_slot(emitter, operand), 0, 32);
        set_mode(emitter, SLOT_UNKNOWN, 0, __builtin_popcount(MXCSR_STATUS));
        return true;
    case ZYDIS_MNEMONIC_FNSTCW:
        write_operand(emitter, operand,
                      slot_input(compute(emitter, UOP_SHIFT_RIGHT, SLOT_MODES,
                                         constant_input(X87_CONTROL_BIT), 64, 63)));
        return true;
    case ZYDIS_MNEMONIC_FLDCW:
        set_mode(emitter, read_slot(emitter, operand), X87_CONTROL_BIT, 16);
        /* The CPU need not keep the reserved bits. */
        set_mode(emitter, SLOT_UNKNOWN, X87_CONTROL_BIT + 6, 2);
        set_mode(emitter, SLOT_UNKNOWN, X87_CONTROL_BIT + 12, 4);
        return true;
    case ZYDIS_MNEMONIC_FLDENV:
    case ZYDIS_MNEMONIC_FNSTENV:
    case ZYDIS_MNEMONIC_FNINIT:
    case ZYDIS_MNEMONIC_FNSAVE:
    case ZYDIS_MNEMONIC_FRSTOR:
        set_mode(emitter, SLOT_UNKNOWN, X87_CONTROL_BIT, 16);
        return false;
    default:
        return false;
    }
}

bool translate_float(Emitter *emitter)
{
    const ZydisDecodedInstruction *instruction = emitter->instruction;
    /* The mask of a scalar form covers only its lowest element, and EVEX may name its own mode. */
    bool is_special = instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX &&
                      (instruction->avx.mask.mode != ZYDIS_MASK_MODE_DISABLED ||
                       instruction->avx.rounding.mode != ZYDIS_ROUNDING_MODE_INVALID);
    return translate_modes(emitter) || (!is_special && apply_vector_rule(emitter, rules));
}
