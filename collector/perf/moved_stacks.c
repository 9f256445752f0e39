#include "collector/perf/moved_stacks.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "collector/process/moved_text.h"

enum {
    KEPT_PAGES = 1 << 14,
};

/* A page that was the file's when a process last ran it there. */
typedef struct {
    const MappedFile *file;
    uint64_t address, offset;
} ProvenPage;

struct MovedStacks {
    AddressSpaces *spaces;
    MovedText *text;
    GHashTable *originals; /* MappedFile → 1 more than its descriptor */
    ProvenPage *proven;    /* KEPT_PAGES, by address */
};

int moved_stacks_original_fd(const MovedStacks *stacks, const MappedFile *file)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(stacks->originals, file)) - 1;
}

static void close_original(void *value)
{
    close(GPOINTER_TO_INT(value) - 1);
}

/*
 * A process may end before its last stacks are read. Then an earlier answer serves: had it made
 * the page writable and executable again, that event would have replaced the mapping.
 */
bool moved_stacks_is_original(MovedStacks *stacks, TaskId task, const FileMapping *mapping,
                              uint64_t page)
{
    uint64_t bias = mapping->start - mapping->offset;
    PageMatch match = moved_text_compare(stacks->text, task, page,
                                         moved_stacks_original_fd(stacks, mapping->file), bias);
    ProvenPage *proven = &stacks->proven[page / BASE_PAGE_BYTES % KEPT_PAGES];
    if (match != PAGE_UNREADABLE)
        *proven = (ProvenPage){match == PAGE_SAME ? mapping->file : NULL, page, page - bias};
    return proven->file == mapping->file && proven->address == page &&
           proven->offset == page - bias;
}

MovedStacks *moved_stacks_new(AddressSpaces *spaces)
{
    MovedStacks *stacks = g_new(MovedStacks, 1);
    *stacks = (MovedStacks){spaces, moved_text_new(),
                            g_hash_table_new_full(NULL, NULL, NULL, close_original),
                            g_new0(ProvenPage, KEPT_PAGES)};
    return stacks;
}

void moved_stacks_free(MovedStacks *stacks)
{
    if (!stacks)
        return;
    moved_text_free(stacks->text);
    g_hash_table_unref(stacks->originals);
    g_free(stacks->proven);
    g_free(stacks);
}

static bool find_original(MovedStacks *stacks, const PerfEvent *stack, uint64_t address,
                          const MappedFile *file)
{
    g_auto(MovedTextOrigin) original = MOVED_TEXT_ORIGIN_INIT;
    if (!moved_text_find(stacks->text, (TaskId){stack->pid, stack->tid}, address, (uintptr_t)file,
                         &original))
        return false;
    uint64_t start = MAX(original.start, original.bias);
    PerfEvent event = {.kind = EVENT_MAPPING, .pid = stack->pid, .tid = stack->tid};
    event.mapping = (MappingEvent){
        .start = start,
        .size = original.end - start,
        .offset = start - original.bias,
        .device = original.id.device,
        .inode = original.id.inode,
        .path = original.path,
        .is_copy = true,
    };
    /* Direct branches lead between the copy and the rest, so the two must be one file. */
    const FileMapping *rest = address_spaces_find(stacks->spaces, event.pid, original.neighbour);
    if (rest && rest->file->inode == original.id.inode) {
        event.mapping.device = rest->file->device;
        event.mapping.generation = rest->file->generation;
        event.mapping.path = rest->file->path;
        g_strlcpy(event.mapping.build_id, rest->file->build_id, sizeof event.mapping.build_id);
    } else {
        /* A later build may get the same inode. */
        ioctl(original.fd, FS_IOC_GETVERSION, &event.mapping.generation);
    }
    const FileMapping *mapping = address_spaces_apply(stacks->spaces, &event, NULL)
                                     ? address_spaces_find(stacks->spaces, event.pid, start)
                                     : NULL;
    if (mapping && moved_stacks_original_fd(stacks, mapping->file) < 0)
        g_hash_table_insert(stacks->originals, mapping->file,
                            GINT_TO_POINTER(g_steal_fd(&original.fd) + 1));
    return true;
}

bool moved_stacks_find_copies(MovedStacks *stacks, const PerfEvent *event)
{
    bool has_found = false;
    uint64_t start = 0, end = 0; /* of the last place that was looked at */
    for (size_t i = 0; i < 2 * event->stack.count; i++) {
        const BranchEntry *entry = &event->stack.entries[i / 2];
        uint64_t address = i % 2 ? entry->from : entry->to;
        if ((int64_t)address <= 0 || (start <= address && address < end))
            continue;
        const FileMapping *mapping = address_spaces_find(stacks->spaces, event->pid, address);
        start = mapping ? mapping->start : address & BASE_PAGE_MASK;
        end = mapping ? mapping->end : start + BASE_PAGE_BYTES;
        /* A file that no branch has lain in yet may be a memfd, or on hugetlbfs. */
        if (!mapping || (!mapping->file->key && !mapping->is_copy))
            has_found |= find_original(stacks, event, address, mapping ? mapping->file : NULL);
    }
    return has_found;
}

void moved_stacks_forget(MovedStacks *stacks)
{
    moved_text_forget(stacks->text);
}
