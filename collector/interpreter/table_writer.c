#include "collector/interpreter/table_writer.h"

#include <string.h>

#include "collector/interpreter/encoding.h"
#include "collector/interpreter/mapping.h"
#include "collector/interpreter/translate.h"

enum {
    SCANNED_BYTES = 256 << 10,
    MAX_FORMS_IN_SCAN = 1024, /* data among the code would add any number */
    MAX_USED_FORMS = MAX_FORMS / 2,
    /* Segments begin at multiples of this, so that a table can find them by position. */
    GRANULE = 1 << 16,
    GRANULES = (UINT64_C(1) << 32) / GRANULE,
    USABLE_GRANULES = POSITION_LIMIT / GRANULE,
    MAX_SEGMENT_SIZE = INT32_MAX - GRANULE,
};

typedef struct {
    Image *image; /* NULL for the vDSO */
    uint32_t module, position;
    CodeSegment code;
} SegmentSource;

struct TableWriter {
    CodeTables *tables;
    uint32_t form_count, template_count, granule_count;
    unsigned copy_count;
    SegmentSource segments[MAX_SEGMENTS];
    uint16_t owners[GRANULES]; /* indices of segments */
    Translation translation;
};

#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

TableWriter *table_writer_new(CodeTables *tables)
{
    TableWriter *writer = g_new0(TableWriter, 1);
    writer->tables = tables;
    tables->hash_seed = (uint64_t)g_random_int() << 32 | g_random_int();
    writer->granule_count = 1; /* for NO_POSITION */
    return writer;
}

void table_writer_free(TableWriter *writer)
{
    g_free(writer);
}

/* A reader may see half of a change. That is harmless, since the trace's bytes are compared. */
void table_writer_add_copy(TableWriter *writer, CopiedText copy)
{
    CopiedText *row = writer->tables->copies[hash_bits(copy.tag, COPY_ROW_BITS)];
    int way = 0;
    while (way < COPY_WAYS && row[way].tag && row[way].tag != copy.tag)
        way++;
    row[way < COPY_WAYS ? way : (int)(writer->copy_count++ % COPY_WAYS)] = copy;
    PUBLISH(writer->tables->has_copies, true);
}

/* By rule 2 of code_tables.h. */
static void empty_tables(TableWriter *writer)
{
    CodeTables *tables = writer->tables;
    PUBLISH(tables->generation, tables->generation + 1);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    memset(tables->segments, 0, sizeof tables->segments);
    memset(tables->forms, 0, sizeof tables->forms);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    PUBLISH(tables->generation, tables->generation + 1);
    writer->form_count = writer->template_count = 0;
    writer->granule_count = 1;
}

/* Adds writer->translation, which is new. Fails if there is no room. */
static bool add_form(TableWriter *writer)
{
    Form form = writer->translation.form;
    uint64_t key = form.key;
    uint32_t count = form.count + form.count_without_flags;
    if (writer->form_count == MAX_USED_FORMS || writer->template_count + count > MAX_TEMPLATES)
        return false;
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        Form *place = &writer->tables->forms[form_place(key, probe)];
        if (place->key)
            continue;
        form.first = writer->template_count;
        memcpy(&writer->tables->templates[form.first], writer->translation.templates,
               count * sizeof(Template));
        form.key = 0;
        *place = form;
        PUBLISH(place->key, key);
        writer->form_count++;
        writer->template_count += count;
        return true;
    }
    return false;
}

static bool add_segment(TableWriter *writer, uint64_t key, SegmentSource source)
{
    /* The end of a segment has a position too, and its pages may begin before it. */
    uint32_t granules = (source.code.size + HASHED_PAGE_BYTES) / GRANULE + 1;
    for (uint32_t probe = 0;
         probe < MAX_PROBES && writer->granule_count + granules <= USABLE_GRANULES; probe++) {
        uint32_t index = (hash_bits(key, SEGMENT_BITS) + probe) % MAX_SEGMENTS;
        PlacedSegment *segment = &writer->tables->segments[index];
        if (segment->key)
            continue;
        source.position = writer->granule_count * GRANULE;
        writer->segments[index] = source;
        while (granules--)
            writer->owners[writer->granule_count++] = index;
        *segment = (PlacedSegment){0, source.code.offset, source.code.size, source.position, false};
        PUBLISH(segment->key, key);
        return true;
    }
    return false;
}

static bool has_form(const TableWriter *writer, uint64_t key)
{
    return tables_find_form(writer->tables, key) >= 0;
}

