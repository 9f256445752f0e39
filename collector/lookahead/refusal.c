#include "collector/lookahead/refusal.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

enum {
    KERNEL_ENOTSUPP = 524, /* it leaks from the JIT, and libc has no name for it */
};

/* Returns 0 or an errno. */
static int try_program(const struct bpf_insn *instructions, size_t count)
{
    AUTO_FD int fd =
        bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", instructions, count, NULL);
    return fd < 0 ? errno : 0;
}

/* Sets the error to "CAUSE; REMEDY". */
static bool refuse(GError **error, const char *cause, const char *remedy)
{
    return fail(error, "%s", cause) || error_add_remedy(error, "%s", remedy);
}

bool refusal_check_prerequisites(GError **error)
{
    static const struct bpf_insn does_nothing[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    /* libbpf's own probe for a helper goes by the verifier's wording, which has changed. */
    static const struct bpf_insn reads_kernel[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {.code = BPF_JMP | BPF_EXIT},
    };
    int number = try_program(does_nothing, G_N_ELEMENTS(does_nothing));
    if (number == EPERM || number == EACCES)
        return refuse(error, "loading BPF programs is not permitted",
                      "run as root, or with CAP_BPF and CAP_PERFMON, outside any seccomp filter "
                      "that refuses bpf()");
    if (number)
        return fail_errno(error, number, "this kernel does not run BPF programs on perf events");
    if (access(KERNEL_BTF, R_OK) != 0)
        return refuse(error, KERNEL_BTF " is missing",
                      "mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF");
    if (try_program(reads_kernel, G_N_ELEMENTS(reads_kernel)) == EINVAL)
        return refuse(error,
                      "the kernel does not let BPF read its memory, as in confidentiality lockdown",
                      "boot with lockdown=integrity");
    return true;
}

/* The last line of the log before its statistics, which says why the program was refused. */
static char *verifier_complaint(const char *log)
{
    const char *end = g_strrstr(log, "verification time") ?: log + strlen(log);
    g_autofree char *text = g_strchomp(g_strndup(log, end - log));
    const char *line = strrchr(text, '\n');
    return g_strdup(line ? line + 1 : text);
}

static bool check_kernel_types(const char *release, GError **error)
{
    struct btf *types = btf__parse_raw(KERNEL_BTF);
    if (!types)
        return fail(error, "libbpf %s cannot read the types of Linux %s in " KERNEL_BTF,
                    libbpf_version_string(), release) ||
               error_add_remedy(error, "install a later libbpf");
    /* Distributions backport, so the release does not tell. */
    bool is_recent = btf__find_by_name_kind(types, "maple_tree", BTF_KIND_STRUCT) > 0;
    btf__free(types);
    return is_recent || fail(error, "Linux %s is too old", release) ||
           error_add_remedy(error, "use 6.1 or later");
}

bool refusal_explain(int number, const char *verifier_log, GError **error)
{
    struct utsname system;
    uname(&system);
    if (number == EMFILE || number == ENFILE)
        return refuse(error, "too many files are open to load the BPF program", "raise ulimit -n");
    if (number == ENOMEM)
        return refuse(
            error, "there is no memory for the BPF maps, which take 37 MB and 0.4 MB for each CPU",
            "raise the limit of our cgroup");
    if (!check_kernel_types(system.release, error))
        return false;
    if (number == KERNEL_ENOTSUPP)
        return refuse(error, "the kernel could not compile the BPF program",
                      "set net.core.bpf_jit_enable to 1, or raise net.core.bpf_jit_limit");
    g_autofree char *complaint = verifier_complaint(verifier_log);
    if (*complaint)
        return fail(error, "the verifier of Linux %s refused the BPF program with \"%s\"",
                    system.release, complaint) ||
               error_add_remedy(error, "that is a fault of pathprof, so please report it with what "
                                       "PATHPROF_BPF_LOG=1 shows");
    if (number == EPERM || number == EACCES)
        return refuse(error, "a security module or seccomp filter refuses our BPF maps or program",
                      "allow them in its policy");
    return fail_errno(error, number,
                      "cannot load the BPF program (PATHPROF_BPF_LOG=1 shows details)");
}
