#include "collector/process/mapped_file.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/regular_file.h"

int mapped_file_open(pid_t tid, uint64_t start, uint64_t end, const char *path, FileProof proves,
                     const void *wanted)
{
    /* /proc reaches into containers and to deleted files, but only while the thread lives. */
    g_autofree char *mapping =
        g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, start, end);
    g_autofree char *in_its_root = g_strdup_printf("/proc/%d/root%s", tid, path);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", tid);
    const char *candidates[] = {mapping, in_its_root, program, path};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        struct stat status;
        AUTO_FD int fd = regular_file_open(candidates[i], &status, NULL);
        if (fd >= 0 && proves(fd, wanted))
            return g_steal_fd(&fd);
    }
    return -1;
}

bool mapped_file_id(int fd, FileId *id)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    g_auto(Maps) maps = MAPS_INIT;
    MapsEntry entry;
    bool is_found =
        maps_open(&maps, (TaskId){getpid(), gettid()}) && maps_find(&maps, (uintptr_t)page, &entry);
    munmap(page, 1);
    if (is_found)
        *id = entry.file;
    return is_found;
}

bool mapped_file_has_id(int fd, const void *id)
{
    FileId wanted = *(const FileId *)id, own;
    struct stat status;
    return (fstat(fd, &status) == 0 &&
            file_id_equal((FileId){status.st_dev, status.st_ino}, wanted)) ||
           (mapped_file_id(fd, &own) && file_id_equal(own, wanted));
}

char *mapped_file_path(const char *name)
{
    return g_strndup(name, strlen(name) -
                               (g_str_has_suffix(name, " (deleted)") ? strlen(" (deleted)") : 0));
}
