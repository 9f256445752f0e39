#include "collector/interpreter/code_writer.h"

#include <string.h>

/* How much to decode around a miss. Code after a jump is often a case or the next hot function. */
typedef struct {
    int instructions;
    uint32_t sweep_bytes, sweep_bytes_at_targets;
} DecodeExtent;

enum {
    SMALL_SEGMENT_BYTES = 512 << 10,
    MEDIUM_SEGMENT_BYTES = 3 << 20,
    MISSES_OF_A_BUSY_SEGMENT = 16,
    MAX_KEPT_INSTRUCTIONS = MAX_UOPS / 4,
    SWEEP_INSTRUCTIONS = 1000,
    MAX_SWEPT_UOPS = MAX_UOPS / 4 * 3,
    MAX_USED_ENTRIES = MAX_ENTRIES / 5 * 3,
    MAX_SEGMENT_SIZE = INT32_MAX - MAX_BLOCK_BYTES,
};

typedef struct {
    Image *image; /* NULL for the vDSO */
    uint32_t module;
    CodeSegment code;
    uint32_t misses;
    uint32_t swept; /* all before this offset is decoded */
} SegmentSource;

struct CodeWriter {
    CodeCache *cache;
    uint32_t uop_count, entry_count;
    bool is_full;
    bool has_overflowed;   /* it has been full before, so we decode less around a miss */
    bool has_large_module; /* that is busy, and needs the room that a sweep would take */
    /* From the entry_key() of an undecoded target to the first micro-op that branches to it. */
    GHashTable *waiting;
    GQueue to_sweep; /* indices of segments */
    SegmentSource segments[MAX_SEGMENTS];
    UopSource *sources, *own_sources; /* MAX_UOPS of them */
    unsigned copy_count;
    uint64_t reached[MAX_UOPS / 64]; /* a bit for each micro-op to which a trace has jumped */
    UopBlock block;
};

#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

CodeWriter *code_writer_new(CodeCache *cache)
{
    CodeWriter *writer = g_new0(CodeWriter, 1);
    writer->cache = cache;
    writer->sources = writer->own_sources = g_new0(UopSource, MAX_UOPS);
    writer->uop_count = NO_UOP + 1;
    writer->waiting = g_hash_table_new(NULL, NULL);
    return writer;
}

void code_writer_free(CodeWriter *writer)
{
    if (!writer)
        return;
    g_hash_table_unref(writer->waiting);
    g_queue_clear(&writer->to_sweep);
    g_free(writer->own_sources);
    g_free(writer);
}

void code_writer_share_sources(CodeWriter *writer, UopSource *sources)
{
    g_clear_pointer(&writer->own_sources, g_free);
    writer->sources = sources;
}

/* A reader may see half of a change. That is harmless, since the trace's bytes are compared. */
void code_writer_add_copy(CodeWriter *writer, CopiedText copy)
{
    CopiedText *row = writer->cache->copies[hash_bits(copy.tag, COPY_ROW_BITS)];
    int way = 0;
    while (way < COPY_WAYS && row[way].tag && row[way].tag != copy.tag)
        way++;
    row[way < COPY_WAYS ? way : (int)(writer->copy_count++ % COPY_WAYS)] = copy;
    PUBLISH(writer->cache->has_copies, true);
}

/* By rule 3 of code_cache.h. */
static void empty_cache(CodeWriter *writer, bool keeps_segments)
{
    CodeCache *cache = writer->cache;
    PUBLISH(cache->generation, cache->generation + 1);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (!keeps_segments)
        memset(cache->segments, 0, sizeof cache->segments);
    memset(cache->entries, 0, sizeof cache->entries);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    PUBLISH(cache->generation, cache->generation + 1);
    g_hash_table_remove_all(writer->waiting);
    g_queue_clear(&writer->to_sweep);
    memset(writer->reached, 0, sizeof writer->reached);
    writer->uop_count = NO_UOP + 1;
    writer->entry_count = 0;
    writer->is_full = false;
}

