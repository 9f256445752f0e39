#include "base/worker/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/transfer.h"

#define NOBODY 65534
#define GIB (UINT64_C(1) << 30)

static bool set_limit(int resource, rlim_t wanted)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, wanted);
    return setrlimit(resource, &limit) == 0;
}

static bool limit_resources(void)
{
    if (!set_limit(RLIMIT_CORE, 0) || !set_limit(RLIMIT_NPROC, 0) ||
        !set_limit(RLIMIT_NOFILE, MAX_MODULES + 16))
        return false;
    /* ASan reserves terabytes, and its reports may go to a file. */
    return ADDRESS_SANITIZER || (set_limit(RLIMIT_DATA, 2 * GIB) &&
                                 set_limit(RLIMIT_AS, 32 * GIB) && set_limit(RLIMIT_FSIZE, 0));
}

/* An ordinary user may not change ids, and a container may have no others. The filter holds. */
static bool done_or_impossible(int result)
{
    return result == 0 || errno == EPERM || errno == EINVAL;
}

static bool drop_rights(void)
{
    if (!done_or_impossible(setgroups(0, NULL)))
        return false;
    if ((getuid() == 0 || geteuid() == 0) &&
        !(done_or_impossible(setresgid(NOBODY, NOBODY, NOBODY)) &&
          done_or_impossible(setresuid(NOBODY, NOBODY, NOBODY))))
        return false;

    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;
}

static int add_rules(scmp_filter_ctx filter)
{
    static const int always[] = {
        SCMP_SYS(read),
        SCMP_SYS(pread64),
        SCMP_SYS(write),
        SCMP_SYS(writev),
        SCMP_SYS(recvmsg),
        SCMP_SYS(sendmsg),
        SCMP_SYS(shutdown),
        SCMP_SYS(poll),
        SCMP_SYS(ppoll),
        SCMP_SYS(close),
        SCMP_SYS(fstat),
        SCMP_SYS(brk),
        SCMP_SYS(munmap),
        SCMP_SYS(mremap),
        SCMP_SYS(futex),
        SCMP_SYS(sched_yield),
        SCMP_SYS(clock_gettime),
        SCMP_SYS(clock_nanosleep),
        SCMP_SYS(getpid),
        SCMP_SYS(gettid),
        SCMP_SYS(getrandom),
        SCMP_SYS(sigaltstack),
        SCMP_SYS(rt_sigaction),
        SCMP_SYS(rt_sigprocmask),
        SCMP_SYS(rt_sigreturn),
        SCMP_SYS(exit),
        SCMP_SYS(exit_group),
        SCMP_SYS(getrusage),
        SCMP_SYS(restart_syscall),
    };
    const struct {
        int call;
        struct scmp_arg_cmp only_if;
    } conditional[] = {
        {SCMP_SYS(mmap), {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
        {SCMP_SYS(mprotect), {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
        {SCMP_SYS(madvise), {2, SCMP_CMP_EQ, MADV_DONTNEED, 0}},
        {SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, F_GETFD, 0}},
        {SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0}},
        {SCMP_SYS(newfstatat), {3, SCMP_CMP_EQ, AT_EMPTY_PATH, 0}}, /* glibc's fstat() */
        {SCMP_SYS(tgkill), {0, SCMP_CMP_EQ, getpid(), 0}},          /* abort() */
    };

    int result = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(always) && result == 0; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, always[i], 0);
    for (size_t i = 0; i < G_N_ELEMENTS(conditional) && result == 0; i++)
        result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, conditional[i].call, 1,
                                        &conditional[i].only_if);
    return result;
}

/* Other calls fail and do not kill, because libraries try to open files that they can do without.
 */
static int filter_system_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return -ENOMEM;
    int result = add_rules(filter) ?: seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

bool sandbox_enter(GError **error)
{
    if (chdir("/") != 0 || !drop_rights())
        return fail_errno(error, errno, "cannot give up its rights");
    if (!limit_resources())
        return fail_errno(error, errno, "cannot limit its resources");
    int result = filter_system_calls();
    return result == 0 ||
           fail_errno(error, -result, "needs seccomp filters (CONFIG_SECCOMP_FILTER)");
}
