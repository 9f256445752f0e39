/*
 * The only writer of the code tables, which runs in the decoder. It adds segments and forms on
 * demand, and maps positions back to addresses.
 *
 * Each miss costs a sample. So at a miss we add the forms of much of the code that follows too.
 */
#pragma once

#include "binary/code/image.h"
#include "binary/code/path_builder.h"
#include "collector/interpreter/trace.h"

typedef struct TableWriter TableWriter;

/* The tables are all zeros, and outlive the writer. */
TableWriter *table_writer_new(CodeTables *tables);
void table_writer_free(TableWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableWriter, table_writer_free)

void table_writer_add_copy(TableWriter *writer, CopiedText copy);

/*
 * Lets the interpreter run the code that the trace wanted. Fails if that is not in the file's code.
 * The image must outlive the writer.
 */
bool table_writer_add_code(TableWriter *writer, const Trace *trace, Image *image, uint32_t module);

/* Fails where translate_vdso() does. */
bool table_writer_add_vdso(TableWriter *writer, uint64_t offset);

/* Whether a trace of that generation still means what it did. */
bool table_writer_is_current(const TableWriter *writer, uint32_t generation);

/* These give NO_CODE_ADDRESS and NULL in the vDSO, and outside any segment. */
CodeAddress table_writer_address(const TableWriter *writer, uint32_t position);
Image *table_writer_image(const TableWriter *writer, uint32_t position);
