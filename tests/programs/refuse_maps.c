/* refuse_maps ERRNO COMMAND...   Runs a command, as root, for which no BPF map can be made. */
#include <linux/bpf.h>
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(strtol(argv[1], NULL, 10)), SCMP_SYS(bpf), 1,
                     SCMP_A0(SCMP_CMP_EQ, BPF_MAP_CREATE));
    if (seccomp_load(filter) == 0)
        execv(argv[2], argv + 2);
    return 2;
}
