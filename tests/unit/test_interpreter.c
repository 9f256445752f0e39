/*
 * The interpreter against the real CPU. Short random programs run on both from random states, and
 * every bit that the interpreter claims to know must agree. SEED and SCALE vary the run.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/random_code.h"
#include "tests/support/skip.h"
#include "tests/support/test_bed.h"
#include "tests/support/toolchain.h"

/* Each must be seen, alone, to give wholly known results. A leading + adds the VEX form. */
static const char modelled_names[] =
    "adc add and andn blsi blsmsk blsr bsf bsr bswap bt btc btr bts call cbw cdq cdqe cld cmp "
    "cmpxchg cqo cwd cwde dec div idiv imul inc jmp jrcxz lea leave loop lzcnt mov movbe movnti "
    "movsb movsw movsq movsx movsxd movzx mul mulx neg nop not or pop popcnt push ret rol ror rorx "
    "sar sarx sbb shl shld shlx shr shrd shrx std stosb stosw stosd stosq sub test tzcnt xadd xchg "
    "xor jo jno jb jnb jz jnz jbe jnbe js jns jl jnl jle jnle seto setno setb setnb setz setnz "
    "setbe setnbe sets setns setl setnl setle setnle cmovo cmovno cmovb cmovnb cmovz cmovnz cmovbe "
    "cmovnbe cmovs cmovns cmovl cmovnl cmovle cmovnle vzeroupper +andpd +andps +lddqu +movapd "
    "+movaps +movd +movdqa +movdqu +movhlps +movhpd +movhps +movlhps +movlpd +movlps +movntdq "
    "+movq +movsd +movss +movupd +movups +orpd +orps +paddq +pand +por +psubq +punpckhqdq "
    "+punpcklqdq +pxor +unpckhpd +unpcklpd +xorpd +xorps "
    "+andnpd +andnps +pandn +punpcklbw +punpcklwd +punpckldq +punpckhbw +punpckhwd +punpckhdq "
    "+unpcklps +unpckhps +movddup +movsldup +movshdup +pshufd +pshuflw +pshufhw +pshufb +shufps "
    "+shufpd +pblendw +blendps +blendpd +pslldq +psrldq +palignr +pmovzxbw +pmovzxbd +pmovzxwd "
    "+pmovzxdq +pmovsxbw +pmovsxwd +pmovsxdq +pmovmskb +movmskps +movmskpd +ptest +pinsrb +pinsrw "
    "+pinsrd +pinsrq +pextrb +pextrw +pextrd +pextrq +paddb +paddw +paddd +psubb +psubw +psubd "
    "+pcmpeqb +pcmpeqw +pcmpeqd +pcmpeqq +pcmpgtb +pcmpgtw +pcmpgtd +pcmpgtq +psllw +pslld +psllq "
    "+psrlw +psrld +psrlq +psraw +psrad +pminub +pminuw +pminud +pminsb +pminsw +pminsd +pmaxub "
    "+pmaxuw +pmaxud +pmaxsb +pmaxsw +pmaxsd bzhi vpbroadcastb vpbroadcastw vpbroadcastd "
    "vpbroadcastq vbroadcastss vbroadcastsd vbroadcasti128 vpermq vperm2i128 vperm2f128 vpblendd "
    "vinserti128 vinsertf128 vextracti128 vextractf128 +paddusb +paddusw +paddsb +paddsw +psubusb "
    "+psubusw +psubsb +psubsw +pmullw +pmulld +pmulhw +pmulhuw +pmaddwd +pmuludq +packuswb "
    "+packusdw +packsswb +packssdw +pblendvb +blendvps +blendvpd";
