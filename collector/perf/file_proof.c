#include "collector/perf/file_proof.h"

#include <sys/mman.h>

#include "base/fd.h"
#include "collector/perf/kernel.h"
#include "collector/perf/ring.h"

bool perf_file_has_id(int fd, const void *id)
{
    if (mapped_file_has_id(fd, id))
        return true;
    struct perf_event_attr tracker = perf_dummy_attributes();
    tracker.mmap = tracker.mmap2 = 1;
    AUTO_FD int event_fd = perf_open(tracker, 0, -1, -1);
    g_autoptr(Ring) ring = event_fd < 0 ? NULL : ring_map(event_fd, 2, 0, NULL);
    void *page = ring ? mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (page == MAP_FAILED)
        return false;
    munmap(page, 1);
    RecordLayout layout = record_layout(&tracker);
    bool has_id = false;
    for (const void *record; (record = ring_next(ring));) {
        PerfEvent event;
        record_parse(&layout, record, &event);
        has_id |=
            event.kind == EVENT_MAPPING && event.mapping.start == (uintptr_t)page &&
            file_id_equal((FileId){event.mapping.device, event.mapping.inode}, *(const FileId *)id);
    }
    return has_id;
}
