#include "collector/perf/record.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/byte_reader.h"

/*
 * A sample begins with a word for each of IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU and
 * PERIOD that its layout has. With sample_id_all, any other record ends with a word for each of
 * TID, TIME, ID, STREAM_ID, CPU and IDENTIFIER.
 */
#define HAS(field) ((layout->sample_type & PERF_SAMPLE_##field) != 0)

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

struct perf_event_header record_header(const void *record)
{
    struct perf_event_header header;
    memcpy(&header, record, sizeof header);
    return header;
}

static ByteReader body_of(const void *record)
{
    ByteReader reader = bytes_reader(record, record_header(record).size);
    bytes_take(&reader, sizeof(struct perf_event_header));
    return reader;
}

/* The field has so many words before it in a sample, and so many after it in any other record. */
static uint64_t field_at(const RecordLayout *layout, const void *record, size_t before,
                         size_t after)
{
    ByteReader body = body_of(record);
    if (record_header(record).type == PERF_RECORD_SAMPLE)
        bytes_take(&body, 8 * before);
    else if (layout->sample_id_all)
        bytes_take(&body, bytes_left(&body) - 8 * (after + 1));
    else
        return 0;
    return bytes_fixed(&body, 8);
}

uint64_t record_id(const RecordLayout *layout, const void *record)
{
    if (HAS(IDENTIFIER))
        return field_at(layout, record, 0, 0);
    return HAS(ID) ? field_at(layout, record, HAS(IP) + HAS(TID) + HAS(TIME) + HAS(ADDR),
                              HAS(STREAM_ID) + HAS(CPU))
                   : 0;
}

uint64_t record_time(const RecordLayout *layout, const void *record)
{
    return HAS(TIME) ? field_at(layout, record, HAS(IDENTIFIER) + HAS(IP) + HAS(TID),
                                HAS(ID) + HAS(STREAM_ID) + HAS(CPU) + HAS(IDENTIFIER))
                     : 0;
}

static void skip_counts(uint64_t format, ByteReader *body)
{
    size_t times = __builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    size_t words = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    uint64_t members = format & PERF_FORMAT_GROUP ? bytes_fixed(body, 8) : 1;
    bytes_array(body, times, sizeof(uint64_t));
    bytes_array(body, members, words * sizeof(uint64_t));
}

static void parse_sample(const RecordLayout *layout, ByteReader *body, PerfEvent *event)
{
    event->kind = EVENT_STACK;
    bytes_array(body, HAS(IDENTIFIER) + HAS(IP), 8);
    if (HAS(TID)) {
        event->pid = bytes_fixed(body, 4);
        event->tid = bytes_fixed(body, 4);
    }
    bytes_array(body, HAS(TIME) + HAS(ADDR) + HAS(ID) + HAS(STREAM_ID) + HAS(CPU), 8);
    event->stack =
        (StackEvent){.period = (double)(HAS(PERIOD) ? bytes_fixed(body, 8) : layout->period)};
    if (!HAS(BRANCH_STACK))
        return;
    if (HAS(READ))
        skip_counts(layout->read_format, body);
    if (HAS(CALLCHAIN))
        bytes_array(body, bytes_fixed(body, 8), sizeof(uint64_t));
    if (HAS(RAW))
        bytes_array(body, bytes_fixed(body, 4), 1);
    event->stack.count = bytes_fixed(body, 8);
    /* A sample without a stack has no index either. */
    if (event->stack.count > 0 && layout->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        bytes_fixed(body, 8);
    event->stack.entries = bytes_array(body, event->stack.count, sizeof(BranchEntry));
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
static void parse_file_identity(const RecordLayout *layout, uint16_t misc, ByteReader *body,
                                MappingEvent *mapping)
{
    enum {
        MINOR_BITS = 20,
    };
    const uint8_t *id = body->at;
    uint32_t major = bytes_fixed(body, 4), minor = bytes_fixed(body, 4);
    uint64_t inode = bytes_fixed(body, 8), generation = bytes_fixed(body, 8);
    bool is_id = layout->asks_for_build_ids || minor >> MINOR_BITS || generation > UINT32_MAX;
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID && is_id && body->sound && id[0] >= 1 &&
        id[0] <= PERF_BUILD_ID_BYTES) {
        format_build_id(mapping->build_id, id + 4, id[0]);
        return;
    }
    mapping->device = makedev(major, minor);
    mapping->inode = inode;
    mapping->generation = generation;
}

static void parse_mapping(const RecordLayout *layout, struct perf_event_header header,
                          ByteReader *body, PerfEvent *event)
{
    MappingEvent *mapping = &event->mapping;
    *mapping = (MappingEvent){0};
    event->pid = bytes_fixed(body, 4);
    event->tid = bytes_fixed(body, 4);
    mapping->start = bytes_fixed(body, 8);
    mapping->size = bytes_fixed(body, 8);
    mapping->offset = bytes_fixed(body, 8);
    bool is_code = !(header.misc & PERF_RECORD_MISC_MMAP_DATA);
    if (header.type == PERF_RECORD_MMAP2) {
        parse_file_identity(layout, header.misc, body, mapping);
        uint32_t protection = bytes_fixed(body, 4);
        is_code = protection ? protection & PROT_EXEC : is_code;
        bytes_fixed(body, 4);
    }
    mapping->path = bytes_string(body);
    event->kind = is_code ? EVENT_MAPPING : EVENT_NOTHING;
}

static void parse_task(struct perf_event_header header, ByteReader *body, PerfEvent *event)
{
    event->pid = bytes_fixed(body, 4);
    event->parent_pid = bytes_fixed(body, 4);
    event->tid = bytes_fixed(body, 4);
    /* perf flags the forks that it makes up for processes that were already running. */
    if (header.type == PERF_RECORD_FORK && event->pid != event->parent_pid &&
        event->pid == event->tid && !(header.misc & PERF_RECORD_MISC_FORK_EXEC))
        event->kind = EVENT_FORK;
    if (header.type == PERF_RECORD_EXIT && event->pid == event->tid)
        event->kind = EVENT_EXIT;
}

void record_parse(const RecordLayout *layout, const void *record, PerfEvent *event)
{
    struct perf_event_header header = record_header(record);
    ByteReader body = body_of(record);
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
        event->pid = bytes_fixed(&body, 4);
        event->kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NOTHING;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        parse_task(header, &body, event);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        if (header.type == PERF_RECORD_LOST)
            bytes_fixed(&body, 8);
        event->kind = EVENT_LOSS;
        event->lost = bytes_fixed(&body, 8);
        break;
    case PERF_RECORD_THROTTLE:
        event->kind = EVENT_THROTTLE;
        break;
    case PERF_RECORD_AUX:
        event->kind = EVENT_AUX;
        event->aux.offset = bytes_fixed(&body, 8);
        event->aux.size = bytes_fixed(&body, 8);
        event->aux.flags = bytes_fixed(&body, 8);
        break;
    default:
        break;
    }
    if (!body.sound)
        event->kind = EVENT_DAMAGED;
}