/* For these, the lowest bits of a mantissa may stay unknown. */
static const char float_names[] =
    "+addss +addsd +subss +subsd +mulss +mulsd +divss +divsd +minss +minsd +maxss +maxsd +sqrtss "
    "+sqrtsd +cvtsi2ss +cvtsi2sd +roundss +roundsd +comiss +comisd +ucomiss +ucomisd +cvtss2sd "
    "+cvtsd2ss +cvttss2si +cvttsd2si +pcmpistri vfmadd132ss vfmadd132sd vfmadd213ss vfmadd213sd "
    "vfmadd231ss vfmadd231sd vfmsub132ss vfmsub132sd vfmsub213ss vfmsub213sd vfmsub231ss "
    "vfmsub231sd vfnmadd132ss vfnmadd132sd vfnmadd213ss vfnmadd213sd vfnmadd231ss vfnmadd231sd "
    "vfnmsub132ss vfnmsub132sd vfnmsub213ss vfnmsub213sd vfnmsub231ss vfnmsub231sd "
    "+addps +addpd +subps +subpd +mulps +mulpd +divps +divpd +minps +minpd +maxps +maxpd +sqrtps "
    "+sqrtpd +cmpss +cmpsd +cmpps +cmppd +cvtss2si +cvtsd2si +cvtdq2ps +cvttps2dq +cvtps2dq "
    "+cvtps2pd +cvtdq2pd +cvtpd2ps +cvttpd2dq +cvtpd2dq stmxcsr";
static const char modelled_avx512_names[] =
    "vmovdqa32 vmovdqa64 vmovdqu8 vmovdqu16 vmovdqu32 vmovdqu64 vpxord vpxorq "
    "vpandd vpandq vpandnd vpandnq vpord vporq vpternlogd vpternlogq vpminuq vpminsq vpmaxuq "
    "vpmaxsq kunpckbw kunpckwd kunpckdq vpcmpb vpcmpw vpcmpd vpcmpq vpcmpub vpcmpuw vpcmpud "
    "vpcmpuq vptestmb vptestmw vptestmd vptestmq vptestnmb vptestnmw vptestnmd vptestnmq ktestb "
    "ktestw ktestd ktestq kortestb kortestw kortestd kortestq kmovb kmovw kmovd kmovq kandb kandw "
    "kandd kandq kandnb kandnw kandnd kandnq korb korw kord korq kxorb kxorw kxord kxorq knotb "
    "knotw knotd knotq kxnorb kxnorw kxnord kxnorq";

enum {
    ALONE_PER_MODELLED = 60,
    LEAST_SURE_ALONE = 3,
    MORE_ROUNDS = 20, /* for one whose states were unlucky */
    ALONE_PER_OTHER = 6,
    SEQUENCES = 16000,
    MAX_SEQUENCE = 6,
    CHANGED_WORDS = 24,
    BUDGET = 2000,
    INT3 = 0xcc,
    JUMP = 0xe9,
    PCMPISTRI = 0x63,
    /* Vector registers are loaded from here before a program, and stored here after it. */
    VECTORS = BED_DATA,
    VECTORS_SIZE = 32 * 64,
    BODY_POINTER = VECTORS + VECTORS_SIZE,
    MODE = BODY_POINTER + 8,
    MIDDLE = BED_DATA + BED_DATA_SIZE / 2,
    STATUS_FLAGS = 0xcd5,
};

typedef struct {
    uint32_t address;
    int count;
    const RandomInstruction *instructions[MAX_SEQUENCE];
} Case;

static GRand *dice;
static InstructionPool *pool;
static GArray *modelled, *cases;
static GByteArray *code;
static uint32_t prologue, epilogue, float_count;

static uint32_t roll(uint32_t sides)
{
    return g_rand_int_range(dice, 0, sides);
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
}

static uint32_t here(void)
{
    return BED_CODE_START + code->len;
}

static void append_relative(const uint8_t *opcode, size_t size, uint32_t target)
{
    g_byte_array_append(code, opcode, size);
    g_byte_array_append(code, (const uint8_t *)&(uint32_t){target - here() - 4}, 4);
}

/* Loads or stores all that the interpreter tracks: ymm0 to ymm15, zmm16 up, and the masks. */
static void append_vector_moves(bool stores)
{
    uint8_t opcode = stores ? 0x7f : 0x6f;
    for (int i = 0; i < (has_avx512() ? 32 : 16); i++) {
        uint8_t high = i & 8 ? 0 : 0x80, operands = (i & 7) << 3 | 5;
        uint8_t vex[] = {0xc5, high | 0x7e, opcode, operands};
        uint8_t evex[] = {0x62, high | 0x61, 0xfe, 0x48, opcode, operands};
        uint8_t mask[] = {0xc4, 0xe1, 0xf8, 0x90 + stores, operands};
        append_relative(i < 16 ? vex : evex, i < 16 ? sizeof vex : sizeof evex, VECTORS + 64 * i);
        if (i >= 24)
            append_relative(mask, sizeof mask, VECTORS + 64 * (i - 24) + 32);
    }
}