/* The key's entry, or the free one where it belongs, or NULL. */
static __u64 *find_entry(CodeWriter *writer, uint64_t key)
{
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        __u64 *entry = &writer->cache->entries[(hash_bits(key, ENTRY_BITS) + probe) % MAX_ENTRIES];
        if (!*entry || *entry >> UOP_BITS == key)
            return entry;
    }
    writer->is_full = true;
    return NULL;
}

static uint32_t find_uop(CodeWriter *writer, uint32_t segment, uint32_t offset)
{
    const __u64 *entry = find_entry(writer, entry_key(segment, offset));
    return entry ? *entry % MAX_UOPS : NO_UOP;
}

/* Makes it reachable: by its entry, and from each branch that has been waiting for it. */
static void publish_instruction(CodeWriter *writer, uint32_t uop)
{
    uint64_t key = entry_key(writer->sources[uop].segment, writer->sources[uop].origin.offset);
    __u64 *entry = find_entry(writer, key);
    if (!entry || *entry)
        return;
    PUBLISH(*entry, key << UOP_BITS | uop);
    writer->entry_count++;
    gpointer first = NULL;
    g_hash_table_steal_extended(writer->waiting, GSIZE_TO_POINTER(key), NULL, &first);
    for (uint32_t from = GPOINTER_TO_UINT(first); from != NO_UOP;
         from = writer->sources[from].next_waiting) {
        g_assert(writer->cache->uops[from].target == NO_UOP);
        PUBLISH(writer->cache->uops[from].target, uop);
    }
}

static void append_uop(CodeWriter *writer, uint32_t segment, Uop uop, UopOrigin origin,
                       GQueue *targets)
{
    uint32_t index = writer->uop_count++;
    g_assert(index < MAX_UOPS);
    if (origin.target >= writer->segments[segment].code.size)
        origin.target = NO_OFFSET;
    writer->sources[index] = (UopSource){origin, segment, NO_UOP};
    if (origin.target != NO_OFFSET) {
        uop.target = find_uop(writer, segment, origin.target);
        if (uop.target == NO_UOP) {
            gpointer key = GSIZE_TO_POINTER(entry_key(segment, origin.target));
            writer->sources[index].next_waiting =
                GPOINTER_TO_UINT(g_hash_table_lookup(writer->waiting, key));
            g_hash_table_insert(writer->waiting, key, GUINT_TO_POINTER(index));
            g_queue_push_tail(targets, GSIZE_TO_POINTER(entry_key(segment, origin.target)));
        }
    }
    writer->cache->uops[index] = uop;
}

static void append_block(CodeWriter *writer, uint32_t segment, GQueue *targets)
{
    const UopBlock *block = &writer->block;
    uint32_t first = writer->uop_count;
    for (uint32_t i = 0; i < block->count; i++) {
        Uop uop = block->uops[i];
        if (uop.operation == UOP_GOTO || uop.operation == UOP_GOTO_IF_ZERO)
            uop.target += first;
        append_uop(writer, segment, uop, block->origins[i], targets);
    }
}

static bool has_room(CodeWriter *writer)
{
    if (writer->uop_count + MAX_BLOCK_UOPS + 1 >= MAX_UOPS ||
        writer->entry_count > MAX_USED_ENTRIES)
        writer->is_full = true;
    return !writer->is_full;
}

static bool translate_at(const SegmentSource *source, uint32_t offset, UopBlock *block)
{
    if (!source->image)
        return translate_vdso(offset, block);
    uint8_t code[MAX_BLOCK_BYTES];
    size_t size = image_read(source->image, source->code.vaddr + offset, code, sizeof code);
    translate_block(code, size, offset, block);
    return true;
}

