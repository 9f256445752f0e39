/*
 * DWARF 5, section 6.2. libdw refuses a table with a discriminator of 2^24 or more, which GCC 16
 * and Clang both write. It also sorts all sequences into one, which mixes the rows of dropped and
 * of folded functions with the real ones.
 */
#include "binary/dwarf/line_table.h"

#include <dwarf.h>

#include "base/binary_search.h"

enum {
    MAX_PATH_BYTES = 4096,
};

struct LineTable {
    GPtrArray *files;    /* by the number that rows and entries use */
    GArray *rows;        /* LineRow; within a sequence, addresses never fall */
    GArray *firsts;      /* guint: each sequence's first row, and then the end of the last */
    RangeMap *sequences; /* to indices of `firsts` */
    size_t name_bytes;
};

typedef struct {
    LineSections sections;
    uint64_t code_start;
    size_t offset_size;
    unsigned version;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    bool default_statement;
    ByteReader operand_counts;
} Header;

static const char *text_at(ByteReader section, uint64_t offset, ByteReader *referrer)
{
    bytes_take(&section, offset);
    const char *text = bytes_string(&section);
    referrer->sound &= section.sound;
    return text;
}

/* A value has a text or a number. */
static const char *read_value(const Header *header, ByteReader *reader, uint64_t form,
                              uint64_t *number)
{
    switch (form) {
    case DW_FORM_string:
        return bytes_string(reader);
    case DW_FORM_line_strp:
        return text_at(header->sections.line_strings, bytes_fixed(reader, header->offset_size),
                       reader);
    case DW_FORM_strp:
        return text_at(header->sections.strings, bytes_fixed(reader, header->offset_size), reader);
    case DW_FORM_udata:
        *number = bytes_uleb128(reader);
        break;
    case DW_FORM_data1:
        *number = bytes_fixed(reader, 1);
        break;
    case DW_FORM_data2:
        *number = bytes_fixed(reader, 2);
        break;
    case DW_FORM_data4:
        *number = bytes_fixed(reader, 4);
        break;
    case DW_FORM_data8:
        *number = bytes_fixed(reader, 8);
        break;
    case DW_FORM_data16:
        bytes_take(reader, 16);
        break;
    case DW_FORM_block:
        bytes_take(reader, bytes_uleb128(reader));
        break;
    default:
        reader->sound = false;
    }
    return "";
}

/* `directories` is NULL for a path that is itself one. */
static void add_path(GPtrArray *paths, const GPtrArray *directories, uint64_t directory,
                     const char *name, ByteReader *reader)
{
    const char *folder = "";
    if (directories && directory >= directories->len)
        reader->sound = false;
    else if (directories && !g_path_is_absolute(name))
        folder = directories->pdata[directory];
    g_ptr_array_add(
        paths, g_strdup_printf("%s%s%.*s", folder, folder[0] ? "/" : "", MAX_PATH_BYTES, name));
}

static void read_paths(const Header *header, ByteReader *reader, const GPtrArray *directories,
                       GPtrArray *paths)
{
    uint64_t formats[UINT8_MAX][2], format_count = bytes_fixed(reader, 1);
    for (uint64_t i = 0; i < format_count; i++) {
        formats[i][0] = bytes_uleb128(reader);
        formats[i][1] = bytes_uleb128(reader);
    }
    for (uint64_t left = bytes_uleb128(reader); left > 0 && reader->sound; left--) {
        const char *name = NULL;
        uint64_t directory = 0;
        for (uint64_t i = 0; i < format_count; i++) {
            uint64_t number = 0;
            const char *text = read_value(header, reader, formats[i][1], &number);
            name = formats[i][0] == DW_LNCT_path ? text : name;
            directory = formats[i][0] == DW_LNCT_directory_index ? number : directory;
        }
        reader->sound &= name != NULL;
        add_path(paths, directories, directory, name ?: "", reader);
    }
}

/* Before DWARF 5, directory 0 is the unit's, and there is no file 0. */
static void read_old_paths(ByteReader *reader, GPtrArray *directories, GPtrArray *files)
{
    g_ptr_array_add(directories, g_strdup(""));
    for (const char *name; (name = bytes_string(reader))[0];)
        add_path(directories, NULL, 0, name, reader);
    g_ptr_array_add(files, NULL);
    for (const char *name; (name = bytes_string(reader))[0];) {
        add_path(files, directories, bytes_uleb128(reader), name, reader);
        bytes_uleb128(reader); /* the time */
        bytes_uleb128(reader); /* the size */
    }
}

