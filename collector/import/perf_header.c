#include "collector/import/perf_header.h"

#include "base/error.h"
#include "collector/import/reader.h"
#include "collector/perf/pmu.h"

enum {
    MAGIC_BYTES = 8,
    PIPE_HEADER_BYTES = 16,
    FILE_HEADER_BYTES = 104,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_FOLDER = 24,
    BUILD_ID_FIELD_BYTES = 24,
    MISC_BUILD_ID_SIZE = 1 << 15,
    MAX_SECTION_BYTES = 32 << 20,
    MAX_EVENTS = 4096,
    MAX_IDS = 1 << 21,
    MAX_BUILD_IDS = 1 << 17,
};

typedef struct {
    uint64_t offset, size;
} Section;

static bool has_magic(Input *input, const char *magic)
{
    size_t size = 0;
    const uint8_t *bytes = input_peek(input, MAGIC_BYTES, &size);
    return size >= MAGIC_BYTES && memcmp(bytes, magic, MAGIC_BYTES) == 0;
}

bool is_perf_data(Input *input)
{
    return has_magic(input, "PERFILE2") || has_magic(input, "2ELIFREP") ||
           has_magic(input, "PERFFILE");
}

void perf_header_free(PerfHeader *header)
{
    if (!header)
        return;
    g_ptr_array_unref(header->events);
    g_hash_table_unref(header->by_id);
    g_hash_table_unref(header->build_ids);
    g_free(header->host);
    g_free(header);
}

/* The stacks that perf makes from Intel PT or ETM are whole, and name no kind of branch at all. */
static bool is_filtered(uint64_t filter)
{
    const uint64_t kinds =
        PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN | PERF_SAMPLE_BRANCH_IND_CALL |
        PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX |
        PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL;
    return filter & PERF_SAMPLE_BRANCH_CALL_STACK ||
           (filter & kinds && !(filter & PERF_SAMPLE_BRANCH_ANY));
}

static bool add_attributes(PerfHeader *header, const void *bytes, size_t size)
{
    if (!bytes || size < PERF_ATTR_SIZE_VER0 || header->events->len == MAX_EVENTS)
        return false;
    struct perf_event_attr attributes = {0};
    memcpy(&attributes, bytes, MIN(size, sizeof attributes));
    RecordedEvent event = {
        .layout = record_layout(&attributes),
        .counts_branches = event_counts_branches(&attributes),
        .is_filtered = is_filtered(attributes.branch_sample_type),
    };
    g_ptr_array_add(header->events, g_memdup2(&event, sizeof event));
    return true;
}

static void add_ids(PerfHeader *header, guint event, ByteReader ids)
{
    while (bytes_left(&ids) >= sizeof(uint64_t) && g_hash_table_size(header->by_id) < MAX_IDS)
        g_hash_table_insert(header->by_id, GSIZE_TO_POINTER(bytes_fixed(&ids, 8)),
                            header->events->pdata[event]);
}

bool perf_header_add_event(PerfHeader *header, ByteReader bytes)
{
    ByteReader start = bytes;
    bytes_fixed(&start, 4);
    uint32_t size = bytes_fixed(&start, 4) ?: PERF_ATTR_SIZE_VER0;
    if (!add_attributes(header, bytes_array(&bytes, 1, size), size))
        return false;
    add_ids(header, header->events->len - 1, bytes);
    return true;
}

void perf_header_add_build_ids(PerfHeader *header, ByteReader records)
{
    while (bytes_left(&records) >= sizeof(struct perf_event_header) &&
           g_hash_table_size(header->build_ids) < MAX_BUILD_IDS) {
        struct perf_event_header head = record_header(records.at);
        ByteReader body = bytes_take(&records, head.size);
        bytes_take(&body, sizeof head + sizeof(uint32_t));
        const uint8_t *id = bytes_array(&body, 1, BUILD_ID_FIELD_BYTES);
        const char *path = bytes_string(&body);
        if (!id || !body.sound)
            return;
        char hex[2 * PERF_BUILD_ID_BYTES + 1];
        size_t size =
            head.misc & MISC_BUILD_ID_SIZE ? id[PERF_BUILD_ID_BYTES] : PERF_BUILD_ID_BYTES;
        format_build_id(hex, id, MIN(size, PERF_BUILD_ID_BYTES));
        const char *earlier = g_hash_table_lookup(header->build_ids, path);
        bool is_usable = hex[strspn(hex, "0")] && (!earlier || strcmp(earlier, hex) == 0);
        g_hash_table_insert(header->build_ids, g_strdup(path), g_strdup(is_usable ? hex : ""));
    }
}

void perf_header_add_feature(PerfHeader *header, uint64_t feature, ByteReader bytes)
{
    if (feature == FEATURE_BUILD_IDS)
        perf_header_add_build_ids(header, bytes);
    if (feature == FEATURE_HOST && !header->host && bytes_fixed(&bytes, 4))
        header->host = g_utf8_make_valid(bytes_string(&bytes), -1);
}

