#include "collector/lookahead/refusal.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "collector/lookahead/probe.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

enum {
    KERNEL_ENOTSUPP = 524, /* it leaks from the JIT, and libc has no name for it */
};

bool refusal_check_prerequisites(GError **error)
{
    int number = probe_empty_program();
    if (number == EPERM || number == EACCES)
        return fail(error, "loading BPF programs is not permitted; run as root, or with CAP_BPF "
                           "and CAP_PERFMON, outside any seccomp filter that refuses bpf()");
    if (number)
        return fail_errno(error, number, "this kernel does not run BPF programs on perf events");
    if (access(KERNEL_BTF, R_OK) != 0)
        return fail(error, KERNEL_BTF " is missing; mount /sys, or use a kernel built with "
                                      "CONFIG_DEBUG_INFO_BTF");
    if (!probe_kernel_reads())
        return fail(error, "the kernel does not let BPF read its memory, as in confidentiality "
                           "lockdown; boot with lockdown=integrity");
    return true;
}

/* The verifier's last word, which only its statistics follow. */
static char *verifier_complaint(const char *log)
{
    const char *end = g_strrstr(log, "verification time") ?: log + strlen(log);
    g_autofree char *text = g_strchomp(g_strndup(log, end - log));
    const char *line = strrchr(text, '\n');
    return g_strdup(line ? line + 1 : text);
}

static bool explain_by_kernel_types(const char *release, GError **error)
{
    struct btf *types = btf__parse_raw(KERNEL_BTF);
    if (!types)
        return fail(error,
                    "libbpf %s cannot read the types of Linux %s in " KERNEL_BTF
                    "; install a later libbpf",
                    libbpf_version_string(), release);
    /* Distributions backport, so the release does not tell. */
    bool is_recent = btf__find_by_name_kind(types, "maple_tree", BTF_KIND_STRUCT) > 0;
    btf__free(types);
    return is_recent || fail(error, "Linux %s is too old; use 6.1 or later", release);
}

bool refusal_explain(int number, const char *verifier_log, GError **error)
{
    struct utsname system;
    uname(&system);
    if (number == EMFILE || number == ENFILE)
        return fail(error, "too many files are open to load the BPF program; raise ulimit -n");
    if (number == ENOMEM)
        return fail(error, "there is no memory for the BPF maps, which take 55 MB and 0.4 MB for "
                           "each CPU; raise the limit of our cgroup");
    if (!explain_by_kernel_types(system.release, error))
        return false;
    if (number == KERNEL_ENOTSUPP)
        return fail(error, "the kernel could not compile the BPF program; set "
                           "net.core.bpf_jit_enable to 1, or raise net.core.bpf_jit_limit");
    g_autofree char *complaint = verifier_complaint(verifier_log);
    if (*complaint)
        return fail(error,
                    "the verifier of Linux %s refused the BPF program with \"%s\"; that is a fault "
                    "of pathprof, so please report it with what PATHPROF_BPF_LOG=1 shows",
                    system.release, complaint);
    if (number == EPERM || number == EACCES)
        return fail(error, "a security module or seccomp filter refuses our BPF maps or program; "
                           "allow them in its policy");
    return fail_errno(error, number,
                      "cannot load the BPF program (PATHPROF_BPF_LOG=1 shows details)");
}
