#include "collector/perf/record.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "collector/perf/cursor.h"

/* The fields that end every record but a sample, in their order. */
static const uint64_t trailer[] = {PERF_SAMPLE_TID,       PERF_SAMPLE_TIME, PERF_SAMPLE_ID,
                                   PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU,  PERF_SAMPLE_IDENTIFIER};
/* The fields of one word that begin a sample. */
static const uint64_t leader[] = {PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,   PERF_SAMPLE_TID,
                                  PERF_SAMPLE_TIME,       PERF_SAMPLE_ADDR, PERF_SAMPLE_ID,
                                  PERF_SAMPLE_STREAM_ID,  PERF_SAMPLE_CPU,  PERF_SAMPLE_PERIOD};

RecordLayout record_layout(const struct perf_event_attr *attributes)
{
    return (RecordLayout){
        .sample_type = attributes->sample_type,
        .read_format = attributes->read_format,
        .branch_sample_type = attributes->branch_sample_type,
        .period = attributes->freq ? 0 : attributes->sample_period,
        .sample_id_all = attributes->sample_id_all,
        .asks_for_build_ids = attributes->build_id,
    };
}

bool event_counts_branches(const struct perf_event_attr *attributes)
{
    enum {
        BRANCHES = 0xc4,         /* on Intel and AMD, whatever the unit mask */
        AMD_ALL_BRANCHES = 0xc2, /* Intel's 0xc2 counts micro-ops, and needs a unit mask */
    };
    if (attributes->type == PERF_TYPE_HARDWARE)
        return (uint32_t)attributes->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
    return (attributes->type == PERF_TYPE_RAW || attributes->type >= PERF_TYPE_MAX) &&
           ((uint8_t)attributes->config == BRANCHES || attributes->config == AMD_ALL_BRANCHES);
}

struct perf_event_header record_header(const void *record)
{
    struct perf_event_header header;
    memcpy(&header, record, sizeof header);
    return header;
}

static Cursor body_of(const void *record)
{
    Cursor cursor = cursor_over(record, record_header(record).size);
    cursor_take(&cursor, 1, sizeof(struct perf_event_header));
    return cursor;
}

static uint64_t field_of(const RecordLayout *layout, const void *record, uint64_t field)
{
    Cursor body = body_of(record);
    size_t words = 0;
    if (!(layout->sample_type & field))
        return 0;
    if (record_header(record).type == PERF_RECORD_SAMPLE) {
        for (const uint64_t *each = leader; *each != field; each++)
            words += !!(layout->sample_type & *each);
        cursor_take(&body, words, sizeof(uint64_t));
        return cursor_u64(&body);
    }
    if (!layout->sample_id_all)
        return 0;
    for (size_t i = G_N_ELEMENTS(trailer); i-- > 0 && trailer[i] != field;)
        words += !!(layout->sample_type & trailer[i]);
    cursor_take(&body, body.left - (words + 1) * sizeof(uint64_t), 1);
    return cursor_u64(&body);
}

uint64_t record_id(const RecordLayout *layout, const void *record)
{
    return field_of(layout, record,
                    layout->sample_type & PERF_SAMPLE_IDENTIFIER ? PERF_SAMPLE_IDENTIFIER
                                                                 : PERF_SAMPLE_ID);
}

uint64_t record_time(const RecordLayout *layout, const void *record)
{
    return field_of(layout, record, PERF_SAMPLE_TIME);
}

static void skip_counts(uint64_t format, Cursor *body)
{
    size_t times = __builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    size_t words = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    uint64_t members = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    cursor_take(body, times, sizeof(uint64_t));
    cursor_take(body, members, words * sizeof(uint64_t));
}

