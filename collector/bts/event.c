#include "collector/bts/event.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collector/perf/event_set.h"
#include "collector/perf/ring.h"

enum {
    RING_PAGES = 4,
    AUX_PAGES = 32, /* 5,461 branches, after which the kernel ends the burst */
};

struct BtsEvent {
    int fd;
    Ring *ring;
    RecordLayout layout;
    uint64_t running_ns;
};

BtsEvent *bts_event_open(uint32_t type, pid_t tid, GError **error)
{
    struct perf_event_attr attributes = perf_dummy_attributes();
    attributes.type = type;
    attributes.config = 0;
    attributes.sample_period = 1;
    attributes.disabled = 1;
    g_autoptr(BtsEvent) event = g_new(BtsEvent, 1);
    *event = (BtsEvent){.layout = record_layout(&attributes)};
    event->fd = perf_open(attributes, tid, -1, -1);
    if (event->fd < 0) {
        perf_fail(error, errno);
        return NULL;
    }
    event->ring = ring_map(event->fd, RING_PAGES, AUX_PAGES, error);
    return event->ring ? g_steal_pointer(&event) : NULL;
}

void bts_event_close(BtsEvent *event)
{
    if (!event)
        return;
    ring_unmap(event->ring);
    fd_clear(&event->fd);
    g_free(event);
}

/* Records begin at a span's start, whatever padding came before. Their flags are not reliable. */
static void add_span(BtsBurst *burst, Ring *ring, const PerfEvent *aux)
{
    burst->was_truncated |= aux->aux.flags & PERF_AUX_FLAG_TRUNCATED;
    g_autofree BranchEntry *entries = ring_take_aux(ring, aux->aux.offset, aux->aux.size);
    g_autoptr(GArray) span = g_array_new(FALSE, FALSE, sizeof(BranchEntry));
    for (size_t i = entries ? aux->aux.size / sizeof *entries : 0; i-- > 0;)
        if (entries[i].from || entries[i].to)
            g_array_append_vals(span, &(BranchEntry){entries[i].from, entries[i].to, 0}, 1);
    burst->branches += span->len;
    if (span->len > 0)
        g_ptr_array_add(burst->spans, g_steal_pointer(&span));
}

BtsBurst bts_event_trace(BtsEvent *event, int64_t duration_ns)
{
    /* This also revives an event that a full buffer has disabled. */
    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
    g_usleep(duration_ns / NS_PER_US);
    ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);

    BtsBurst burst = {.spans = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    for (const void *record; (record = ring_next(event->ring));) {
        PerfEvent parsed;
        record_parse(&event->layout, record, &parsed);
        if (parsed.kind == EVENT_AUX)
            add_span(&burst, event->ring, &parsed);
    }
    uint64_t totals[2]; /* a count that stays 0, and the time that it ran */
    if (read(event->fd, totals, sizeof totals) == sizeof totals) {
        burst.traced_ns = total_growth(event->running_ns, totals[1]);
        event->running_ns = totals[1];
    }
    return burst;
}