static Section read_section(ByteReader *reader)
{
    uint64_t offset = bytes_fixed(reader, 8);
    return (Section){offset, bytes_fixed(reader, 8)};
}

/* It lasts until the input is next used. Where the file lacks the section, it is not sound. */
static ByteReader load(Input *input, Section section)
{
    size_t size = 0;
    input_seek(input, section.offset);
    const uint8_t *bytes = input_peek(input, MIN(section.size, MAX_SECTION_BYTES), &size);
    ByteReader loaded = bytes_reader(bytes, size);
    return bytes_take(&loaded, section.size);
}

static bool read_events(PerfHeader *header, Input *input, Section all, uint64_t each_size)
{
    if (each_size < sizeof(Section) || all.size < each_size)
        return false;
    uint64_t ids_left = MAX_IDS * sizeof(uint64_t);
    for (uint64_t i = 0; i < all.size / each_size; i++) {
        ByteReader entry = load(input, (Section){all.offset + i * each_size, each_size});
        size_t size = each_size - sizeof(Section);
        if (!add_attributes(header, bytes_array(&entry, 1, size), size))
            return false;
        Section ids = read_section(&entry);
        if (ids.size > ids_left)
            return false;
        ids_left -= ids.size;
        add_ids(header, i, load(input, ids));
    }
    return true;
}

/* A table after the records locates the features that the header's bits name. */
static void read_features(PerfHeader *header, Input *input, uint64_t bits, uint64_t table)
{
    for (uint64_t feature = 0; feature <= FEATURE_HOST; feature++) {
        if (!(bits >> feature & 1))
            continue;
        ByteReader entry = load(input, (Section){table, sizeof(Section)});
        table += sizeof(Section);
        if (feature < FEATURE_BUILD_IDS)
            continue;
        ByteReader bytes = load(input, read_section(&entry));
        if (feature == FEATURE_BUILD_IDS)
            header->lacks_build_ids = !entry.sound || !bytes.sound;
        perf_header_add_feature(header, feature, bytes);
    }
}

static bool read_file_header(PerfHeader *header, Input *input, uint64_t *end, GError **error)
{
    if (!input_allow_seeking(input, error))
        return false;
    ByteReader bytes = load(input, (Section){0, FILE_HEADER_BYTES});
    bytes_take(&bytes, PIPE_HEADER_BYTES);
    uint64_t event_size = bytes_fixed(&bytes, 8);
    Section events = read_section(&bytes), records = read_section(&bytes);
    read_section(&bytes);
    uint64_t features = bytes_fixed(&bytes, 8);
    if (features >> FEATURE_FOLDER & 1)
        return fail(error,
                    "%s is part of a recording made with --threads; join it with 'perf inject -i "
                    "FOLDER -o perf.data'",
                    input->name);
    if (!bytes.sound || !read_events(header, input, events, event_size))
        return input_check(input, error) &&
               fail(error, "%s is damaged or cut short in its header; record it again",
                    input->name);
    /* perf writes the size last, so one that was killed leaves 0. */
    *end = END_NEVER_WRITTEN;
    if (records.size > 0 && records.offset <= input->size &&
        records.size <= input->size - records.offset) {
        *end = records.offset + records.size;
        read_features(header, input, features, *end);
    }
    input_seek(input, records.offset);
    return true;
}

PerfHeader *perf_header_read(Input *input, uint64_t *end, GError **error)
{
    if (!has_magic(input, "PERFILE2")) {
        fail(error,
             "%s is from a big-endian machine or from perf before 3.4; import the text of 'perf "
             "script -F pid,brstack --show-mmap-events' instead",
             input->name);
        return NULL;
    }
    g_autoptr(PerfHeader) header = g_new0(PerfHeader, 1);
    header->events = g_ptr_array_new_with_free_func(g_free);
    header->by_id = g_hash_table_new(NULL, NULL);
    header->build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    size_t size = 0;
    const uint8_t *bytes = input_peek(input, PIPE_HEADER_BYTES, &size);
    ByteReader start = bytes_reader(bytes + MAGIC_BYTES, size - MAGIC_BYTES);
    if (bytes_fixed(&start, 8) == PIPE_HEADER_BYTES) {
        *end = END_OF_PIPE;
        input_skip(input, PIPE_HEADER_BYTES);
    } else if (!read_file_header(header, input, end, error)) {
        return NULL;
    }
    return g_steal_pointer(&header);
}

const RecordedEvent *perf_header_event(const PerfHeader *header, const void *record)
{
    if (header->events->len == 0)
        return NULL;
    const RecordedEvent *first = header->events->pdata[0];
    if (header->events->len == 1)
        return first;
    return g_hash_table_lookup(header->by_id, GSIZE_TO_POINTER(record_id(&first->layout, record)))
               ?: first;
}
