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
    const CodeTables *tables;
    int tables_fd;
    CodeCache *cache;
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

INLINE int platform_read_code(Machine *machine, const Mapping *mapping, __u64 address, __u64 size)
{
    const TargetAccess *access = ((Emulator *)machine)->access;
    return (int)access->read_file(access->context, mapping->file,
                                  address - mapping->start + mapping->offset, machine->code, size);
}

INLINE const CodeTables *platform_code_tables(const Machine *machine)
{
    return ((const Emulator *)machine)->tables;
}

INLINE CodeCache *platform_code_cache(const Machine *machine)
{
    return ((const Emulator *)machine)->cache;
}

Emulator *emulator_new(GError **error)
{
    AUTO_FD int fd = memfd_create("pathprof-code", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *tables = MAP_FAILED;
    /* The seal keeps the decoder from making our reads fault. */
    if (fd >= 0 && ftruncate(fd, sizeof(CodeTables)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        tables = mmap(NULL, sizeof(CodeTables), PROT_READ, MAP_SHARED, fd, 0);
    if (tables == MAP_FAILED) {
        fail_errno(error, errno, "cannot make room for decoded instructions");
        return NULL;
    }
    Emulator *emulator = g_new0(Emulator, 1);
    emulator->tables = tables;
    emulator->cache = g_new0(CodeCache, 1);
    emulator->tables_fd = g_steal_fd(&fd);
    return emulator;
}

void emulator_free(Emulator *emulator)
{
    if (!emulator)
        return;
    munmap((void *)emulator->tables, sizeof(CodeTables));
    close(emulator->tables_fd);
    g_free(emulator->cache);
    g_free(emulator);
}

int emulator_code_tables_fd(const Emulator *emulator)
{
    return emulator->tables_fd;
}

const Trace *emulator_run(Emulator *emulator, const Registers *registers,
                          const SavedVectors *vectors, const TargetAccess *access, uint32_t budget,
                          bool is_watched)
{
    Machine *machine = &emulator->machine;
    emulator->access = access;
    machine_reset(machine, registers, budget, is_watched);
    if (vectors)
        arch_load_vectors(machine, vectors);
    for (bool goes_on = machine_enter(machine, emulator->tables, emulator->cache, registers);
         goes_on; goes_on = machine_follow(machine)) {
        Progress progress = machine_resume(machine);
        while (machine_advance(machine, emulator->cache, &progress))
            continue;
        machine_suspend(machine, progress);
    }
    machine_leave(machine, emulator->cache);
    return &machine->trace;
}
