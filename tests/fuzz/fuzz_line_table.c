/* A line table, which also stands for the sections of its strings. */
#include "binary/dwarf/line_table.h"

enum {
    CODE_START = 16,
    ADDRESSES = 512,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ByteReader all = {data, data + size, true};
    g_autoptr(LineTable) table = line_table_read((LineSections){all, all, all}, 0, CODE_START);
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const LineRow *row = line_table_find(table, address, 1);
        if (!row)
            continue;
        g_assert(!row->ends_sequence && row->address <= address && address < row[1].address);
        g_free(g_strdup(line_table_file(table, row->file)));
    }
    return 0;
}