/* Aims its displacement at the data, and its branch at `next` or at what follows it. */
static void append_instruction(const RandomInstruction *instruction, uint32_t next_length)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    uint8_t bytes[sizeof instruction->bytes];
    memcpy(bytes, instruction->bytes, sizeof bytes);
    int64_t displacement = roll(2) ? 32 * roll(4) : roll(100);
    if (instruction->base == ZYDIS_REGISTER_RIP || instruction->base == ZYDIS_REGISTER_EIP)
        displacement += (int64_t)MIDDLE - here() - decoded->length;
    else if (instruction->base == ZYDIS_REGISTER_NONE)
        displacement += MIDDLE;
    if (decoded->raw.disp.size > 8)
        memcpy(bytes + decoded->raw.disp.offset, &displacement, decoded->raw.disp.size / 8);
    uint64_t immediate = decoded->raw.imm[0].is_relative ? next_length : random_operand(dice);
    if (decoded->opcode == PCMPISTRI)
        immediate = roll(256) & (roll(4) ? 0x3a : 0xff);
    memcpy(bytes + decoded->raw.imm[0].offset, &immediate, decoded->raw.imm[0].size / 8);
    g_byte_array_append(code, bytes, decoded->length);
}

/* EVEX has many more forms than the other encodings, and they would hardly be tried. */
static const RandomInstruction *pick(ZydisMnemonic mnemonic)
{
    const RandomInstruction *picked = instruction_pool_pick(pool, mnemonic, dice);
    int tries = has_avx512() && roll(2) ? 0 : 8;
    while (picked && picked->decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && tries-- > 0)
        picked = instruction_pool_pick(pool, mnemonic, dice);
    return picked;
}

static void add_case(const ZydisMnemonic *mnemonics, int count)
{
    Case added = {.address = here()};
    for (int i = 0; i < count; i++)
        if ((added.instructions[added.count] = pick(mnemonics[i])))
            added.count++;
    for (int i = 0; i < added.count; i++)
        append_instruction(added.instructions[i],
                           i + 1 < added.count ? added.instructions[i + 1]->decoded.length : 5);
    append_relative((const uint8_t[]){JUMP}, 1, epilogue);
    g_byte_array_append(code, (const uint8_t[]){INT3}, 1);
    if (added.count)
        g_array_append_val(cases, added);
}

static void add_modelled(const char *names)
{
    g_auto(GStrv) list = g_strsplit(names, " ", 0);
    for (char **name = list; *name; name++) {
        guint before = modelled->len;
        bool has_vex = **name == '+';
        for (ZydisMnemonic mnemonic = 1; mnemonic <= ZYDIS_MNEMONIC_MAX_VALUE; mnemonic++) {
            const char *text = ZydisMnemonicGetString(mnemonic);
            if (strcmp(text, *name + has_vex) == 0 ||
                (has_vex && *text == 'v' && strcmp(text + 1, *name + 1) == 0))
                g_array_append_val(modelled, mnemonic);
        }
        g_assert(modelled->len == before + 1 + has_vex);
    }
}

static int setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 1;
}

