#include "collector/lookahead/probe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <glib.h>

#include "base/fd.h"

static int try_program(const struct bpf_insn *instructions, size_t count)
{
    AUTO_FD int fd =
        bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", instructions, count, NULL);
    return fd < 0 ? errno : 0;
}

int probe_empty_program(void)
{
    static const struct bpf_insn program[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    return try_program(program, G_N_ELEMENTS(program));
}

/* libbpf's own probe goes by the verifier's wording, which has changed. */
bool probe_kernel_reads(void)
{
    static const struct bpf_insn program[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {.code = BPF_JMP | BPF_EXIT},
    };
    return try_program(program, G_N_ELEMENTS(program)) != EINVAL;
}
