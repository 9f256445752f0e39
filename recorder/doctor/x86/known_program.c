/* The self-test's program for x86-64: its code, and a model of that code in C. */
#include "recorder/doctor/known_program.h"

#include <elf.h>
#include <string.h>

#include "base/transfer.h"
#include "binary/x86/processor.h"

#define LOAD_ADDRESS 0x400000
#define STEPS 200
#define MULTIPLIER 1664525
#define INCREMENT 1013904223
#define FIRST_MASK 0x60000000
#define SECOND_MASK 0x38000000
#define CALLEE_MASK 0x48000000
#define N(macro) "$" G_STRINGIFY(macro)

/* Each step draws a number. Overlapping bits of it decide two branches and an indirect call. */
// clang-format off
__asm__(".pushsection .rodata\n"
        "label_start:       mov $0, %r12d\n"
        "label_round:       mov $1, %ebx\n"
        "                   mov " N(STEPS) ", %ebp\n"
        "label_step:        imul " N(MULTIPLIER) ", %ebx, %ebx\n"
        "                   add " N(INCREMENT) ", %ebx\n"
        "                   test " N(FIRST_MASK) ", %ebx\n"
        "label_first:       jz label_middle\n"
        "                   inc %r13\n"
        "label_middle:      test " N(SECOND_MASK) ", %ebx\n"
        "label_second:      jz label_choice\n"
        "                   inc %r14\n"
        "label_choice:      lea label_usual(%rip), %rax\n"
        "                   lea label_rare(%rip), %rcx\n"
        "                   test " N(CALLEE_MASK) ", %ebx\n"
        "                   cmovz %rcx, %rax\n"
        "label_call:        call *%rax\n"
        "                   dec %ebp\n"
        "label_again:       jnz label_step\n"
        "                   dec %r12d\n"
        "label_repeat:      jnz label_round\n"
        "                   mov $60, %eax\n" /* exit */
        "                   xor %edi, %edi\n"
        "                   syscall\n"
        "label_usual:       ret\n"
        "label_rare:        ret\n"
        "label_end:\n"
        ".popsection");
// clang-format on

__attribute__((visibility("hidden"))) extern const uint8_t label_start[], label_round[],
    label_step[], label_first[], label_middle[], label_second[], label_choice[], label_call[],
    label_again[], label_repeat[], label_usual[], label_rare[], label_end[];

enum {
    BRANCH_BYTES = 2,
};

/* The branches. Branch i has the edges 2i and, for when its condition holds, 2i + 1. */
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
    return sizeof(Headers) + (uintptr_t)label - (uintptr_t)label_start;
}

bool known_program_write(const char *path, uint32_t rounds, GError **error)
{
    size_t size = offset_of(label_end);
    Headers headers = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_EXEC,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_entry = LOAD_ADDRESS + offset_of(label_start),
                 .e_phoff = offsetof(Headers, segment),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 1},
        .segment = {PT_LOAD, PF_R | PF_X, 0, LOAD_ADDRESS, LOAD_ADDRESS, size, size,
                    BASE_PAGE_BYTES},
    };
    g_autofree char *bytes = g_malloc(size);
    memcpy(bytes, &headers, sizeof headers);
    memcpy(bytes + sizeof headers, label_start, size - sizeof headers);
    /* The number of rounds is the operand that ends the first instruction. */
    memcpy(bytes + offset_of(label_round) - sizeof rounds, &rounds, sizeof rounds);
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

GArray *known_program_edges(void)
{
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(Transfer));
    add_conditional(edges, label_first, label_middle);
    add_conditional(edges, label_second, label_choice);
    add_edge(edges, label_call, label_usual, TRANSFER_INDIRECT_CALL);
    add_edge(edges, label_call, label_rare, TRANSFER_INDIRECT_CALL);
    add_conditional(edges, label_again, label_step);
    add_conditional(edges, label_repeat, label_round);
    return edges;
}

static void decide(GArray *run, uint32_t branch, bool holds)
{
    g_array_append_vals(run, &(uint32_t){2 * branch + holds}, 1);
}

GArray *known_program_run(uint32_t rounds)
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
