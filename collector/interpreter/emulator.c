#include "collector/interpreter/emulator.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/fd.h"
#include "collector/interpreter/interpreter.h"

struct Emulator {
    Machine machine; /* first, so that the platform's functions can find the rest */
    const TargetAccess *access;
    const CodeCache *cache;
    int cache_fd;
    LaterPlaces standard_places;
};

INLINE bool platform_find_mapping(Machine *machine, __u64 address)
{
    const TargetAccess *access = ((Emulator *)machine)->access;
    return access->find_mapping(access->context, address, &machine->found);
}

INLINE bool platform_read(Machine *machine, __u64 address, void *bytes, __u32 size)
{
    const TargetAccess *access = ((Emulator *)machine)->access;
    return access->read(access->context, address, bytes, size);
}

INLINE __s64 platform_ns_left(const Machine *machine G_GNUC_UNUSED)
{
    return INT64_MAX;
}

INLINE const CodeCache *platform_code_cache(const Machine *machine)
{
    return ((const Emulator *)machine)->cache;
}

static __u32 standard_place(unsigned part)
{
    enum {
        XSAVE_LEAF = 0xd
    };
    unsigned size = 0, offset = 0, unused = 0;
    __get_cpuid_count(XSAVE_LEAF, __builtin_ctz(part), &size, &offset, &unused, &unused);
    return (offset - offsetof(SavedVectors, later)) / sizeof(__u64);
}

Emulator *emulator_new(GError **error)
{
    AUTO_FD int fd = memfd_create("pathprof-code", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *cache = MAP_FAILED;
    /* The seal keeps the decoder from making our reads fault. */
    if (fd >= 0 && ftruncate(fd, sizeof(CodeCache)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        cache = mmap(NULL, sizeof(CodeCache), PROT_READ, MAP_SHARED, fd, 0);
    if (cache == MAP_FAILED) {
        fail_errno(error, errno, "cannot make room for decoded instructions");
        return NULL;
    }
    Emulator *emulator = g_new0(Emulator, 1);
    emulator->cache = cache;
    if (__builtin_cpu_supports("avx512f"))
        emulator->standard_places =
            (LaterPlaces){standard_place(PART_MASKS), standard_place(PART_WIDE_ZMM)};
    emulator->cache_fd = g_steal_fd(&fd);
    return emulator;
}

void emulator_free(Emulator *emulator)
{
    if (!emulator)
        return;
    munmap((void *)emulator->cache, sizeof(CodeCache));
    close(emulator->cache_fd);
    g_free(emulator);
}

int emulator_code_cache_fd(const Emulator *emulator)
{
    return emulator->cache_fd;
}

const Trace *emulator_run(Emulator *emulator, const struct user_regs_struct *registers,
                          const SavedVectors *vectors, const TargetAccess *access, uint32_t budget)
{
    Machine *machine = &emulator->machine;
    emulator->access = access;
    machine_reset(machine, registers->eflags, registers->fs_base, budget);
    MACHINE_SET_REGISTERS(machine, registers);
    if (vectors)
        machine_set_vectors(machine, vectors, emulator->standard_places);
    if (machine_enter(machine, emulator->cache, registers->cs, registers->rip)) {
        Position position = machine_resume(machine);
        while (machine_advance(machine, emulator->cache, &position))
            continue;
        machine_suspend(machine, position);
    }
    return &machine->trace;
}

const Machine *emulator_machine(const Emulator *emulator)
{
    return &emulator->machine;
}