static int write_programs(void **state G_GNUC_UNUSED)
{
    dice = g_rand_new_with_seed(setting("SEED"));
    pool = instruction_pool_new(dice);
    code = g_byte_array_new();
    cases = g_array_new(FALSE, FALSE, sizeof(Case));
    modelled = g_array_new(FALSE, FALSE, sizeof(ZydisMnemonic));
    add_modelled(float_names);
    float_count = modelled->len;
    add_modelled(modelled_names);
    if (has_avx512())
        add_modelled(modelled_avx512_names);

    prologue = here();
    append_vector_moves(false);
    append_relative((const uint8_t[]){0x0f, 0xae, 0x15}, 3, MODE); /* ldmxcsr */
    append_relative((const uint8_t[]){0xff, 0x25}, 2, BODY_POINTER);
    epilogue = here();
    append_vector_moves(true);
    g_byte_array_append(code, (const uint8_t[]){INT3}, 1);

    const ZydisMnemonic *known = (const ZydisMnemonic *)modelled->data;
    int scale = setting("SCALE");
    for (guint i = 0; i < modelled->len * ALONE_PER_MODELLED * scale; i++)
        add_case(&known[i % modelled->len], 1);
    for (int i = 0; i < ZYDIS_MNEMONIC_MAX_VALUE * ALONE_PER_OTHER * scale; i++)
        add_case(&(ZydisMnemonic){1 + i % ZYDIS_MNEMONIC_MAX_VALUE}, 1);
    for (int i = 0; i < SEQUENCES * scale; i++) {
        ZydisMnemonic sequence[MAX_SEQUENCE];
        for (int j = 0; j < MAX_SEQUENCE; j++)
            sequence[j] = roll(8) ? known[roll(modelled->len)] : 1 + roll(ZYDIS_MNEMONIC_MAX_VALUE);
        if (i % 4 == 0) /* leaves two registers half unknown */
            sequence[0] = ZYDIS_MNEMONIC_RDTSC;
        add_case(sequence, 2 + roll(MAX_SEQUENCE - 1));
    }
    return 0;
}

static int free_programs(void **state G_GNUC_UNUSED)
{
    g_rand_free(dice);
    instruction_pool_free(pool);
    g_byte_array_unref(code);
    g_array_unref(cases);
    g_array_unref(modelled);
    return 0;
}

static void set_register(struct user_regs_struct *registers, ZydisRegister name, uint64_t value)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
        *general_register(registers, whole - ZYDIS_REGISTER_RAX) = value;
}

static uint64_t random_pointer(void)
{
    return MIDDLE + (roll(2) ? 32 * roll(4) : roll(128));
}

static double random_number(void)
{
    return roll(2) ? ((int)roll(41) - 20) / 4.0
                   : ldexp(g_rand_double(dice) - 0.5, (int)roll(90) - 30);
}

static uint64_t random_word(void)
{
    union {
        double wide;
        float narrow[2];
        uint64_t bits;
    } number = {random_number()};
    if (roll(2))
        number.narrow[0] = (float)random_number();
    if (roll(2))
        return number.bits;
    /* Some are alike in part, so that comparisons of their elements go both ways. */
    uint64_t word = roll(6) ? random_operand(dice) : epilogue;
    return roll(8) ? word : word & 0x8101810181018101;
}

/* So that every element of a vector is a number whose results are exact. */
static void fill_with_numbers(uint64_t *words, size_t count, bool are_singles)
{
    double sign = roll(2) ? 1 : -1;
    for (size_t i = 0; i < count; i++) {
        double wide = g_rand_double_range(dice, 0.1, 9) * (roll(2) ? 1 : sign);
        float narrow[2] = {(float)wide, (float)(roll(40) + 1) / 4};
        memcpy(&words[i], are_singles ? (void *)narrow : &wide, sizeof *words);
    }
}

static bool is_float(ZydisMnemonic mnemonic)
{
    for (guint i = 0; i < float_count; i++)
        if (g_array_index(modelled, ZydisMnemonic, i) == mnemonic)
            return true;
    return false;
}

