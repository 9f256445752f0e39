/* One unit's line table, of DWARF 2 to 5. */
#pragma once

#include <glib.h>

#include "base/byte_reader.h"
#include "binary/elf/range_map.h"

typedef struct LineTable LineTable;

/* It covers the code up to the address of the next row, which may be none. */
typedef struct {
    uint64_t address;
    uint32_t file, line, discriminator;
    uint16_t column; /* 0 if it does not fit */
    bool begins_statement;
    bool ends_sequence; /* it covers nothing, and has no next row */
} LineRow;

typedef struct {
    ByteReader lines, line_strings, strings; /* .debug_line, .debug_line_str and .debug_str */
} LineSections;

/* NULL if it is damaged. Sequences that begin below `code_start` are of dropped code. */
LineTable *line_table_read(LineSections sections, uint64_t offset, uint64_t code_start);
void line_table_free(LineTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineTable, line_table_free)
size_t line_table_bytes(const LineTable *table);

/* The code that each sequence covers. */
const RangeMap *line_table_sequences(const LineTable *table);

/* NULL if there is none. It may be relative to the unit's directory. `table` may be NULL. */
const char *line_table_file(const LineTable *table, uint64_t index);

/*
 * The row that covers the address, or NULL. Functions that a linker folded each have a sequence
 * there: it is from that of the function declared at `decl_line`. `table` may be NULL.
 */
const LineRow *line_table_find(const LineTable *table, uint64_t address, uint32_t decl_line);

/* The first row of the sequence with the same address as this one. */
const LineRow *line_table_first_at(const LineTable *table, const LineRow *row);

/* Where the first sequence after the address begins, or `limit` if that is lower. */
uint64_t line_table_next(const LineTable *table, uint64_t address, uint64_t limit);
