/* The stream of records in a perf.data file, whose header perf_header.c reads. */
#include "collector/import/reader.h"

#include <zstd.h>

#include "base/error.h"
#include "collector/import/perf_header.h"
#include "collector/perf/ordered_records.h"

/* The records that perf adds to the kernel's. */
enum {
    FIRST_TOOL_RECORD = 64,
    RECORD_ATTRIBUTES = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

enum {
    UNPACKED_BYTES = 256 << 10, /* more than any record */
    HEADER_BYTES = sizeof(struct perf_event_header),
};

typedef struct {
    Input *input;
    Reading *reading;
    PerfHeader *header;
    OrderedRecords *order;
    ZSTD_DStream *stream; /* all compressed records are pieces of it */
    ZSTD_outBuffer unpacked;
    uint64_t lost_in_rings, lost_reported;
} PerfData;

/* Newer versions end a file with totals that repeat what the rings reported. */
static uint64_t unreported_loss(PerfData *data, const void *record, uint64_t lost)
{
    if (record_header(record).type == PERF_RECORD_LOST) {
        data->lost_in_rings += lost;
        return lost;
    }
    uint64_t repeated = MIN(lost, data->lost_in_rings - data->lost_reported);
    data->lost_reported += repeated;
    return lost - repeated;
}

static bool deliver(const void *record, void *context, GError **error)
{
    PerfData *data = context;
    const RecordedEvent *recorded = perf_header_event(data->header, record);
    PerfEvent event;
    record_parse(&recorded->layout, record, &event);
    if (event.kind == EVENT_STACK) {
        event.stack.weights_by_time = !recorded->counts_branches;
        event.stack.has_gaps = recorded->is_filtered;
    } else if (event.kind == EVENT_MAPPING && !event.mapping.build_id[0]) {
        g_strlcpy(event.mapping.build_id,
                  g_hash_table_lookup(data->header->build_ids, event.mapping.path) ?: "",
                  sizeof event.mapping.build_id);
    } else if (event.kind == EVENT_LOSS) {
        event.lost = unreported_loss(data, record, event.lost);
    }
    return event.kind == EVENT_NOTHING ||
           data->reading->visit(&event, data->reading->context, error);
}

static bool fail_damaged(const PerfData *data, const char *problem, GError **error)
{
    return fail(error, "%s is damaged at byte %" G_GUINT64_FORMAT ": %s; record it again",
                data->input->name, data->input->position, problem);
}

static bool read_plain_record(PerfData *data, const uint8_t *record, GError **error)
{
    struct perf_event_header header = record_header(record);
    ByteReader body = bytes_reader(record + HEADER_BYTES, header.size - HEADER_BYTES);
    if (header.type < FIRST_TOOL_RECORD) {
        const RecordedEvent *recorded = perf_header_event(data->header, record);
        if (!recorded)
            return fail_damaged(data, "records come before any event is described", error);
        return ordered_records_add(data->order, record_time(&recorded->layout, record), record,
                                   error);
    }
    if (header.type == RECORD_ATTRIBUTES && !perf_header_add_event(data->header, body))
        return fail_damaged(data, "an event's description is impossible", error);
    if (header.type == RECORD_BUILD_ID)
        perf_header_add_build_ids(data->header, bytes_reader(record, header.size));
    if (header.type == RECORD_FEATURE) {
        uint64_t feature = bytes_fixed(&body, 8);
        perf_header_add_feature(data->header, feature, body);
    }
    return header.type != RECORD_FINISHED_ROUND || ordered_records_end_round(data->order, error);
}

/* Leaves a record that the next piece will complete. */
static bool read_unpacked(PerfData *data, GError **error)
{
    uint8_t *bytes = data->unpacked.dst;
    size_t done = 0;
    for (size_t size = 0; data->unpacked.pos - done >= HEADER_BYTES; done += size) {
        size = record_header(bytes + done).size;
        if (size < HEADER_BYTES)
            return fail_damaged(data, "a compressed record has no size", error);
        if (size > data->unpacked.pos - done)
            break;
        if (!read_plain_record(data, bytes + done, error))
            return false;
    }
    data->unpacked.pos -= done;
    memmove(bytes, bytes + done, data->unpacked.pos);
    return true;
}

static bool read_compressed(PerfData *data, uint32_t type, ByteReader body, GError **error)
{
    uint64_t size = type == RECORD_COMPRESSED2 ? bytes_fixed(&body, 8) : bytes_left(&body);
    ZSTD_inBuffer packed = {bytes_array(&body, size, 1), size, 0};
    if (!body.sound)
        return fail_damaged(data, "compressed data is longer than its record", error);
    for (bool is_full = true; packed.pos < packed.size || is_full;) {
        size_t result = ZSTD_decompressStream(data->stream, &data->unpacked, &packed);
        if (ZSTD_isError(result))
            return fail_damaged(data, ZSTD_getErrorName(result), error);
        is_full = data->unpacked.pos == data->unpacked.size;
        if (!read_unpacked(data, error))
            return false;
    }
    return true;
}

/* Two kinds of record are followed by bytes that their size leaves out. */
static uint64_t bytes_after(uint32_t type, ByteReader body)
{
    if (type == RECORD_TRACING_DATA)
        return ((uint64_t)bytes_fixed(&body, 4) + 7) & ~UINT64_C(7);
    return type == RECORD_AUXTRACE ? bytes_fixed(&body, 8) : 0;
}

static bool read_records(PerfData *data, uint64_t end, GError **error)
{
    Input *input = data->input;
    while (input->position < end) {
        size_t size = 0;
        const uint8_t *record = input_peek(input, HEADER_BYTES, &size);
        if (size == 0 && end == END_OF_PIPE)
            break;
        struct perf_event_header header = {.size = HEADER_BYTES};
        if (size >= HEADER_BYTES) {
            header = record_header(record);
            record = input_peek(input, header.size, &size);
        }
        /* A crash can leave zeros in place of the file's end. */
        if (size < header.size || (header.size == 0 && header.type == 0)) {
            data->reading->cut_at = input->position;
            break;
        }
        if (header.size < HEADER_BYTES)
            return fail_damaged(data, "a record has no size", error);
        ByteReader body = bytes_reader(record + HEADER_BYTES, header.size - HEADER_BYTES);
        bool is_compressed = header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED2;
        if (!(is_compressed ? read_compressed(data, header.type, body, error)
                            : read_plain_record(data, record, error)))
            return false;
        data->reading->has_trace |= header.type == RECORD_AUXTRACE;
        uint64_t more = bytes_after(header.type, body);
        input_skip(input, header.size);
        if (!input_skip(input, more))
            data->reading->cut_at = input->position;
    }
    if (data->unpacked.pos > 0 || data->header->lacks_build_ids)
        data->reading->cut_at = input->position;
    return input_check(input, error) && ordered_records_finish(data->order, error);
}

bool read_perf_data(Input *input, Reading *reading, GError **error)
{
    uint64_t end = 0;
    g_autoptr(PerfHeader) header = perf_header_read(input, &end, error);
    if (!header)
        return false;
    g_autofree void *unpacked = g_malloc(UNPACKED_BYTES);
    PerfData data = {.input = input, .reading = reading, .header = header};
    data.unpacked = (ZSTD_outBuffer){unpacked, UNPACKED_BYTES, 0};
    data.stream = ZSTD_createDStream();
    g_autoptr(OrderedRecords) order = data.order = ordered_records_new(deliver, &data);
    reading->host = g_strdup(header->host);
    bool is_read = read_records(&data, end, error);
    ZSTD_freeDStream(data.stream);
    return is_read;
}