static void randomize(const Case *test, struct user_regs_struct *registers)
{
    bool takes_numbers = is_float(test->instructions[0]->decoded.mnemonic) && roll(4);
    if (takes_numbers) {
        bool are_singles = roll(2);
        fill_with_numbers((uint64_t *)MIDDLE - 16, 48, are_singles);
        fill_with_numbers((uint64_t *)VECTORS, VECTORS_SIZE / 8, are_singles);
    }
    for (int i = 0; i < CHANGED_WORDS * (takes_numbers ? 0 : 4); i++) {
        ((uint64_t *)MIDDLE)[(int)roll(48) - 16] = random_word();
        ((uint64_t *)VECTORS)[roll(VECTORS_SIZE / 8)] = random_word();
    }
    *(uint64_t *)BODY_POINTER = test->address;
    /* Mostly the usual rounding; at times any, with or without flushing to zero. */
    *(uint32_t *)MODE = MXCSR_NEAREST_WITHOUT_TRAPS | (roll(4) ? 0 : g_rand_int(dice) & 0xe040);
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        *general_register(registers, i) = i && !roll(6) ? registers->rax : random_word();
    registers->rsp = MIDDLE + 8 * roll(8);
    for (int i = 0; i < test->count; i++) {
        const RandomInstruction *instruction = test->instructions[i];
        set_register(registers, instruction->index, roll(3) * 4);
        set_register(registers, instruction->base, random_pointer());
        ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
        if (instruction->decoded.meta.category == ZYDIS_CATEGORY_STRINGOP) {
            registers->rsi = random_pointer();
            registers->rdi = random_pointer();
            registers->rcx = roll(5);
        } else if (mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV) {
            registers->rdx = roll(4) ? -(uint64_t)roll(2) : registers->rdx;
        } else if (mnemonic == ZYDIS_MNEMONIC_RET) {
            *(uint64_t *)(registers->rsp & -8) = epilogue;
        } else if (mnemonic == ZYDIS_MNEMONIC_CALL && !instruction->base) {
            *general_register(registers, instruction->decoded.raw.modrm.rm) = epilogue;
        } else if (mnemonic == ZYDIS_MNEMONIC_CMPXCHG && roll(2)) {
            for (int j = -16; j < 32; j++)
                ((uint64_t *)MIDDLE)[j] = registers->rax;
        }
    }
    registers->eflags = 0x202 | (g_rand_int(dice) & STATUS_FLAGS);
    registers->rip = test->count == 1 || roll(4) ? prologue : test->address;
}

static void expect_same(const Case *test, const char *what, uint64_t which, Value ours,
                        uint64_t real)
{
    if (!((ours.bits ^ real) & ~ours.unknown))
        return;
    const uint8_t *bytes = (const uint8_t *)(uintptr_t)test->address;
    for (int i = 0; i < test->count; i++) {
        print_error("%s", ZydisMnemonicGetString(test->instructions[i]->decoded.mnemonic));
        for (int j = 0; j < test->instructions[i]->decoded.length; j++)
            print_error(" %02x", *bytes++);
        print_error("\n");
    }
    fail_msg("%s %#lx is %#llx (unknown: %#llx), but on the CPU %#lx", what, which, ours.bits,
             ours.unknown, real);
}

/* Fails if the interpreter read anything that the CPU's process may see differently. */
static bool predict_data(const Machine *machine, uint64_t *bits, uint64_t *unknown)
{
    memcpy(bits, (const void *)BED_DATA, BED_DATA_SIZE);
    memset(unknown, 0, BED_DATA_SIZE);
    for (const Line *line = machine->lines; line < machine->lines + machine->line_count; line++) {
        uint64_t offset = line->address - BED_DATA, start = (line - machine->lines) * LINE_SIZE;
        if (offset < BED_DATA_SIZE) {
            memcpy(bits + offset / 8, machine->bytes + start, LINE_SIZE);
            if (line->has_unknown)
                memcpy(unknown + offset / 8, machine->unknown_bytes + start, LINE_SIZE);
        } else if (line->address < BED_CODE || line->address >= here()) {
            return false;
        }
    }
    return true;
}

