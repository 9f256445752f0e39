#include "collector/perf/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

typedef struct {
    uint8_t *bytes;
    size_t size;
} RingArea;

struct Ring {
    struct perf_event_mmap_page *control;
    size_t page_size;
    RingArea data, aux;
    bool is_reading;
    uint64_t head, tail; /* of the pass that is being read */
    void *unwrapped;     /* a copy of the last record, if it wrapped round */
};

/* Writable, or the kernel would overwrite what we have not read. */
static void *map_shared(int fd, size_t size, size_t offset, GError **error)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (bytes != MAP_FAILED)
        return bytes;
    if (errno == EPERM) {
        fail(error, "the limit on locked memory leaves no room for samples");
        error_add_remedy(error,
                         "raise ulimit -l, LimitMEMLOCK in a unit, or kernel.perf_event_mlock_kb");
    } else {
        fail_errno(error, errno, "cannot map a buffer for samples");
    }
    return NULL;
}

Ring *ring_map(int fd, size_t pages, size_t aux_pages, GError **error)
{
    g_autoptr(Ring) ring = g_new0(Ring, 1);
    size_t page = ring->page_size = getpagesize(), end = (1 + pages) * page;
    ring->control = map_shared(fd, end, 0, error);
    if (!ring->control)
        return NULL;
    ring->data = (RingArea){(uint8_t *)ring->control + page, pages * page};
    if (aux_pages > 0) {
        ring->control->aux_offset = end;
        ring->control->aux_size = ring->aux.size = aux_pages * page;
        if (!(ring->aux.bytes = map_shared(fd, ring->aux.size, end, error)))
            return NULL;
    }
    return g_steal_pointer(&ring);
}

void ring_unmap(Ring *ring)
{
    if (!ring)
        return;
    if (ring->aux.bytes)
        munmap(ring->aux.bytes, ring->aux.size);
    if (ring->control)
        munmap(ring->control, ring->page_size + ring->data.size);
    g_free(ring->unwrapped);
    g_free(ring);
}

static void *copy_out(RingArea area, uint64_t position, size_t size)
{
    uint8_t *copy = g_malloc(size);
    size_t start = position % area.size, first = MIN(size, area.size - start);
    memcpy(copy, area.bytes + start, first);
    memcpy(copy + first, area.bytes, size - first);
    return copy;
}

const void *ring_next(Ring *ring)
{
    if (!ring->is_reading) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        ring->tail = ring->control->data_tail;
    }
    g_clear_pointer(&ring->unwrapped, g_free);
    /* Sizes are multiples of 8, so a header never wraps. */
    size_t start = ring->tail % ring->data.size;
    size_t size = ring->tail < ring->head ? record_header(ring->data.bytes + start).size : 0;
    ring->is_reading = size > 0 && size % sizeof(uint64_t) == 0 &&
                       size <= MIN(ring->head - ring->tail, ring->data.size);
    if (!ring->is_reading) {
        __atomic_store_n(&ring->control->data_tail, ring->head, __ATOMIC_RELEASE);
        return NULL;
    }
    if (start + size > ring->data.size)
        ring->unwrapped = copy_out(ring->data, ring->tail, size);
    ring->tail += size;
    return ring->unwrapped ?: ring->data.bytes + start;
}

void *ring_take_aux(Ring *ring, uint64_t offset, uint64_t size)
{
    void *span = size > 0 && size <= ring->aux.size ? copy_out(ring->aux, offset, size) : NULL;
    __atomic_store_n(&ring->control->aux_tail, offset + size, __ATOMIC_RELEASE);
    return span;
}
