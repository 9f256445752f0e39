#include "collector/stop/target_memory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/hash.h"
#include "collector/process/mapped_file.h"

/* Bits of an entry in /proc/PID/pagemap. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)

enum {
    KEPT_PAGES = 256,
    KEPT_CHECKS = 64,
    /* Code up to this size is checked for changes at every sample. */
    SMALL_CODE_PAGES = 128,
    /* Checks of larger code are spaced by this many times what they take. */
    CHECK_SPACING = 500,
};

typedef struct {
    uint64_t sample, number;
    bool readable;
} PageTag;

/* Says that a large mapping of code showed no sign of being modified when it was last checked. */
typedef struct {
    pid_t pid;
    Mapping mapping;
    int64_t expires;
    uint64_t flags;
} CachedCheck;

/* The latest version of a file that holds code. Its key means nothing until the pipeline has it. */
typedef struct {
    FileId id;
    uint64_t key;
    uint64_t version; /* 0 until it is opened */
} CodeFile;

struct TargetMemory {
    Pipeline *pipeline;
    GHashTable *files; /* CodeFile, by the FileId that it begins with */
    uint64_t last_key;
    CachedCheck checks[KEPT_CHECKS];

    uint64_t sample; /* counts them */
    TaskId task;
    Maps maps;
    int pagemap;
    PageTag tags[KEPT_PAGES];
    uint8_t pages[KEPT_PAGES][BASE_PAGE_BYTES];
};

static guint hash_id(const void *id)
{
    return ((const FileId *)id)->inode;
}

static gboolean equal_ids(const void *a, const void *b)
{
    return file_id_equal(*(const FileId *)a, *(const FileId *)b);
}

TargetMemory *target_memory_new(Pipeline *pipeline)
{
    TargetMemory *memory = g_new0(TargetMemory, 1);
    memory->pipeline = pipeline;
    memory->files = g_hash_table_new_full(hash_id, equal_ids, g_free, NULL);
    memory->maps = MAPS_INIT;
    memory->pagemap = -1;
    return memory;
}

void target_memory_free(TargetMemory *memory)
{
    g_hash_table_unref(memory->files);
    g_free(memory);
}

/* A hash of its size and modification time, from the kernel's cache. */
static uint64_t version_of(int fd)
{
    struct statx file = {0};
    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE | STATX_MTIME, &file);
    uint64_t modified_ns = (uint64_t)file.stx_mtime.tv_sec * NS_PER_SECOND + file.stx_mtime.tv_nsec;
    return (file.stx_size * HASH_MULTIPLIER + modified_ns) << 1 | 1;
}

/* While the pipeline holds a file open, no other gets its inode. But it can be written in place. */
static CodeFile *find_file(TargetMemory *memory, FileId id)
{
    CodeFile *file = g_hash_table_lookup(memory->files, &id);
    int fd = file && file->version ? pipeline_file_fd(memory->pipeline, file->key) : -1;
    if (!file || (fd >= 0 && version_of(fd) != file->version)) {
        file = g_memdup2(&(CodeFile){id, ++memory->last_key, 0}, sizeof *file);
        g_hash_table_add(memory->files, file);
    }
    return file;
}

uint64_t target_memory_file_key(void *context, int fd)
{
    FileId id;
    if (!mapped_file_id(fd, &id))
        return 0;
    CodeFile *file = find_file(context, id);
    file->version = version_of(fd);
    return file->key;
}

static bool read_pagemap(const TargetMemory *memory, uint64_t first_page, uint64_t *entries,
                         size_t count)
{
    ssize_t size = count * sizeof *entries;
    return pread(memory->pagemap, entries, size, first_page * sizeof *entries) == size;
}

/*
 * A write to a private mapping replaces the file's page with an anonymous one. Before Linux 6.11,
 * a file's transparent huge page looks like a full row of those.
 */
