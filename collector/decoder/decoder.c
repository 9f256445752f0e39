#include "collector/decoder/decoder.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/heap.h"
#include "binary/code/path_builder.h"
#include "collector/decoder/batch_message.h"
#include "collector/decoder/branch_fit.h"
#include "collector/decoder/early_ends.h"
#include "collector/decoder/files.h"
#include "collector/decoder/instruction_tallies.h"
#include "collector/decoder/trace_spool.h"
#include "collector/interpreter/duration.h"
#include "collector/interpreter/table_writer.h"

typedef struct {
    PathBuilder *builder;
    TableWriter *writer;
    SpoolMemory *spool;
    DecoderFiles *files;
    EarlyEnds *early_ends;
    InstructionTallies *instructions;
    GPtrArray *problems; /* strings */
    volatile uint64_t *current_file;
    uint64_t counters[COUNTER_COUNT];
    DurationModel durations;
    Branch branches[TRACE_MAX_JUMPS];
} Decoder;

/* The decoder is of no use without it, so a failure ends the worker. */
static void *map_shared(const Message *message, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, message->fd, 0);
    if (memory == MAP_FAILED)
        _exit(EXIT_FAILURE);
    return memory;
}

static void add_file(Decoder *decoder, Message *message)
{
    g_autoptr(GVariant) body = message_body(message, "(tays)");
    uint64_t key = 0;
    g_autofree char *path = NULL, *build_id = NULL;
    g_variant_get(body, DECODER_FILE_TYPE, &key, &path, &build_id);
    if (message->kind == DECODER_MISSING_FILE) {
        decoder_files_add_missing(decoder->files, key, module_new_missing(path, build_id));
        return;
    }
    g_autoptr(GError) error = NULL;
    *decoder->current_file = key;
    Image *image = image_open(g_steal_fd(&message->fd), path, &error);
    if (image)
        decoder_files_add(decoder->files, key, image);
    else
        g_ptr_array_add(decoder->problems, g_strdup(error->message));
}

static bool examine(Channel *channel, Message *message)
{
    g_autoptr(GVariant) body = message_body(message, "(ayuay)");
    g_autoptr(GVariant) bytes = NULL;
    g_autofree char *path = NULL;
    uint32_t mode = 0;
    g_variant_get(body, DECODER_QUESTION_TYPE, &path, &mode, &bytes);
    g_autofree Branch *branches = g_memdup2(g_variant_get_data(bytes), g_variant_get_size(bytes));

    g_autoptr(GError) error = NULL;
    g_autoptr(Image) image = image_open(g_steal_fd(&message->fd), path, &error);
    size_t count = 0;
    const CodeSegment *segments = image ? image_segments(image, &count) : NULL;
    BranchFit fit = {0};
    if (image)
        fit =
            branch_fit_measure(image, mode, branches, g_variant_get_size(bytes) / sizeof *branches);
    GVariant *reply = g_variant_new(
        DECODER_FACTS_TYPE, error ? error->message : "", image ? image_module(image)->build_id : "",
        bytes_variant(segments, count * sizeof *segments), fit.bias, fit.tried, fit.fitted);
    return channel_send(channel, DECODER_EXAMINE, reply, -1, NULL);
}

/* Decodes the code that the trace could not enter. Fails if no good file holds it. */
static bool decode_wanted(Decoder *decoder, const Trace *trace)
{
    if (trace->wanted_file == VDSO_FILE)
        return table_writer_add_vdso(decoder->writer, trace->wanted_offset);
    *decoder->current_file = trace->wanted_file;
    const DecoderFile *file = decoder_files_find(decoder->files, trace->wanted_file);
    return file && table_writer_add_code(decoder->writer, trace, file->image, file->module);
}

static void add_stack(Decoder *decoder, const Trace *trace, TraceWorth worth)
{
    const TableWriter *writer = decoder->writer;
    size_t count = 0;
    for (uint32_t i = 0; i < trace->jump_count; i++)
        if (!jump_is_note(trace->jumps[i]))
            decoder->branches[count++] =
                (Branch){table_writer_address(writer, trace->jumps[i].from),
                         table_writer_address(writer, trace->jumps[i].to)};
    BranchStack stack = {
        .start = table_writer_address(writer, trace->first),
        .end = table_writer_address(writer, trace->last),
        .branches = decoder->branches,
        .branch_count = count,
        .weight =
            worth.executions + worth.cpu_ns / duration_estimate_ns(&decoder->durations, trace),
    };
    path_builder_add(decoder->builder, &stack);
}

