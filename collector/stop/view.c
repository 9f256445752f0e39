#include "collector/stop/view.h"

#include "base/clock.h"
#include "base/fd.h"

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)

enum {
    KEPT_PAGES = 256,
    KEPT_VERDICTS = 64,
    /* Code up to this size is checked for changes at every sample. */
    SMALL_CODE_PAGES = 128,
    /* Checks of larger code are spaced by this many times what they take. */
    CHECK_SPACING = 500,
};

typedef struct {
    uint64_t sample, number;
    bool readable;
} PageTag;

/* That a large mapping of code was not seen to be modified. */
typedef struct {
    pid_t pid;
    Mapping mapping;
    int64_t expires;
    uint64_t doubt;
} Verdict;

struct View {
    Files *files;
    SpaceHandles *handles;
    uint64_t sample;
    Verdict verdicts[KEPT_VERDICTS];
    PageTag tags[KEPT_PAGES];
    uint8_t pages[KEPT_PAGES][PAGE_SIZE];
};

bool space_handles_open(SpaceHandles *handles, TaskId task)
{
    handles->task = task;
    handles->pagemap = task_open(task, "pagemap");
    return maps_open(&handles->maps, task) && handles->pagemap >= 0;
}

void space_handles_close(SpaceHandles *handles)
{
    maps_close(&handles->maps);
    fd_clear(&handles->pagemap);
}

View *view_new(Files *files)
{
    View *view = g_new0(View, 1);
    view->files = files;
    return view;
}

void view_free(View *view)
{
    g_free(view);
}

static bool read_pagemap(const View *view, uint64_t first_page, uint64_t *entries, size_t count)
{
    ssize_t size = count * sizeof *entries;
    return pread(view->handles->pagemap, entries, size, first_page * sizeof *entries) == size;
}

/*
 * A write to a private mapping replaces the file's page with an anonymous one. Before Linux 6.11,
 * a file's transparent huge page looks like a full row of those.
 */
static uint64_t doubt_from_pages(const View *view, const Mapping *mapping)
{
    uint64_t entries[HUGE_PAGE_BYTES / PAGE_SIZE], doubt = 0;
    const size_t row = G_N_ELEMENTS(entries);
    uint64_t end = mapping->end / PAGE_SIZE;
    for (uint64_t page = mapping->start / PAGE_SIZE, count; page < end; page += count) {
        count = MIN(end - page, row - page % row);
        if (!read_pagemap(view, page, entries, count))
            return MAPPING_MODIFIED;
        size_t private_pages = 0;
        for (size_t i = 0; i < count; i++)
            private_pages +=
                entries[i] & (PAGE_PRESENT | PAGE_SWAPPED) && !(entries[i] & PAGE_OF_FILE);
        if (private_pages == row)
            doubt = MAPPING_UNPROVEN;
        else if (private_pages > 0)
            return MAPPING_MODIFIED;
    }
    return doubt;
}

/* MAPPING_MODIFIED, MAPPING_UNPROVEN or 0. */
static uint64_t doubt_of(View *view, const Mapping *mapping)
{
    if (mapping->flags & MAPPING_WRITE)
        return MAPPING_MODIFIED;
    if (mapping->end - mapping->start <= SMALL_CODE_PAGES * PAGE_SIZE)
        return doubt_from_pages(view, mapping);
    pid_t pid = view->handles->task.pid;
    Verdict *verdict = &view->verdicts[(mapping->file * 7 + pid) % KEPT_VERDICTS];
    int64_t start = clock_now();
    if (verdict->pid == pid && start < verdict->expires &&
        memcmp(&verdict->mapping, mapping, sizeof *mapping) == 0)
        return verdict->doubt;
    uint64_t doubt = doubt_from_pages(view, mapping);
    if (doubt == MAPPING_MODIFIED)
        return doubt;
    int64_t lifetime = MIN((clock_now() - start) * CHECK_SPACING, NS_PER_SECOND / 4);
    *verdict = (Verdict){pid, *mapping, start + lifetime, doubt};
    return doubt;
}

static bool find_mapping(void *context, uint64_t address, Mapping *mapping)
{
    View *view = context;
    Region region;
    if (!maps_find(&view->handles->maps, address, &region))
        return false;
    *mapping = region.mapping;
    /* Two files that collide here only end a sample early. */
    mapping->object = region.file.device << 32 ^ region.file.inode;
    mapping->tag = view->handles->task.pid;
    bool is_vdso = strcmp(region.name, "[vdso]") == 0;
    if ((mapping->flags & (MAPPING_EXECUTE | MAPPING_DEVICE)) == MAPPING_EXECUTE &&
        (region.file.inode != 0 || is_vdso)) {
        mapping->file = is_vdso ? VDSO_FILE : files_key(view->files, &region, address);
        mapping->flags |= doubt_of(view, mapping);
    }
    return true;
}

/* Reading an absent page would fault it in, and could wait for ever on userfaultfd or FUSE. */
static bool fetch_page(const View *view, uint64_t number, uint8_t *bytes)
{
    uint64_t entry;
    return read_pagemap(view, number, &entry, 1) && entry & PAGE_PRESENT &&
           task_read_memory(view->handles->task, number * PAGE_SIZE, bytes, PAGE_SIZE);
}

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    View *view = context;
    uint64_t number = address / PAGE_SIZE;
    PageTag *tag = &view->tags[number % KEPT_PAGES];
    uint8_t *page = view->pages[number % KEPT_PAGES];
    if (tag->sample != view->sample || tag->number != number)
        *tag = (PageTag){view->sample, number, fetch_page(view, number, page)};
    if (tag->readable)
        memcpy(bytes, page + address % PAGE_SIZE, size);
    return tag->readable;
}

TargetAccess view_begin(View *view, SpaceHandles *handles)
{
    view->handles = handles;
    view->sample++;
    return (TargetAccess){find_mapping, read_memory, view};
}
