/* Vector moves and shuffles. Each says where every byte of its result comes from. */
#include <glib.h>
#include <string.h>

#include "collector/interpreter/x86/lanes.h"

/* A source is a byte of the left operand, RIGHT plus a byte of the right one, or ZERO. */
enum {
    RIGHT = 64,
    ZERO = 128,
    HALF = 16, /* most shuffles work within each 16 bytes */
};

typedef int (*ByteSource)(const VectorForm *form, int byte);

static uint8_t source_slot(const Lanes operands[2], int source)
{
    return operands[source / RIGHT].slots[source % RIGHT / 8];
}

/* Puts a lane together from runs of bytes that were already side by side. */
static uint8_t assemble_lane(Emitter *emitter, const Lanes operands[2], const int sources[8])
{
    uint8_t lane = SLOT_ZERO, result = 0;
    for (int byte = 0, run = 1; byte < 8; byte += run) {
        int source = sources[byte];
        for (run = 1; byte + run < 8 && sources[byte + run] == source + run && (source + run) % 8;)
            run++;
        if (source == ZERO)
            continue;
        if (run == 8)
            return source_slot(operands, source);
        result = result ? result : new_temporary(emitter);
        Uop *merge = emit(emitter, UOP_MERGE, result, lane,
                          slot_input(source_slot(operands, source)), run * 8);
        merge->aux = byte * 8;
        merge->condition = source % 8 * 8;
        lane = result;
    }
    return lane;
}

static Lanes shuffled(const VectorForm *form, ByteSource source_of)
{
    int sources[MAX_LANES * 8] = {0};
    int size = is_vector(form->to) ? (int)form->lanes * 8 : MAX(form->to->size / 8, 8);
    bool reads[3] = {false};
    for (int byte = 0; byte < size; byte++)
        reads[(sources[byte] = source_of(form, byte)) / RIGHT] = true;
    Lanes operands[2] = {0}, result = {0};
    if (reads[0])
        operands[0] = read_lanes(form, form->left);
    if (reads[1])
        operands[1] = read_lanes(form, form->right);
    for (int lane = 0; lane < size / 8; lane++) {
        const int *bytes = &sources[lane * 8];
        bool repeats = lane && memcmp(bytes, bytes - 8, 8 * sizeof *bytes) == 0;
        result.slots[lane] =
            repeats ? result.slots[lane - 1] : assemble_lane(form->emitter, operands, bytes);
    }
    return result;
}

