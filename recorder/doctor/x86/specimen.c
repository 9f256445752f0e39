#include "recorder/doctor/specimen.h"

#include <elf.h>
#include <string.h>

#include "base/transfer.h"

#define LOAD_ADDRESS 0x400000
#define STEPS 200
#define MULTIPLIER 1664525
#define INCREMENT 1013904223
#define FIRST_MASK 0x60000000
#define SECOND_MASK 0x38000000
#define CALLEE_MASK 0x48000000
#define N(macro) "$" G_STRINGIFY(macro)

/* Each step draws a number, and its bits steer two branches and a call, which are so correlated. */
// clang-format off
__asm__(".pushsection .rodata\n"
        "specimen_start:    mov $0, %r12d\n"
        "specimen_round:    mov $1, %ebx\n"
        "                   mov " N(STEPS) ", %ebp\n"
        "specimen_step:     imul " N(MULTIPLIER) ", %ebx, %ebx\n"
        "                   add " N(INCREMENT) ", %ebx\n"
        "                   test " N(FIRST_MASK) ", %ebx\n"
        "specimen_first:    jz specimen_middle\n"
        "                   inc %r13\n"
        "specimen_middle:   test " N(SECOND_MASK) ", %ebx\n"
        "specimen_second:   jz specimen_choice\n"
        "                   inc %r14\n"
        "specimen_choice:   lea specimen_usual(%rip), %rax\n"
        "                   lea specimen_rare(%rip), %rcx\n"
        "                   test " N(CALLEE_MASK) ", %ebx\n"
        "                   cmovz %rcx, %rax\n"
        "specimen_call:     call *%rax\n"
        "                   dec %ebp\n"
        "specimen_again:    jnz specimen_step\n"
        "                   dec %r12d\n"
        "specimen_repeat:   jnz specimen_round\n"
        "                   mov $60, %eax\n" /* exit */
        "                   xor %edi, %edi\n"
        "                   syscall\n"
        "specimen_usual:    ret\n"
        "specimen_rare:     ret\n"
        "specimen_end:\n"
        ".popsection");
// clang-format on

__attribute__((visibility("hidden"))) extern const uint8_t specimen_start[], specimen_round[],
    specimen_step[], specimen_first[], specimen_middle[], specimen_second[], specimen_choice[],
    specimen_call[], specimen_again[], specimen_repeat[], specimen_usual[], specimen_rare[],
    specimen_end[];

enum {
    BRANCH_BYTES = 2,
};

/* Each has two edges: the second is for when its condition holds. */
enum {
    FIRST,
    SECOND,
    CALL,
    AGAIN,
    REPEAT,
};

typedef struct {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
} Headers;

static uint64_t offset_of(const uint8_t *label)
{
    return sizeof(Headers) + (uintptr_t)label - (uintptr_t)specimen_start;
}

bool specimen_write(const char *path, uint32_t rounds, GError **error)
{
    size_t size = offset_of(specimen_end);
    Headers headers = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_EXEC,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_entry = LOAD_ADDRESS + offset_of(specimen_start),
                 .e_phoff = offsetof(Headers, segment),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 1},
        .segment = {PT_LOAD, PF_R | PF_X, 0, LOAD_ADDRESS, LOAD_ADDRESS, size, size, 4096},
    };
    g_autofree char *bytes = g_malloc(size);
    memcpy(bytes, &headers, sizeof headers);
    memcpy(bytes + sizeof headers, specimen_start, size - sizeof headers);
    /* The operand that ends the first instruction. */
    memcpy(bytes + offset_of(specimen_round) - sizeof rounds, &rounds, sizeof rounds);
    return g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0700,
                                    error);
}

static void add_edge(GArray *edges, const uint8_t *from, const uint8_t *to, TransferKind kind)
{
    Transfer edge = {LOAD_ADDRESS + offset_of(from), LOAD_ADDRESS + offset_of(to), kind,
                     BRANCH_BYTES};
    g_array_append_val(edges, edge);
}

static void add_conditional(GArray *edges, const uint8_t *from, const uint8_t *to)
{
    add_edge(edges, from, from + BRANCH_BYTES, TRANSFER_NOT_TAKEN);
    add_edge(edges, from, to, TRANSFER_TAKEN);
}

GArray *specimen_edges(void)
{
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(Transfer));
    add_conditional(edges, specimen_first, specimen_middle);
    add_conditional(edges, specimen_second, specimen_choice);
    add_edge(edges, specimen_call, specimen_usual, TRANSFER_INDIRECT_CALL);
    add_edge(edges, specimen_call, specimen_rare, TRANSFER_INDIRECT_CALL);
    add_conditional(edges, specimen_again, specimen_step);
    add_conditional(edges, specimen_repeat, specimen_round);
    return edges;
}

static void decide(GArray *run, uint32_t branch, bool holds)
{
    g_array_append_vals(run, &(uint32_t){2 * branch + holds}, 1);
}

GArray *specimen_run(uint32_t rounds)
{
    GArray *run = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    while (rounds > 0) {
        for (uint32_t number = 1, steps = STEPS; steps > 0;) {
            number = number * MULTIPLIER + INCREMENT;
            decide(run, FIRST, !(number & FIRST_MASK));
            decide(run, SECOND, !(number & SECOND_MASK));
            decide(run, CALL, !(number & CALLEE_MASK));
            decide(run, AGAIN, --steps > 0);
        }
        decide(run, REPEAT, --rounds > 0);
    }
    return run;
}