/* Adds the forms of the code from `offset` on, for as long as there is room. */
static void scan(TableWriter *writer, const SegmentSource *source, uint64_t offset)
{
    g_autofree uint8_t *code = g_malloc0(SCANNED_BYTES + ARCH_BYTES_READ);
    size_t size = image_read(source->image, source->code.vaddr + offset, code, SCANNED_BYTES);
    uint32_t limit = writer->form_count + MAX_FORMS_IN_SCAN;
    Instruction instruction;
    for (size_t at = 0; at < size && writer->form_count < limit; at += instruction.length) {
        arch_split(code + at, 0, &instruction);
        if (has_form(writer, instruction.key))
            continue;
        if (translate_form(code + at, &writer->translation) && !add_form(writer))
            return;
    }
}

/* Several samples can miss the same form before the first is answered, so it may be there. */
static bool add_forms(TableWriter *writer, const SegmentSource *source, uint64_t offset,
                      bool is_new)
{
    if (!source->image)
        return has_form(writer, vdso_key(offset)) || add_form(writer);
    uint8_t code[ARCH_BYTES_READ] = {0};
    image_read(source->image, source->code.vaddr + offset, code, sizeof code);
    Instruction first;
    arch_split(code, 0, &first);
    if (!has_form(writer, first.key)) {
        translate_form(code, &writer->translation);
        if (!add_form(writer))
            return false;
    } else if (!is_new) {
        return true;
    }
    scan(writer, source, offset);
    /* Much of a small module lies before the place where it was entered. */
    if (is_new && source->code.size < 2 * SCANNED_BYTES)
        scan(writer, source, 0);
    return true;
}

/* Fails if the tables are full. */
static bool add_code(TableWriter *writer, uint64_t key, SegmentSource source, uint64_t offset)
{
    bool is_new = tables_find_segment(writer->tables, key, offset) < 0;
    return (!is_new || add_segment(writer, key, source)) &&
           add_forms(writer, &source, offset - source.code.offset, is_new);
}

static bool add_or_start_again(TableWriter *writer, uint64_t key, SegmentSource source,
                               uint64_t offset)
{
    if (add_code(writer, key, source, offset))
        return true;
    empty_tables(writer);
    return add_code(writer, key, source, offset);
}

static void add_hashes(CodeTables *tables, PlacedSegment *segment, Image *image, uint64_t vaddr)
{
    uint8_t page[HASHED_PAGE_BYTES + 8];
    for (uint64_t done = 0, size; done < segment->size; done += size) {
        uint64_t offset = segment->offset + done;
        size = MIN(HASHED_PAGE_BYTES - offset % HASHED_PAGE_BYTES, segment->size - done);
        tables->page_hashes[page_hash_place(segment, offset)] =
            page_hash(page, image_read(image, vaddr + done, page, size), tables->hash_seed);
    }
    PUBLISH(segment->has_hashes, true);
}

bool table_writer_add_code(TableWriter *writer, const Trace *trace, Image *image, uint32_t module)
{
    uint64_t key = trace->wanted_file, offset = trace->wanted_offset;
    const CodeSegment *code = image_segment_at_offset(image, offset);
    if (!code || code->size > MAX_SEGMENT_SIZE ||
        !add_or_start_again(writer, key, (SegmentSource){image, module, .code = *code}, offset))
        return false;
    int index = tables_find_segment(writer->tables, key, offset);
    if (trace->wants_hashes && !writer->tables->segments[index].has_hashes)
        add_hashes(writer->tables, &writer->tables->segments[index], image,
                   writer->segments[index].code.vaddr);
    return true;
}

bool table_writer_add_vdso(TableWriter *writer, uint64_t offset)
{
    SegmentSource vdso = {.code.size = translate_vdso_size()};
    return offset < vdso.code.size && translate_vdso(offset, &writer->translation) &&
           add_or_start_again(writer, VDSO_FILE, vdso, offset);
}

bool table_writer_is_current(const TableWriter *writer, uint32_t generation)
{
    return writer->tables->generation == generation;
}

/* Of a file, or NULL. */
static const SegmentSource *segment_at(const TableWriter *writer, uint32_t position)
{
    const SegmentSource *source = &writer->segments[writer->owners[position / GRANULE]];
    return source->image && position - source->position <= source->code.size ? source : NULL;
}

CodeAddress table_writer_address(const TableWriter *writer, uint32_t position)
{
    const SegmentSource *source = segment_at(writer, position);
    return source ? code_address(source->module, source->code.vaddr + (position - source->position))
                  : NO_CODE_ADDRESS;
}

Image *table_writer_image(const TableWriter *writer, uint32_t position)
{
    const SegmentSource *source = segment_at(writer, position);
    return source ? source->image : NULL;
}