/* Defines a rule's function by the body that follows, in which `size` is an element's. */
#define SHUFFLE(name)                                                                              \
    static int name##_source(const VectorForm *form, int byte, int size);                          \
    static int name##_sized(const VectorForm *form, int byte)                                      \
    {                                                                                              \
        return name##_source(form, byte, form->element_bits / 8);                                  \
    }                                                                                              \
    static void name(const VectorForm *form)                                                       \
    {                                                                                              \
        write_lanes(form, shuffled(form, name##_sized));                                           \
    }                                                                                              \
    static int name##_source(const VectorForm *form G_GNUC_UNUSED, int byte, int size)

static void move_whole(const VectorForm *form)
{
    write_lanes(form, read_lanes(form, form->right));
}

SHUFFLE(move_low)
{
    return byte < size ? RIGHT + byte : ZERO;
}

/* movss and movsd keep the rest of the register, unless they load. */
SHUFFLE(move_scalar)
{
    if (byte < size)
        return RIGHT + byte;
    return is_vector(form->to) && is_vector(form->right) ? byte : ZERO;
}

static void move_scalar_unmasked(const VectorForm *form)
{
    if (form->mask)
        translate_unmodelled(form->emitter);
    else
        move_scalar(form);
}

/* movlps and movhps: `detail` is the lane. */
SHUFFLE(move_half)
{
    if (!is_vector(form->to))
        return RIGHT + form->detail * size + byte;
    return byte / size == form->detail ? RIGHT + byte % size : byte;
}

SHUFFLE(move_high_to_low)
{
    return byte < size ? RIGHT + size + byte : byte;
}

/* `detail` is 1 for the high elements. */
SHUFFLE(interleave)
{
    int element = byte % HALF / size;
    return element % 2 * RIGHT + byte / HALF * HALF + form->detail * 8 + element / 2 * size +
           byte % size;
}

/* `detail` is 1 for the odd elements. */
SHUFFLE(duplicate)
{
    return RIGHT + (byte / size / 2 * 2 + form->detail) * size + byte % size;
}

/* `detail` is the size of what is repeated. */
SHUFFLE(broadcast)
{
    return RIGHT + byte % (form->detail ? form->detail : size);
}

/* Four elements by two bits each; `detail` is where they begin in each 16 bytes. */
SHUFFLE(pick_four)
{
    int span = MAX(HALF, 4 * size), element = (byte % span - form->detail) / size;
    if (byte % span < form->detail || element >= 4)
        return RIGHT + byte;
    return RIGHT + byte / span * span + form->detail + (form->immediate >> 2 * element & 3) * size +
           byte % size;
}

/* vpermq also has a form that takes its pattern from a register. */
static void permute_lanes(const VectorForm *form)
{
    if (form->left != form->to)
        translate_unmodelled(form->emitter);
    else
        pick_four(form);
}

/* shufps and shufpd: the low half of each 16 bytes is from the left. */
SHUFFLE(pick_from_both)
{
    int choice =
        size == 4 ? form->immediate >> byte % HALF / 4 * 2 & 3 : form->immediate >> byte / 8 & 1;
    return byte % HALF / 8 * RIGHT + byte / HALF * HALF + choice * size + byte % size;
}

SHUFFLE(pick_halves)
{
    int choice = form->immediate >> byte / size * 4;
    return choice & 8 ? ZERO : (choice & 2 ? RIGHT : 0) + choice % 2 * size + byte % size;
}

SHUFFLE(blend)
{
    return (form->immediate >> byte / size % 8 & 1) * RIGHT + byte;
}

/* `detail` is -1 to the left, and 1 to the right. */
SHUFFLE(shift_bytes)
{
    int from = byte % HALF + form->detail * form->immediate * size;
    return from < 0 || from >= HALF ? ZERO : RIGHT + byte / HALF * HALF + from;
}

SHUFFLE(align)
{
    int from = byte % HALF + form->immediate * size;
    return from >= 2 * HALF ? ZERO : (from < HALF ? RIGHT : 0) + byte / HALF * HALF + from % HALF;
}

/* `detail` is the size of the part, where that is not an element. */
SHUFFLE(insert)
{
    size = form->detail ? form->detail : size;
    int place = form->immediate % (form->lanes * 8 / size);
    return byte / size == place ? RIGHT + byte % size : byte;
}

SHUFFLE(extract)
{
    size = form->detail ? form->detail : size;
    return byte < size ? RIGHT + form->immediate % (int)(form->lanes * 8 / size) * size + byte
                       : ZERO;
}

/* `detail` is the size of the narrow elements. */
SHUFFLE(widen)
{
    return byte % size < form->detail ? RIGHT + byte / size * form->detail + byte % size : ZERO;
}

static void widen_signed(const VectorForm *form)
{
    Lanes lanes = shuffled(form, widen_sized);
    uint8_t sign =
        repeated_constant(form->emitter, UINT64_C(1) << (form->detail * 8 - 1), form->element_bits);
    for (unsigned lane = 0; lane < form->lanes; lane++) {
        uint8_t slot = lanes.slots[lane];
        emit(form->emitter, UOP_XOR, slot, slot, slot_input(sign), 64);
        emit(form->emitter, UOP_PACKED_SUBTRACT, slot, slot, slot_input(sign), form->element_bits);
    }
    write_lanes(form, lanes);
}

static void shuffle_by_register(const VectorForm *form)
{
    Lanes table = read_lanes(form, form->left), lanes = read_lanes(form, form->right);
    for (unsigned lane = 0; lane < form->lanes; lane++)
        lanes.slots[lane] = compute(form->emitter, UOP_SHUFFLE_BYTES, table.slots[lane / 2 * 2],
                                    slot_input(lanes.slots[lane]), 64, 0);
    write_lanes(form, lanes);
}

static const VectorRule rules[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    RULE_WITH_VEX(MOVAPS, move_whole, 32, 0),
    RULE_WITH_VEX(MOVAPD, move_whole, 64, 0),
    RULE_WITH_VEX(MOVUPS, move_whole, 32, 0),
    RULE_WITH_VEX(MOVUPD, move_whole, 64, 0),
    RULE_WITH_VEX(MOVDQA, move_whole, 64, 0),
    RULE_WITH_VEX(MOVDQU, move_whole, 64, 0),
    RULE_WITH_VEX(MOVNTDQ, move_whole, 64, 0),
    RULE_WITH_VEX(LDDQU, move_whole, 64, 0),
    RULE(VMOVDQA32, move_whole, 32, 0),
    RULE(VMOVDQA64, move_whole, 64, 0),
    RULE(VMOVDQU8, move_whole, 8, 0),
    RULE(VMOVDQU16, move_whole, 16, 0),
    RULE(VMOVDQU32, move_whole, 32, 0),
    RULE(VMOVDQU64, move_whole, 64, 0),
    RULE_WITH_VEX(MOVD, move_low, 32, 0),
    RULE_WITH_VEX(MOVQ, move_low, 64, 0),
    RULE_WITH_VEX(MOVSS, move_scalar_unmasked, 32, 0),
    RULE_WITH_VEX(MOVSD, move_scalar_unmasked, 64, 0),
    RULE_WITH_VEX(MOVLPS, move_half, 64, 0),
    RULE_WITH_VEX(MOVLPD, move_half, 64, 0),
    RULE_WITH_VEX(MOVHPS, move_half, 64, 1),
    RULE_WITH_VEX(MOVHPD, move_half, 64, 1),
    RULE_WITH_VEX(MOVHLPS, move_high_to_low, 64, 0),
    RULE_WITH_VEX(MOVLHPS, interleave, 64, 0),
    RULE_WITH_VEX(PUNPCKLBW, interleave, 8, 0),
    RULE_WITH_VEX(PUNPCKLWD, interleave, 16, 0),
    RULE_WITH_VEX(PUNPCKLDQ, interleave, 32, 0),
    RULE_WITH_VEX(PUNPCKLQDQ, interleave, 64, 0),
    RULE_WITH_VEX(PUNPCKHBW, interleave, 8, 1),
    RULE_WITH_VEX(PUNPCKHWD, interleave, 16, 1),
    RULE_WITH_VEX(PUNPCKHDQ, interleave, 32, 1),
    RULE_WITH_VEX(PUNPCKHQDQ, interleave, 64, 1),
    RULE_WITH_VEX(UNPCKLPS, interleave, 32, 0),
    RULE_WITH_VEX(UNPCKLPD, interleave, 64, 0),
    RULE_WITH_VEX(UNPCKHPS, interleave, 32, 1),
    RULE_WITH_VEX(UNPCKHPD, interleave, 64, 1),
    RULE_WITH_VEX(MOVDDUP, duplicate, 64, 0),
    RULE_WITH_VEX(MOVSLDUP, duplicate, 32, 0),
    RULE_WITH_VEX(MOVSHDUP, duplicate, 32, 1),
    RULE(VPBROADCASTB, broadcast, 8, 0),
    RULE(VPBROADCASTW, broadcast, 16, 0),
    RULE(VPBROADCASTD, broadcast, 32, 0),
    RULE(VPBROADCASTQ, broadcast, 64, 0),
    RULE(VBROADCASTSS, broadcast, 32, 0),
    RULE(VBROADCASTSD, broadcast, 64, 0),
    RULE(VBROADCASTI128, broadcast, 64, HALF),
    RULE_WITH_VEX(PSHUFD, pick_four, 32, 0),
    RULE_WITH_VEX(PSHUFLW, pick_four, 16, 0),
    RULE_WITH_VEX(PSHUFHW, pick_four, 16, 8),
    RULE(VPERMQ, permute_lanes, 64, 0),
    RULE_WITH_VEX(SHUFPS, pick_from_both, 32, 0),
    RULE_WITH_VEX(SHUFPD, pick_from_both, 64, 0),
    RULE(VPERM2I128, pick_halves, 128, 0),
    RULE(VPERM2F128, pick_halves, 128, 0),
    RULE_WITH_VEX(PBLENDW, blend, 16, 0),
    RULE_WITH_VEX(BLENDPS, blend, 32, 0),
    RULE_WITH_VEX(BLENDPD, blend, 64, 0),
    RULE(VPBLENDD, blend, 32, 0),
    RULE_WITH_VEX(PSLLDQ, shift_bytes, 8, -1),
    RULE_WITH_VEX(PSRLDQ, shift_bytes, 8, 1),
    RULE_WITH_VEX(PALIGNR, align, 8, 0),
    RULE_WITH_VEX(PINSRB, insert, 8, 0),
    RULE_WITH_VEX(PINSRW, insert, 16, 0),
    RULE_WITH_VEX(PINSRD, insert, 32, 0),
    RULE_WITH_VEX(PINSRQ, insert, 64, 0),
    RULE(VINSERTI128, insert, 64, HALF),
    RULE(VINSERTF128, insert, 64, HALF),
    RULE_WITH_VEX(PEXTRB, extract, 8, 0),
    RULE_WITH_VEX(PEXTRW, extract, 16, 0),
    RULE_WITH_VEX(PEXTRD, extract, 32, 0),
    RULE_WITH_VEX(PEXTRQ, extract, 64, 0),
    RULE(VEXTRACTI128, extract, 64, HALF),
    RULE(VEXTRACTF128, extract, 64, HALF),
    RULE_WITH_VEX(PMOVZXBW, widen, 16, 1),
    RULE_WITH_VEX(PMOVZXBD, widen, 32, 1),
    RULE_WITH_VEX(PMOVZXWD, widen, 32, 2),
    RULE_WITH_VEX(PMOVZXDQ, widen, 64, 4),
    RULE_WITH_VEX(PMOVSXBW, widen_signed, 16, 1),
    RULE_WITH_VEX(PMOVSXWD, widen_signed, 32, 2),
    RULE_WITH_VEX(PMOVSXDQ, widen_signed, 64, 4),
    RULE_WITH_VEX(PSHUFB, shuffle_by_register, 8, 0),
};

bool translate_shuffle(Emitter *emitter)
{
    if (emitter->instruction->mnemonic != ZYDIS_MNEMONIC_VZEROUPPER)
        return apply_vector_rule(emitter, rules);
    emit(emitter, UOP_CLEAR_UPPER, 0, 0, constant_input(0), 64);
    return true;
}