static void add_trace(Decoder *decoder, const Trace *trace, TraceWorth worth)
{
    Counter end = trace->end < COUNTER_COUNT ? trace->end : COUNTER_ENDED_INSTRUCTION;
    if (trace->first == NO_POSITION) {
        if (trace->wanted_file && !decode_wanted(decoder, trace))
            end = COUNTER_LOST_BAD_FILE;
    } else if (!table_writer_is_current(decoder->writer, trace->generation)) {
        end = COUNTER_LOST_NOT_DECODED;
    } else if (path_builder_is_full(decoder->builder)) {
        end = COUNTER_LOST_OVERFLOW;
    } else {
        add_stack(decoder, trace, worth);
        instruction_tallies_add(decoder->instructions, decoder->writer, trace, worth.cpu_ns);
        early_ends_count(decoder->early_ends, end, table_writer_image(decoder->writer, trace->last),
                         table_writer_address(decoder->writer, trace->last));
        if (trace->wanted_file && !decode_wanted(decoder, trace))
            end = COUNTER_ENDED_FOREIGN_CODE;
    }
    decoder->counters[end]++;
}

static void add_traces(Decoder *decoder, SpoolSpan span)
{
    TraceWorth worth;
    for (const Trace *trace; (trace = trace_spool_read(decoder->spool, &span, &worth));)
        add_trace(decoder, trace, worth);
}

static bool send_batch(Decoder *decoder, Channel *channel)
{
    g_autoptr(Batch) batch = path_builder_take(decoder->builder);
    g_autoptr(GArray) keys = decoder_files_complete(decoder->files, batch);
    for (int i = 0; i < COUNTER_COUNT; i++)
        batch->counters[i] += decoder->counters[i];
    early_ends_take(decoder->early_ends, batch);
    instruction_tallies_take(decoder->instructions, batch);
    memset(decoder->counters, 0, sizeof decoder->counters);
    GVariant *reply = g_variant_new(
        DECODER_BATCH_TYPE,
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, keys->data, keys->len, sizeof(uint64_t)),
        g_variant_new_bytestring_array((const char *const *)decoder->problems->pdata,
                                       decoder->problems->len),
        batch_to_variant(batch));
    g_ptr_array_set_size(decoder->problems, 0);
    return channel_send(channel, DECODER_TAKE, reply, -1, NULL);
}

static bool serve_one(Decoder *decoder, Channel *channel)
{
    g_auto(Message) message = MESSAGE_INIT;
    if (!channel_receive(channel, &message, NULL))
        return false;
    const void *bytes = g_bytes_get_data(message.body, NULL);
    switch ((DecoderMessage)message.kind) {
    case DECODER_CODE_TABLES:
        table_writer_free(decoder->writer);
        decoder->writer = table_writer_new(map_shared(&message, sizeof(CodeTables)));
        break;
    case DECODER_CURRENT_FILE:
        decoder->current_file = map_shared(&message, sizeof(uint64_t));
        break;
    case DECODER_PATH_LIMIT:
        path_builder_limit_paths(decoder->builder, *(const uint32_t *)bytes);
        break;
    case DECODER_COPY:
        table_writer_add_copy(decoder->writer, *(const CopiedText *)bytes);
        break;
    case DECODER_FILE:
    case DECODER_MISSING_FILE:
        add_file(decoder, &message);
        break;
    case DECODER_SPOOL:
        decoder->spool = map_shared(&message, sizeof(SpoolMemory));
        break;
    case DECODER_TRACES:
        add_traces(decoder, *(const SpoolSpan *)bytes);
        break;
    case DECODER_STACKS:
        decoder_files_add_stacks(decoder->files, bytes, g_bytes_get_size(message.body));
        break;
    case DECODER_EXAMINE:
        return examine(channel, &message);
    case DECODER_TAKE:
        return send_batch(decoder, channel);
    }
    return true;
}

void decoder_serve(Channel *channel)
{
    /* It lives as long as the worker. */
    static Decoder decoder;
    static uint64_t unshared;
    heap_keep_one_batch();
    decoder.current_file = &unshared;
    decoder.builder = path_builder_new();
    decoder.files = decoder_files_new(decoder.builder, decoder.counters);
    decoder.early_ends = early_ends_new();
    decoder.instructions = instruction_tallies_new();
    decoder.problems = g_ptr_array_new_with_free_func(g_free);
    while (serve_one(&decoder, channel))
        *decoder.current_file = 0;
}
