#include "collector/decoder/trace_spool.h"

#include <glib.h>
#include <string.h>

G_STATIC_ASSERT(sizeof(TraceWorth) + sizeof(Trace) <= SPOOL_BLOCK_BYTES);

static size_t spooled_size(const Trace *trace)
{
    size_t alignment = _Alignof(Trace);
    return sizeof(TraceWorth) +
           (trace_size(trace->jump_count) + alignment - 1) / alignment * alignment;
}

bool trace_spool_fits(const TraceSpool *spool, const Trace *trace)
{
    return spool->open.end + spooled_size(trace) <= SPOOL_BLOCK_BYTES;
}

static bool open_free_block(TraceSpool *spool)
{
    g_assert(spool->open.start == spool->open.end);
    uint64_t spans_read = __atomic_load_n(&spool->memory->spans_read, __ATOMIC_ACQUIRE);
    for (uint32_t block = 0; block < SPOOL_BLOCKS; block++)
        if (spool->free_after[block] <= spans_read) {
            spool->open = (SpoolSpan){block, 0, 0};
            return true;
        }
    return false;
}

bool trace_spool_write(TraceSpool *spool, const Trace *trace, TraceWorth worth)
{
    if (!trace_spool_fits(spool, trace) && !open_free_block(spool))
        return false;
    char *at = spool->memory->blocks[spool->open.block] + spool->open.end;
    memcpy(mempcpy(at, &worth, sizeof worth), trace, trace_size(trace->jump_count));
    spool->open.end += spooled_size(trace);
    return true;
}

bool trace_spool_take(TraceSpool *spool, SpoolSpan *span)
{
    if (spool->open.start == spool->open.end)
        return false;
    *span = spool->open;
    spool->open.start = span->end;
    spool->free_after[span->block] = ++spool->spans_taken;
    return true;
}

const Trace *trace_spool_read(SpoolMemory *memory, SpoolSpan *span, TraceWorth *worth)
{
    if (span->start == span->end) {
        __atomic_fetch_add(&memory->spans_read, 1, __ATOMIC_RELEASE);
        return NULL;
    }
    const char *at = memory->blocks[span->block] + span->start;
    memcpy(worth, at, sizeof *worth);
    const Trace *trace = (const void *)(at + sizeof *worth);
    span->start += spooled_size(trace);
    return trace;
}
