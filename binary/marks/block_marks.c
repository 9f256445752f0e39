#include "binary/marks/block_marks.h"

#include <stdlib.h>

#include "base/compare.h"
#include "binary/elf/mapped_elf.h"
#include "binary/marks/block_mark.h"
#include "binary/marks/mark_tables.h"

enum {
    SECTION_OF_LLVM_BLOCKS = 0x6fff4c0a, /* SHT_LLVM_BB_ADDR_MAP */
};

void block_marks_read(Elf *elf, SymbolTable *symbols, const uint64_t *entries, size_t count,
                      GArray *marks)
{
    GElf_Shdr header;
    const Elf_Data *data = elf_rawdata(section_named(elf, BLOCK_MARK_SECTION, &header), NULL);
    if (data && data->d_buf)
        mark_tables_read(data->d_buf, data->d_size / sizeof(BlockMark), symbols, entries, count,
                         marks);
}

/* Names the blocks from `first` on, or drops them if they are of no wanted function. */
static void keep_if_wanted(SymbolTable *symbols, const uint64_t *entries, size_t count, guint first,
                           LlvmBlocks *map)
{
    uint64_t entry =
        first < map->blocks->len ? g_array_index(map->blocks, LlvmBlock, first).start : 0;
    Symbol symbol;
    if (!entry || !bsearch(&entry, entries, count, sizeof *entries, by_first_address) ||
        !symbol_table_find(symbols, entry, &symbol)) {
        g_array_set_size(map->blocks, first);
        return;
    }
    for (guint i = first; i < map->blocks->len; i++)
        g_array_index(map->blocks, LlvmBlock, i).function = map->names->len;
    g_ptr_array_add(map->names, g_utf8_make_valid(symbol.name, -1));
}

bool llvm_blocks_read(Elf *elf, SymbolTable *symbols, const uint64_t *entries, size_t count,
                      LlvmBlocks *map, GError **error)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        bool is_map = gelf_getshdr(section, &header) && header.sh_type == SECTION_OF_LLVM_BLOCKS;
        const Elf_Data *data = is_map ? elf_rawdata(section, NULL) : NULL;
        if (!data || !data->d_buf)
            continue;
        for (const uint8_t *at = data->d_buf, *end = at + data->d_size; at < end;) {
            guint first = map->blocks->len;
            if (!llvm_blocks_parse(&at, end, map->blocks, error)) {
                g_array_set_size(map->blocks, first); /* they have no name */
                return false;
            }
            keep_if_wanted(symbols, entries, count, first, map);
        }
    }
    return true;
}