/* Decodes onwards from `offset` into consecutive micro-ops, and only then makes them reachable. */
static void decode_run(CodeWriter *writer, uint32_t segment, uint32_t offset, uint32_t sweep,
                       int *budget, GQueue *targets)
{
    const SegmentSource *source = &writer->segments[segment];
    UopBlock *block = &writer->block;
    uint32_t first = writer->uop_count, sweep_end = offset + sweep;
    bool falls_through = false;
    while (*budget > 0 && offset < source->code.size && (falls_through || offset < sweep_end) &&
           find_uop(writer, segment, offset) == NO_UOP && has_room(writer) &&
           translate_at(source, offset, block)) {
        append_block(writer, segment, targets);
        *budget -= block->instruction_count;
        offset = block->end;
        falls_through = block->falls_through;
    }
    uint32_t end = writer->uop_count;
    if (falls_through)
        append_uop(writer, segment, (Uop){.operation = UOP_GOTO}, (UopOrigin){offset, offset},
                   targets);
    for (uint32_t uop = first; uop < end; uop++)
        if (uop == first ||
            writer->sources[uop].origin.offset != writer->sources[uop - 1].origin.offset)
            publish_instruction(writer, uop);
}

/* `targets` holds the entry_key() of each place, and grows by the places that those lead to. */
static void decode_nearest_first(CodeWriter *writer, GQueue *targets, uint32_t sweep, int budget)
{
    while (budget > 0 && !g_queue_is_empty(targets)) {
        uint64_t key = GPOINTER_TO_SIZE(g_queue_pop_head(targets));
        decode_run(writer, key % MAX_SEGMENTS, key >> SEGMENT_BITS, sweep, &budget, targets);
    }
}

/* Most of a full cache has never run. What is kept also comes to lie closer together. */
static void evict_unreached(CodeWriter *writer)
{
    g_auto(GQueue) targets = G_QUEUE_INIT;
    for (uint32_t uop = NO_UOP + 1; uop < writer->uop_count; uop++) {
        const UopSource *source = &writer->sources[uop];
        if (writer->reached[uop / 64] >> uop % 64 & 1)
            g_queue_push_tail(&targets,
                              GSIZE_TO_POINTER(entry_key(source->segment, source->origin.offset)));
    }
    empty_cache(writer, true);
    writer->has_overflowed = true;
    decode_nearest_first(writer, &targets, 1, MAX_KEPT_INSTRUCTIONS);
    if (writer->is_full)
        empty_cache(writer, false);
}

/* A module that fits is soon decoded whole. In a large one, cold code would crowd out the hot. */
static DecodeExtent extent_at_miss(const CodeWriter *writer, SegmentSource *segment)
{
    bool is_busy = ++segment->misses > MISSES_OF_A_BUSY_SEGMENT && !writer->has_overflowed;
    if (segment->code.size <= (is_busy ? MEDIUM_SEGMENT_BYTES : SMALL_SEGMENT_BYTES))
        return (DecodeExtent){12000, 2048, 2048};
    return writer->has_overflowed ? (DecodeExtent){400, 128, 1} : (DecodeExtent){2500, 2048, 128};
}

static void decode_around(CodeWriter *writer, uint32_t segment, uint32_t offset)
{
    g_auto(GQueue) targets = G_QUEUE_INIT;
    /* A place that has been decoded meanwhile is a miss too, and has cost a sample. */
    DecodeExtent extent = extent_at_miss(writer, &writer->segments[segment]);
    decode_run(writer, segment, offset, extent.sweep_bytes, &extent.instructions, &targets);
    decode_nearest_first(writer, &targets, extent.sweep_bytes_at_targets, extent.instructions);
    const SegmentSource *source = &writer->segments[segment];
    bool turns_busy = source->misses == MISSES_OF_A_BUSY_SEGMENT && source->image;
    writer->has_large_module |= turns_busy && source->code.size > MEDIUM_SEGMENT_BYTES;
    if (turns_busy)
        g_queue_push_tail(&writer->to_sweep, GUINT_TO_POINTER(segment));
    if (writer->is_full)
        evict_unreached(writer);
}

