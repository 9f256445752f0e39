#include "collector/interpreter/emulator.h"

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

const Trace *emulator_run(Emulator *emulator, const Registers *registers,
                          const SavedVectors *vectors, const TargetAccess *access, uint32_t budget)
{
    Machine *machine = &emulator->machine;
    emulator->access = access;
    machine_reset(machine, registers, budget);
    if (vectors)
        arch_load_vectors(machine, vectors);
    if (machine_enter(machine, emulator->cache, registers)) {
        Position position = machine_resume(machine);
        while (machine_advance(machine, emulator->cache, &position))
            continue;
        machine_suspend(machine, position);
    }
    return &machine->trace;
}
