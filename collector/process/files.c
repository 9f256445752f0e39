#include "collector/process/files.h"

#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/fd.h"
#include "base/regular_file.h"
#include "collector/perf/kernel.h"
#include "collector/perf/ring.h"
#include "collector/perf/watch.h"
#include "collector/process/procfs.h"

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH, as the kernel wrote it. */
static bool parse_mapping(char *line, MappingEvent *mapping)
{
    mapping->start = g_ascii_strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->size = g_ascii_strtoull(line + 1, &line, 16) - mapping->start;
    if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
        return false;
    mapping->offset = g_ascii_strtoull(line + strlen(" r-xp "), &line, 16);
    uint64_t major = g_ascii_strtoull(line, &line, 16);
    uint64_t minor = g_ascii_strtoull(line + (*line == ':'), &line, 16);
    mapping->device = makedev(major, minor);
    mapping->inode = g_ascii_strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

void process_list_mappings(uint32_t pid, uint32_t tid, EventVisitor visit, void *context)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/maps", pid, tid);
    g_autofree char *text = kernel_text(path);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        PerfEvent event = {.kind = EVENT_MAPPING, .pid = pid, .tid = tid, .mapping = {0}};
        if (parse_mapping(line, &event.mapping))
            visit(&event, context, NULL);
    }
}

/* These two give stat() another device than they give perf and /proc. */
static bool renames_devices(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

typedef struct {
    const MappedFile *file;
    RecordLayout layout;
    uint64_t start; /* of our own mapping */
    bool is_same;
} Comparison;

static bool compare_mapping(const PerfEvent *event, void *context, GError **error G_GNUC_UNUSED)
{
    Comparison *comparison = context;
    comparison->is_same |= event->kind == EVENT_MAPPING &&
                           event->mapping.start == comparison->start &&
                           event->mapping.device == comparison->file->device &&
                           event->mapping.inode == comparison->file->inode;
    return true;
}

static bool compare_record(const void *record, void *context, GError **error)
{
    PerfEvent event;
    record_parse(&((Comparison *)context)->layout, record, &event);
    return compare_mapping(&event, context, error);
}

/*
 * On an overlay, stat(), /proc and perf may each give another inode, depending on the kernel, the
 * mount's options and copy-ups. So this maps the file, and asks the last two about that mapping.
 */
static bool maps_alike(int fd, const MappedFile *file)
{
    struct perf_event_attr tracker = watch_attributes();
    tracker.mmap = tracker.mmap2 = 1;
    AUTO_FD int event = perf_open(tracker, 0, -1, -1);
    g_autoptr(Ring) ring = event < 0 ? NULL : ring_map(event, 2, 0, NULL);
    void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    Comparison comparison = {file, record_layout(&tracker), (uintptr_t)page, false};
    if (ring)
        ring_drain(ring, compare_record, &comparison, NULL);
    if (!comparison.is_same)
        process_list_mappings(getpid(), gettid(), compare_mapping, &comparison);
    munmap(page, 1);
    return comparison.is_same;
}

static int open_if_same(const char *path, const MappedFile *file)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, NULL);
    bool is_same =
        fd >= 0 &&
        ((status.st_ino == file->inode && (status.st_dev == file->device || renames_devices(fd))) ||
         maps_alike(fd, file));
    return is_same ? g_steal_fd(&fd) : -1;
}

int process_open_file(const FileUse *use)
{
    g_auto(GStrv) paths =
        task_paths_to_mapped_file((pid_t)use->tid, use->start, use->end, use->file->path);
    int fd = -1;
    for (size_t i = 0; paths[i] && fd < 0; i++)
        fd = open_if_same(paths[i], use->file);
    return fd;
}
