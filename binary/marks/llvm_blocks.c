/*
 * A function's record, in which all is ULEB128 but what has a size in bytes. Features add the parts
 * in brackets. LLVM's decodeBBAddrMap is the reference.
 *
 *   function: version:1 features:1or2 [number of ranges] range... [entry count] [profile...]
 *   range:    address:8 number of blocks, block...
 *   block:    id, gap, [number of calls, offset of each from the last], size, flags, [hash:8]
 *
 * The gap counts from the end of the block before, and the size from the last call.
 */
#include "binary/marks/llvm_blocks.h"

#include <stdlib.h>

#include "base/byte_reader.h"
#include "base/compare.h"
#include "base/error.h"

enum {
    SECTION_OF_LLVM_BLOCKS = 0x6fff4c0a, /* SHT_LLVM_BB_ADDR_MAP */
    OLDEST_VERSION = 2,
    FIRST_WITH_WIDE_FEATURES = 5,
    NEWEST_VERSION = 5,
};

enum {
    HAS_ENTRY_COUNT = 1 << 0,
    HAS_FREQUENCIES = 1 << 1,
    HAS_PROBABILITIES = 1 << 2,
    HAS_RANGES = 1 << 3,
    OMITS_BLOCKS = 1 << 4,
    HAS_CALLS = 1 << 5,
    HAS_HASHES = 1 << 6,
    HAS_POST_LINK_COUNTS = 1 << 7,
};

/* Each version allows the features below its limit. */
static const uint64_t feature_limits[NEWEST_VERSION + 1] = {
    [2] = HAS_CALLS,
    [3] = HAS_HASHES,
    [4] = HAS_POST_LINK_COUNTS,
    [5] = HAS_POST_LINK_COUNTS << 1,
};

LlvmBlocks llvm_blocks_new(void)
{
    return (LlvmBlocks){g_ptr_array_new_with_free_func(g_free),
                        g_array_new(FALSE, FALSE, sizeof(LlvmBlock))};
}

void llvm_blocks_clear(LlvmBlocks *map)
{
    g_clear_pointer(&map->names, g_ptr_array_unref);
    g_clear_pointer(&map->blocks, g_array_unref);
}

static uint64_t read_offset_from(ByteReader *reader, uint64_t address)
{
    reader->sound &= !__builtin_add_overflow(address, bytes_uleb128(reader), &address);
    return address;
}

static void skip_numbers(ByteReader *reader, uint64_t count)
{
    for (; count > 0 && reader->sound; count--)
        bytes_uleb128(reader);
}

static LlvmBlock read_block(ByteReader *reader, uint64_t features, uint64_t previous_end)
{
    LlvmBlock block = {.id = bytes_uleb128(reader)};
    block.start = block.end = read_offset_from(reader, previous_end);
    uint64_t calls = features & HAS_CALLS ? bytes_uleb128(reader) : 0;
    for (; calls > 0 && reader->sound; calls--)
        block.end = read_offset_from(reader, block.end);
    block.end = read_offset_from(reader, block.end);
    block.flags = bytes_uleb128(reader);
    if (features & HAS_HASHES)
        bytes_fixed(reader, sizeof(uint64_t));
    return block;
}

static void read_range(ByteReader *reader, uint64_t features, GArray *blocks)
{
    LlvmBlock block = {.end = bytes_fixed(reader, sizeof(uint64_t))};
    uint64_t left = bytes_uleb128(reader);
    for (; left > 0 && reader->sound && !(features & OMITS_BLOCKS); left--) {
        block = read_block(reader, features, block.end);
        g_array_append_val(blocks, block);
    }
}

static void skip_profile(ByteReader *reader, uint64_t features, guint block_count)
{
    bool has_frequencies = features & HAS_FREQUENCIES;
    bool has_post_link_counts = features & HAS_POST_LINK_COUNTS;
    if (features & HAS_ENTRY_COUNT)
        bytes_uleb128(reader);
    if (!(features & (HAS_FREQUENCIES | HAS_PROBABILITIES)))
        return;
    for (guint i = 0; i < block_count; i++) {
        skip_numbers(reader, has_frequencies + has_post_link_counts);
        uint64_t successors = features & HAS_PROBABILITIES ? bytes_uleb128(reader) : 0;
        for (; successors > 0 && reader->sound; successors--)
            skip_numbers(reader, 2 + has_post_link_counts); /* with its id and probability */
    }
}

static bool read_features(ByteReader *reader, uint64_t *features, GError **error)
{
    unsigned version = bytes_fixed(reader, 1);
    if (version > NEWEST_VERSION)
        return fail(error,
                    "its list of blocks has version %u, and this pathprof reads up to %d, which "
                    "Clang 22 writes; update pathprof, or build with an older Clang",
                    version, NEWEST_VERSION);
    if (version < OLDEST_VERSION)
        return fail(error,
                    "its list of blocks is damaged, or too old; build with Clang 19 or later");
    *features = bytes_fixed(reader, version < FIRST_WITH_WIDE_FEATURES ? 1 : 2);
    return *features < feature_limits[version] ||
           fail(error,
                "its list of blocks has features (0x%x) that this pathprof does not know in "
                "version %u; update pathprof, or build with an older Clang",
                (unsigned)*features, version);
}

bool llvm_blocks_parse(const uint8_t **at, const uint8_t *end, GArray *blocks, GError **error)
{
    ByteReader reader = {*at, end, true};
    guint before = blocks->len;
    uint64_t features = 0;
    if (!read_features(&reader, &features, error))
        return false;
    for (uint64_t left = features & HAS_RANGES ? bytes_uleb128(&reader) : 1;
         left > 0 && reader.sound; left--)
        read_range(&reader, features, blocks);
    skip_profile(&reader, features, blocks->len - before);
    *at = reader.at;
    return reader.sound || fail(error, "its list of blocks is damaged");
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