/* Returns whether the program ran, with nothing unknown in its registers and data. */
static bool compare(TestBed *bed, const Case *test, struct user_regs_struct registers)
{
    static uint64_t bits[BED_DATA_SIZE / 8], unknown[BED_DATA_SIZE / 8];
    static unsigned runs;
    randomize(test, &registers);
    test_bed_watch(bed, runs++ % 4 == 0);
    const Machine *machine = test_bed_interpret(bed, &registers, BUDGET);
    uint64_t end = test_bed_address(bed, machine->trace.last);
    if (machine->trace.end != COUNTER_ENDED_INSTRUCTION || *(const uint8_t *)end != INT3 ||
        !predict_data(machine, bits, unknown) || !test_bed_execute(bed, &registers))
        return false;

    /* Both sizes of float begin a word. */
    uint64_t rounding_bits = is_float(test->instructions[0]->decoded.mnemonic) ? 0xffff : 0;
    uint64_t any_unknown = 0, eflags = registers.eflags;
    expect_same(test, "rip", 0, (Value){end, 0}, registers.rip);
    expect_same(test, "flags", 0, machine->slots[SLOT_FLAGS],
                (eflags & 1 ? FLAG_CARRY : 0) | (eflags & 0x40 ? FLAG_ZERO : 0) |
                    (eflags & 0x80 ? FLAG_SIGN : 0) | (eflags & 0x800 ? FLAG_OVERFLOW : 0));
    Value flags = machine->slots[SLOT_FLAGS];
    expect_same(test, "parity", 0,
                (Value){(flags.bits & flags.bits >> 1 & 1),
                        flags.unknown & (FLAG_PARITY | FLAG_CARRY | FLAG_ZERO) ? 1 : 0},
                eflags >> 2 & 1);
    expect_same(test, "direction", 0, machine->slots[SLOT_DIRECTION], eflags & 0x400 ? -1 : 1);
    for (int i = 0; i < GENERAL_REGISTERS; i++) {
        expect_same(test, "register", i, machine->slots[i], *general_register(&registers, i));
        any_unknown |= machine->slots[i].unknown;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bits); i++) {
        uint64_t real = ((const uint64_t *)BED_DATA)[i];
        if (bits[i] != real)
            expect_same(test, "word", BED_DATA + 8 * i, (Value){bits[i], unknown[i]}, real);
        any_unknown |= unknown[i] & ~rounding_bits;
    }
    return !any_unknown;
}

static void agrees_with_the_cpu(void **state, Engine engine)
{
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
        skip_for_missing_feature("AVX2 and BMI2");
    TestBed *bed = *state = test_bed_new(engine, code->data, code->len);
    struct user_regs_struct registers = test_bed_registers(bed);
    if (engine == ENGINE_USER_SPACE)
        registers.fs_base = 64;
    g_autofree int *alone = g_new0(int, ZYDIS_MNEMONIC_MAX_VALUE + 1);
    int sequences = 0;
    for (guint i = 0; i < cases->len; i++) {
        /* The translator is the same for all, so BPF gets only a part of the rest. */
        if (engine != ENGINE_USER_SPACE && i > modelled->len * ALONE_PER_MODELLED && i % 3)
            continue;
        const Case *test = &g_array_index(cases, Case, i);
        if (compare(bed, test, registers))
            ++*(test->count == 1 ? &alone[test->instructions[0]->decoded.mnemonic] : &sequences);
    }
    for (guint i = 0; i < modelled->len; i++) {
        ZydisMnemonic mnemonic = g_array_index(modelled, ZydisMnemonic, i);
        for (guint j = 0; alone[mnemonic] < LEAST_SURE_ALONE && j < MORE_ROUNDS * cases->len; j++) {
            const Case *test = &g_array_index(cases, Case, j % cases->len);
            if (test->count == 1 && test->instructions[0]->decoded.mnemonic == mnemonic)
                alone[mnemonic] += compare(bed, test, registers);
        }
        if (alone[mnemonic] < LEAST_SURE_ALONE)
            fail_msg("%s was compared only %d times", ZydisMnemonicGetString(mnemonic),
                     alone[mnemonic]);
    }
    assert_true(sequences > SEQUENCES / 40);
}

static void user_space_agrees_with_the_cpu(void **state)
{
    agrees_with_the_cpu(state, ENGINE_USER_SPACE);
}

static void may_goto_bpf_agrees_with_the_cpu(void **state)
{
    agrees_with_the_cpu(state, ENGINE_BPF_MAY_GOTO);
}

static void bounded_bpf_agrees_with_the_cpu(void **state)
{
    agrees_with_the_cpu(state, ENGINE_BPF_BOUNDED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(user_space_agrees_with_the_cpu, test_bed_teardown),
        cmocka_unit_test_teardown(may_goto_bpf_agrees_with_the_cpu, test_bed_teardown),
        cmocka_unit_test_teardown(bounded_bpf_agrees_with_the_cpu, test_bed_teardown),
    };
    return cmocka_run_group_tests(tests, write_programs, free_programs);
}
