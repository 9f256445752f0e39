#include "base/address_set.h"

enum {
    BLOCK_ADDRESSES = 256,
};

typedef struct {
    uint64_t number;
    uint8_t bits[BLOCK_ADDRESSES / 8];
} Block;

AddressSet address_set_new(void)
{
    return (AddressSet){index_table_new(sizeof(Block), sizeof(uint64_t))};
}

void address_set_clear(AddressSet *set)
{
    index_table_clear(&set->blocks);
}

static uint8_t *byte_of(const AddressSet *set, uint32_t block, CodeAddress address)
{
    return &g_array_index(set->blocks.records, Block, block).bits[address % BLOCK_ADDRESSES / 8];
}

bool address_set_add(AddressSet *set, CodeAddress address)
{
    uint64_t number = address / BLOCK_ADDRESSES;
    uint32_t block = index_table_find(&set->blocks, &number, sizeof number);
    if (block == NO_INDEX)
        block = index_table_add(&set->blocks, &(Block){.number = number});
    uint8_t *byte = byte_of(set, block, address), before = *byte;
    *byte |= 1 << address % 8;
    return *byte != before;
}

bool address_set_contains(const AddressSet *set, CodeAddress address)
{
    uint64_t number = address / BLOCK_ADDRESSES;
    uint32_t block = index_table_find(&set->blocks, &number, sizeof number);
    return block != NO_INDEX && *byte_of(set, block, address) >> address % 8 & 1;
}

size_t address_set_bytes(const AddressSet *set)
{
    return set->blocks.records->len * sizeof(Block);
}
