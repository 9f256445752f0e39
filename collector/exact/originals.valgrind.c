#include "collector/exact/originals.h"

#include <pub_tool_basics.h>

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

#include "collector/exact/core.h"
#include "collector/process/copied_page.h"

#define HUGETLBFS_MAGIC 0x958458f6

typedef struct {
    MappingPacket mapping;
    HChar *path;
} Original;

/* Oldest first. A later one hides what it overlaps. */
static Original *originals;
static UInt original_count;

int open_mapped_file(const MappingPacket *mapping, const char *path)
{
    /* It may be a FIFO. */
    Int fd = path ? VG_(fd_open)(path, VKI_O_RDONLY | VKI_O_NONBLOCK, 0) : -1;
    struct vg_stat status;
    if (fd < 0 || (VG_(fstat)(fd, &status) == 0 && status.dev == mapping->device &&
                   status.ino == mapping->inode))
        return fd;
    VG_(close)(fd);
    return -1;
}

static bool read_at(Int fd, void *bytes, Int size, Off64T offset)
{
    return VG_(lseek)(fd, offset, VKI_SEEK_SET) == offset && VG_(read)(fd, bytes, size) == size;
}

/* A copy on hugetlbfs may begin with the header too. */
static bool may_be_module(Int fd)
{
    HChar magic[4];
    struct vki_statfs system;
    return fd >= 0 && read_at(fd, magic, sizeof magic, 0) &&
           VG_(memcmp)(magic, "\177ELF", sizeof magic) == 0 &&
           !sr_isError(system_call(__NR_fstatfs, fd, (UWord)&system, 0)) &&
           system.f_type != HUGETLBFS_MAGIC;
}

bool originals_note(const MappingPacket *mapping, const char *path, int fd)
{
    bool is_module = may_be_module(fd), overlaps = false;
    UInt kept = 0;
    for (UInt i = 0; i < original_count; i++) {
        const MappingPacket *old = &originals[i].mapping;
        overlaps |= old->start < mapping->end && mapping->start < old->end;
        if (is_module && mapping->start <= old->start && old->end <= mapping->end)
            VG_(free)(originals[i].path);
        else
            originals[kept++] = originals[i];
    }
    if (!is_module)
        return !overlaps;
    originals = VG_(realloc)("pathprof.originals", originals, (kept + 1) * sizeof *originals);
    originals[kept] = (Original){*mapping, VG_(strdup)("pathprof.path", path)};
    original_count = kept + 1;
    return true;
}

void originals_each(void (*visit)(const MappingPacket *mapping, const char *path))
{
    for (UInt i = 0; i < original_count; i++)
        visit(&originals[i].mapping, originals[i].path);
}

static bool is_copy_of(const Original *original, Addr page)
{
    static uint8_t bytes[VKI_PAGE_SIZE];
    const MappingPacket *mapping = &original->mapping;
    PageSpan span = copied_span((const uint8_t *)page, sizeof bytes);
    Int fd = open_mapped_file(mapping, original->path), size = span.end - span.first;
    if (fd < 0)
        return false;
    bool is_same = size > 0 &&
                   read_at(fd, bytes, size, page - mapping->start + mapping->offset + span.first) &&
                   VG_(memcmp)(bytes, (const uint8_t *)page + span.first, size) == 0;
    VG_(close)(fd);
    return is_same;
}

bool originals_are_replaced_at(uint64_t address)
{
    const NSegment *now = VG_(am_find_nsegment)(address);
    for (UInt i = original_count; now && i-- > 0;) {
        const MappingPacket *old = &originals[i].mapping;
        if (address < old->start || address >= old->end)
            continue;
        bool is_mapped = now->kind == SkFileC && now->dev == old->device &&
                         now->ino == old->inode &&
                         now->start - now->offset == old->start - old->offset;
        return !is_mapped && !is_copy_of(&originals[i], VG_PGROUNDDN(address));
    }
    return false;
}