static void parse_sample(const RecordLayout *layout, Cursor *body, PerfEvent *event)
{
    uint64_t type = layout->sample_type, period = layout->period;
    event->kind = EVENT_STACK;
    for (size_t i = 0; i < G_N_ELEMENTS(leader); i++) {
        if (!(type & leader[i]))
            continue;
        uint64_t value = cursor_u64(body);
        if (leader[i] == PERF_SAMPLE_TID) {
            event->pid = (uint32_t)value;
            event->tid = value >> 32;
        } else if (leader[i] == PERF_SAMPLE_PERIOD) {
            period = value;
        }
    }
    event->stack = (StackEvent){.period = (double)period};
    if (!(type & PERF_SAMPLE_BRANCH_STACK))
        return;
    if (type & PERF_SAMPLE_READ)
        skip_counts(layout->read_format, body);
    if (type & PERF_SAMPLE_CALLCHAIN)
        cursor_take(body, cursor_u64(body), sizeof(uint64_t));
    if (type & PERF_SAMPLE_RAW)
        cursor_take(body, cursor_u32(body), 1);
    event->stack.count = cursor_u64(body);
    /* A sample without a stack has no index either. */
    if (event->stack.count > 0 && layout->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_u64(body);
    event->stack.entries = cursor_take(body, event->stack.count, sizeof(BranchEntry));
}

void format_build_id(char *hex, const uint8_t *bytes, size_t size)
{
    *hex = '\0';
    for (size_t i = 0; i < size; i++)
        g_snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
}

/*
 * Some kernels leak the flag for a build id from one tool's records into another's, which still
 * hold a device. perf inject adds true ids without the event's asking, but those hardly ever fit
 * the ranges of a device and a generation.
 */
static void parse_file_identity(const RecordLayout *layout, uint16_t misc, Cursor *body,
                                MappingEvent *mapping)
{
    enum {
        MINOR_BITS = 20,
    };
    const uint8_t *id = body->at;
    uint32_t major = cursor_u32(body), minor = cursor_u32(body);
    uint64_t inode = cursor_u64(body), generation = cursor_u64(body);
    bool is_id = layout->asks_for_build_ids || minor >> MINOR_BITS || generation > UINT32_MAX;
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID && is_id && !body->is_short && id[0] >= 1 &&
        id[0] <= PERF_BUILD_ID_BYTES) {
        format_build_id(mapping->build_id, id + 4, id[0]);
        return;
    }
    mapping->device = makedev(major, minor);
    mapping->inode = inode;
    mapping->generation = generation;
}

static void parse_mapping(const RecordLayout *layout, struct perf_event_header header, Cursor *body,
                          PerfEvent *event)
{
    MappingEvent *mapping = &event->mapping;
    *mapping = (MappingEvent){0};
    event->pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    mapping->start = cursor_u64(body);
    mapping->size = cursor_u64(body);
    mapping->offset = cursor_u64(body);
    bool is_code = !(header.misc & PERF_RECORD_MISC_MMAP_DATA);
    if (header.type == PERF_RECORD_MMAP2) {
        parse_file_identity(layout, header.misc, body, mapping);
        uint32_t protection = cursor_u32(body);
        is_code = protection ? protection & PROT_EXEC : is_code;
        cursor_u32(body);
    }
    mapping->path = cursor_string(body);
    event->kind = is_code ? EVENT_MAPPING : EVENT_NOTHING;
}

static void parse_task(struct perf_event_header header, Cursor *body, PerfEvent *event)
{
    event->pid = cursor_u32(body);
    event->parent_pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    /* perf marks the forks that it makes up for processes that were already running. */
    if (header.type == PERF_RECORD_FORK && event->pid != event->parent_pid &&
        event->pid == event->tid && !(header.misc & PERF_RECORD_MISC_FORK_EXEC))
        event->kind = EVENT_FORK;
    if (header.type == PERF_RECORD_EXIT && event->pid == event->tid)
        event->kind = EVENT_EXIT;
}

void record_parse(const RecordLayout *layout, const void *record, PerfEvent *event)
{
    struct perf_event_header header = record_header(record);
    Cursor body = body_of(record);
    event->kind = EVENT_NOTHING;
    event->pid = event->tid = ANY_PID;
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        parse_sample(layout, &body, event);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        parse_mapping(layout, header, &body, event);
        break;
    case PERF_RECORD_COMM:
        event->pid = cursor_u32(&body);
        event->kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NOTHING;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        parse_task(header, &body, event);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        if (header.type == PERF_RECORD_LOST)
            cursor_u64(&body);
        event->kind = EVENT_LOSS;
        event->lost = cursor_u64(&body);
        break;
    case PERF_RECORD_THROTTLE:
        event->kind = EVENT_THROTTLE;
        break;
    case PERF_RECORD_AUX:
        event->kind = EVENT_AUX;
        event->aux.offset = cursor_u64(&body);
        event->aux.size = cursor_u64(&body);
        event->aux.flags = cursor_u64(&body);
        break;
    default:
        break;
    }
    if (body.is_short)
        event->kind = EVENT_DAMAGED;
}