static uint64_t flags_from_pagemap(const TargetMemory *memory, const Mapping *mapping)
{
    uint64_t entries[HUGE_PAGE_BYTES / BASE_PAGE_BYTES], flags = 0;
    const size_t row = G_N_ELEMENTS(entries);
    uint64_t end = mapping->end / BASE_PAGE_BYTES;
    for (uint64_t page = mapping->start / BASE_PAGE_BYTES, count; page < end; page += count) {
        count = MIN(end - page, row - page % row);
        if (!read_pagemap(memory, page, entries, count))
            return MAPPING_MODIFIED;
        size_t private_pages = 0;
        for (size_t i = 0; i < count; i++)
            private_pages +=
                entries[i] & (PAGE_PRESENT | PAGE_SWAPPED) && !(entries[i] & PAGE_OF_FILE);
        if (private_pages == row)
            flags = MAPPING_UNPROVEN;
        else if (private_pages > 0)
            return MAPPING_MODIFIED;
    }
    return flags;
}

/* MAPPING_MODIFIED, MAPPING_UNPROVEN or 0. */
static uint64_t modification_flags(TargetMemory *memory, const Mapping *mapping)
{
    if (mapping->flags & MAPPING_WRITE)
        return MAPPING_MODIFIED;
    if (mapping->end - mapping->start <= SMALL_CODE_PAGES * BASE_PAGE_BYTES)
        return flags_from_pagemap(memory, mapping);
    pid_t pid = memory->task.pid;
    CachedCheck *check = &memory->checks[(mapping->file * 7 + pid) % KEPT_CHECKS];
    int64_t start = clock_now();
    if (check->pid == pid && start < check->expires &&
        memcmp(&check->mapping, mapping, sizeof *mapping) == 0)
        return check->flags;
    uint64_t flags = flags_from_pagemap(memory, mapping);
    if (flags == MAPPING_MODIFIED)
        return flags;
    int64_t lifetime = MIN((clock_now() - start) * CHECK_SPACING, NS_PER_SECOND / 4);
    *check = (CachedCheck){pid, *mapping, start + lifetime, flags};
    return flags;
}

static bool find_mapping(void *context, uint64_t address, Mapping *mapping)
{
    TargetMemory *memory = context;
    MapsEntry entry;
    if (!maps_find(&memory->maps, address, &entry))
        return false;
    *mapping = entry.mapping;
    /* Two files that collide here only end a sample early. */
    mapping->object = entry.file.device << 32 ^ entry.file.inode;
    mapping->tag = memory->task.pid;
    bool is_vdso = strcmp(entry.name, "[vdso]") == 0;
    if ((mapping->flags & (MAPPING_EXECUTE | MAPPING_DEVICE)) == MAPPING_EXECUTE &&
        (entry.file.inode != 0 || is_vdso)) {
        mapping->file = is_vdso ? VDSO_FILE : find_file(memory, entry.file)->key;
        mapping->flags |= modification_flags(memory, mapping);
    }
    return true;
}

/* Reading an absent page would fault it in, and could wait for ever on userfaultfd or FUSE. */
static bool fetch_page(const TargetMemory *memory, uint64_t number, uint8_t *bytes)
{
    uint64_t entry;
    return read_pagemap(memory, number, &entry, 1) && entry & PAGE_PRESENT &&
           task_read_memory(memory->task, number * BASE_PAGE_BYTES, bytes, BASE_PAGE_BYTES);
}

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    TargetMemory *memory = context;
    uint64_t number = address / BASE_PAGE_BYTES;
    PageTag *tag = &memory->tags[number % KEPT_PAGES];
    uint8_t *page = memory->pages[number % KEPT_PAGES];
    if (tag->sample != memory->sample || tag->number != number)
        *tag = (PageTag){memory->sample, number, fetch_page(memory, number, page)};
    if (tag->readable)
        memcpy(bytes, page + address % BASE_PAGE_BYTES, size);
    return tag->readable;
}

static size_t read_file(void *context, uint64_t file, uint64_t offset, void *bytes, size_t size)
{
    const TargetMemory *memory = context;
    ssize_t got = pread(pipeline_file_fd(memory->pipeline, file), bytes, size, (off_t)offset);
    return MAX(got, 0);
}

bool target_memory_open(TargetMemory *memory, TaskId task, TargetAccess *access)
{
    memory->sample++;
    memory->task = task;
    memory->pagemap = task_open(task, "pagemap");
    *access = (TargetAccess){find_mapping, read_memory, read_file, memory};
    return maps_open(&memory->maps, task) && memory->pagemap >= 0;
}

void target_memory_close(TargetMemory *memory)
{
    maps_close(&memory->maps);
    fd_clear(&memory->pagemap);
}
