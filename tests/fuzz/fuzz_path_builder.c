/* The input is a stack of one-byte addresses, and then the code. Every path must be a real walk. */
#include <elf.h>
#include <string.h>

#include "binary/code/flow.h"
#include "binary/code/path_builder.h"
#include "tests/fuzz/memory_file.h"

enum {
    BRANCHES = 6,
    STACK_BYTES = 2 + 2 * BRANCHES,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Image *image_of(const uint8_t *code, size_t size)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segment;
    } headers = {
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_DYN,
         .e_machine = EM_X86_64,
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_phnum = 1},
        {.p_type = PT_LOAD, .p_flags = PF_X, .p_offset = sizeof headers, .p_filesz = size},
    };
    int fd = memory_file(&headers, sizeof headers);
    g_assert_true(write(fd, code, size) == (ssize_t)size);
    return image_open(fd, "input", NULL);
}

static CodeAddress address_of(uint8_t byte)
{
    return byte == 0xff ? NO_CODE_ADDRESS : byte == 0xfe ? code_address(1, 0) : byte;
}

static void check_path(const Batch *batch, PartialPath path, const uint8_t *code, size_t size)
{
    uint64_t at = 0;
    for (size_t i = 0; i < path.step_count; i++) {
        uint32_t index = g_array_index(batch->steps, uint32_t, path.first_step + i);
        Transfer step = g_array_index(batch->transfers, Transfer, index);
        g_assert_true(step.from < size);
        at = i == 0 ? step.from : at;
        Flow flow = {0};
        while (at < size && (flow = flow_decode(code + at, size - at)).class == FLOW_PLAIN)
            at += flow.length;
        g_assert_true(at == step.from && flow.class == FLOW_BRANCH && flow.length == step.length);
        at = step.to;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= STACK_BYTES)
        return 0;
    const uint8_t *code = data + STACK_BYTES;
    size -= STACK_BYTES;
    g_autoptr(PathBuilder) builder = path_builder_new();
    path_builder_add_image(builder, image_of(code, size));

    Branch branches[BRANCHES];
    for (size_t i = 0; i < BRANCHES; i++)
        branches[i] = (Branch){address_of(data[2 + 2 * i]), address_of(data[3 + 2 * i])};
    for (size_t count = 0; count <= BRANCHES; count++)
        path_builder_add(
            builder, &(BranchStack){address_of(data[0]), address_of(data[1]), branches, count, 1});

    g_autoptr(Batch) batch = path_builder_take(builder);
    for (size_t i = 0; i < batch->paths->len; i++)
        check_path(batch, g_array_index(batch->paths, PartialPath, i), code, size);
    return 0;
}
