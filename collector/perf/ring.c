#include "collector/perf/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

typedef struct {
    uint8_t *bytes;
    size_t size;
} Circle;

struct Ring {
    struct perf_event_mmap_page *control;
    size_t page_size;
    Circle data, aux;
};

/* Writable, or the kernel would overwrite what we have not read. */
static void *map_shared(int fd, size_t size, size_t offset, GError **error)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (bytes != MAP_FAILED)
        return bytes;
    if (errno == EPERM)
        fail(error, "the limit on locked memory leaves no room for samples; raise ulimit -l, "
                    "LimitMEMLOCK in a unit, or "
                    "kernel.perf_event_mlock_kb");
    else
        fail_errno(error, errno, "cannot map a buffer for samples");
    return NULL;
}

Ring *ring_map(int fd, size_t pages, size_t aux_pages, GError **error)
{
    g_autoptr(Ring) ring = g_new0(Ring, 1);
    size_t page = ring->page_size = getpagesize(), end = (1 + pages) * page;
    ring->control = map_shared(fd, end, 0, error);
    if (!ring->control)
        return NULL;
    ring->data = (Circle){(uint8_t *)ring->control + page, pages * page};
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
    g_free(ring);
}

static void *copy_out(Circle circle, uint64_t position, size_t size)
{
    uint8_t *copy = g_malloc(size);
    size_t start = position % circle.size, first = MIN(size, circle.size - start);
    memcpy(copy, circle.bytes + start, first);
    memcpy(copy + first, circle.bytes, size - first);
    return copy;
}

bool ring_drain(Ring *ring, RecordVisitor visit, void *context, GError **error)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    bool goes_on = true;
    for (uint64_t tail = ring->control->data_tail; goes_on && tail < head;) {
        /* Sizes are multiples of 8, so a header never wraps. */
        size_t start = tail % ring->data.size, size = record_header(ring->data.bytes + start).size;
        if (size == 0 || size % sizeof(uint64_t) != 0 || size > MIN(head - tail, ring->data.size))
            break;
        g_autofree void *whole =
            start + size > ring->data.size ? copy_out(ring->data, tail, size) : NULL;
        goes_on = visit(whole ? whole : ring->data.bytes + start, context, error);
        tail += size;
    }
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    return goes_on;
}

void *ring_take_aux(Ring *ring, uint64_t offset, uint64_t size)
{
    void *span = size > 0 && size <= ring->aux.size ? copy_out(ring->aux, offset, size) : NULL;
    __atomic_store_n(&ring->control->aux_tail, offset + size, __ATOMIC_RELEASE);
    return span;
}