static void decode_in_file(CodeWriter *writer, uint64_t file, SegmentSource source, uint64_t offset)
{
    const CodeSegment *code = &source.code;
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        uint32_t index = (hash_bits(file, SEGMENT_BITS) + probe) % MAX_SEGMENTS;
        CachedSegment *segment = &writer->cache->segments[index];
        if (!segment->file) {
            writer->segments[index] = source;
            segment->offset = code->offset;
            segment->size = code->size;
            PUBLISH(segment->file, file);
        }
        if (segment->file == file && segment->offset == code->offset) {
            decode_around(writer, index, offset - code->offset);
            return;
        }
    }
    empty_cache(writer, false);
}

bool code_writer_decode(CodeWriter *writer, uint64_t file, Image *image, uint32_t module,
                        uint64_t offset)
{
    const CodeSegment *code = image_segment_at_offset(image, offset);
    if (!code || code->size > MAX_SEGMENT_SIZE)
        return false;
    decode_in_file(writer, file, (SegmentSource){image, module, .code = *code}, offset);
    return true;
}

bool code_writer_decode_vdso(CodeWriter *writer, uint64_t offset)
{
    SegmentSource vdso = {.code.size = translate_vdso_size()};
    if (offset >= vdso.code.size || !translate_vdso(offset, &writer->block))
        return false;
    decode_in_file(writer, VDSO_FILE, vdso, offset);
    return true;
}

uint64_t code_writer_file_to_sweep(CodeWriter *writer)
{
    if (g_queue_is_empty(&writer->to_sweep) || writer->uop_count > MAX_SWEPT_UOPS ||
        writer->has_overflowed || writer->has_large_module)
        return 0;
    return writer->cache->segments[GPOINTER_TO_UINT(g_queue_peek_head(&writer->to_sweep))].file;
}

void code_writer_sweep(CodeWriter *writer)
{
    uint32_t segment = GPOINTER_TO_UINT(g_queue_peek_head(&writer->to_sweep));
    SegmentSource *source = &writer->segments[segment];
    g_auto(GQueue) later = G_QUEUE_INIT;
    for (int budget = SWEEP_INSTRUCTIONS; budget > 0 && source->swept < source->code.size;
         budget--) {
        decode_run(writer, segment, source->swept, 1, &budget, &later);
        uint8_t code[MAX_INSTRUCTION_BYTES];
        size_t size =
            image_read(source->image, source->code.vaddr + source->swept, code, sizeof code);
        source->swept += MAX(flow_decode(code, size).length, 1);
    }
    if (source->swept >= source->code.size)
        g_queue_pop_head(&writer->to_sweep);
}

static const UopSource *source_of(const CodeWriter *writer, uint32_t uop)
{
    return uop != NO_UOP && uop < writer->uop_count ? &writer->sources[uop] : NULL;
}

bool code_writer_follow(CodeWriter *writer, uint32_t uop)
{
    const UopSource *source = source_of(writer, uop);
    if (!source || source->origin.target == NO_OFFSET)
        return false;
    decode_around(writer, source->segment, source->origin.target);
    return true;
}

void code_writer_note_trace(CodeWriter *writer, const Trace *trace)
{
    for (uint32_t i = 0; i <= trace->jump_count; i++) {
        uint32_t uop = (i ? trace->jumps[i - 1].to : trace->first_uop) % MAX_UOPS;
        writer->reached[uop / 64] |= UINT64_C(1) << uop % 64;
    }
}

bool code_writer_is_current(const CodeWriter *writer, uint32_t generation)
{
    return writer->cache->generation == generation;
}

CodeAddress code_writer_address(const CodeWriter *writer, uint32_t uop)
{
    const UopSource *source = source_of(writer, uop);
    if (!code_writer_image(writer, uop))
        return NO_CODE_ADDRESS;
    const SegmentSource *segment = &writer->segments[source->segment];
    return code_address(segment->module, segment->code.vaddr + source->origin.offset);
}

Image *code_writer_image(const CodeWriter *writer, uint32_t uop)
{
    const UopSource *source = source_of(writer, uop);
    return source ? writer->segments[source->segment].image : NULL;
}