static bool read_header(Header *header, ByteReader *unit, GPtrArray *files)
{
    header->version = bytes_fixed(unit, 2);
    bytes_take(unit, header->version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    ByteReader reader = bytes_take(unit, bytes_fixed(unit, header->offset_size));
    header->instruction_size = bytes_fixed(&reader, 1);
    bytes_take(&reader, header->version >= 4 ? 1 : 0); /* only for VLIW machines */
    header->default_statement = bytes_fixed(&reader, 1);
    header->line_base = (int8_t)bytes_fixed(&reader, 1);
    header->line_range = bytes_fixed(&reader, 1);
    header->opcode_base = bytes_fixed(&reader, 1);
    header->operand_counts = bytes_take(&reader, header->opcode_base - UINT64_C(1));

    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    if (header->version >= 5) {
        read_paths(header, &reader, NULL, directories);
        read_paths(header, &reader, directories, files);
    } else {
        read_old_paths(&reader, directories, files);
    }
    return reader.sound && header->version >= 2 && header->version <= 5 && header->line_range > 0;
}

static const LineRow *row_at(const LineTable *table, guint index)
{
    return &g_array_index(table->rows, LineRow, index);
}

static guint first_row(const LineTable *table, guint sequence)
{
    return g_array_index(table->firsts, guint, sequence);
}

/* The last row ends it. */
static void close_sequence(LineTable *table, const Header *header)
{
    guint sequence = table->firsts->len - 1, first = first_row(table, sequence);
    LineRow *last = &g_array_index(table->rows, LineRow, table->rows->len - 1);
    last->ends_sequence = true;
    if (row_at(table, first)->address < header->code_start) {
        g_array_set_size(table->rows, first);
        return;
    }
    range_map_add(table->sequences, row_at(table, first)->address, last->address, sequence);
    g_array_append_val(table->firsts, table->rows->len);
}

/* An address that falls has wrapped round from -1, which linkers also give to dropped code. */
static void add_row(LineTable *table, const Header *header, LineRow *row, bool *wrapped)
{
    guint count = table->rows->len;
    if (count > first_row(table, table->firsts->len - 1) &&
        row_at(table, count - 1)->address > row->address) {
        close_sequence(table, header);
        *wrapped = row->address < header->code_start;
    }
    if (!*wrapped) {
        g_array_append_vals(table->rows, row, 1);
        if (row->ends_sequence)
            close_sequence(table, header);
    }
    row->discriminator = 0;
}

/* These two return whether the operation adds a row. */
static bool run_extended(ByteReader *program, LineRow *row)
{
    ByteReader operation = bytes_take(program, bytes_uleb128(program));
    switch (bytes_fixed(&operation, 1)) {
    case DW_LNE_end_sequence:
        row->ends_sequence = true;
        break;
    case DW_LNE_set_address:
        row->address = bytes_fixed(&operation, MIN(operation.end - operation.at, 8));
        break;
    case DW_LNE_set_discriminator:
        row->discriminator = bytes_uleb128(&operation);
        break;
    default:
        break;
    }
    program->sound &= operation.sound;
    return row->ends_sequence;
}

static bool run_operation(const Header *header, ByteReader *program, LineRow *row)
{
    unsigned opcode = bytes_fixed(program, 1);
    uint64_t step = header->instruction_size, column = 0;
    if (opcode >= header->opcode_base) {
        opcode -= header->opcode_base;
        row->address += step * (opcode / header->line_range);
        row->line += header->line_base + opcode % header->line_range;
        return true;
    }
    switch (opcode) {
    case 0:
        return run_extended(program, row);
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->address += step * bytes_uleb128(program);
        break;
    case DW_LNS_advance_line:
        row->line += bytes_leb128(program, true);
        break;
    case DW_LNS_set_file:
        row->file = bytes_uleb128(program);
        break;
    case DW_LNS_set_column:
        column = bytes_uleb128(program);
        row->column = column <= UINT16_MAX ? column : 0;
        break;
    case DW_LNS_negate_stmt:
        row->begins_statement = !row->begins_statement;
        break;
    case DW_LNS_const_add_pc:
        row->address += step * ((UINT8_MAX - header->opcode_base) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += bytes_fixed(program, 2);
        break;
    default:
        for (unsigned left = header->operand_counts.at[opcode - 1]; left > 0; left--)
            bytes_uleb128(program);
    }
    return false;
}

static bool run_program(LineTable *table, const Header *header, ByteReader program)
{
    while (program.sound && program.at < program.end) {
        LineRow row = {.file = 1, .line = 1, .begins_statement = header->default_statement};
        bool wrapped = false;
        while (!row.ends_sequence && program.sound && program.at < program.end)
            if (run_operation(header, &program, &row))
                add_row(table, header, &row, &wrapped);
    }
    return program.sound;
}

LineTable *line_table_read(LineSections sections, uint64_t offset, uint64_t code_start)
{
    g_autoptr(LineTable) table = g_new(LineTable, 1);
    *table = (LineTable){g_ptr_array_new_with_free_func(g_free),
                         g_array_new(FALSE, FALSE, sizeof(LineRow)),
                         g_array_new(FALSE, TRUE, sizeof(guint)), range_map_new(), 0};
    g_array_set_size(table->firsts, 1);

    Header header = {sections, code_start, .offset_size = 4};
    bytes_take(&sections.lines, offset);
    uint64_t size = bytes_fixed(&sections.lines, 4);
    if (size == UINT32_MAX) {
        header.offset_size = 8;
        size = bytes_fixed(&sections.lines, 8);
    }
    ByteReader unit = bytes_take(&sections.lines, size);
    if (!read_header(&header, &unit, table->files) || !run_program(table, &header, unit))
        return NULL;
    range_map_seal(table->sequences);
    for (guint i = 0; i < table->files->len; i++)
        table->name_bytes += strlen(table->files->pdata[i] ?: "");
    return g_steal_pointer(&table);
}

void line_table_free(LineTable *table)
{
    if (!table)
        return;
    g_ptr_array_unref(table->files);
    g_array_unref(table->rows);
    g_array_unref(table->firsts);
    range_map_free(table->sequences);
    g_free(table);
}

size_t line_table_bytes(const LineTable *table)
{
    return table->name_bytes + table->rows->len * sizeof(LineRow) +
           range_map_bytes(table->sequences);
}

const RangeMap *line_table_sequences(const LineTable *table)
{
    return table->sequences;
}

const char *line_table_file(const LineTable *table, uint64_t index)
{
    return table && index < table->files->len ? table->files->pdata[index] : NULL;
}

/* A function's first row is at its declaration or a little below. One above wraps round. */
static uint32_t lines_below(const LineTable *table, const AddressRange *range, uint32_t decl_line)
{
    return row_at(table, first_row(table, range->value))->line - decl_line;
}

const LineRow *line_table_find(const LineTable *table, uint64_t address, uint32_t decl_line)
{
    const AddressRange *best = table ? range_map_find(table->sequences, address) : NULL;
    if (!best)
        return NULL;
    for (const AddressRange *other = best; (other = range_map_duplicate(table->sequences, other));)
        if (lines_below(table, other, decl_line) < lines_below(table, best, decl_line))
            best = other;

    const LineRow *rows = row_at(table, first_row(table, best->value));
    guint count = first_row(table, best->value + 1) - first_row(table, best->value) - 1;
    return &rows[FIRST_INDEX(i, count - 1, rows[i + 1].address > address)];
}

const LineRow *line_table_first_at(const LineTable *table, const LineRow *row)
{
    while (row > row_at(table, 0) && !row[-1].ends_sequence && row[-1].address == row->address)
        row--;
    return row;
}

uint64_t line_table_next(const LineTable *table, uint64_t address, uint64_t limit)
{
    const RangeMap *sequences = table ? table->sequences : NULL;
    guint next = sequences ? range_map_begun(sequences, address) : 0;
    return sequences && next < sequences->len
               ? MIN(g_array_index(sequences, AddressRange, next).start, limit)
               : limit;
}
