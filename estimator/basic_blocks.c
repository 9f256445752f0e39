#include "estimator/basic_blocks.h"

#include "base/sorted.h"

struct BlockCutter {
    GArray *code; /* BasicBlock, which may overlap */
    GArray *cuts; /* uint64_t */
};

BlockCutter *block_cutter_new(void)
{
    BlockCutter cutter = {g_array_new(FALSE, FALSE, sizeof(BasicBlock)),
                          g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    return g_memdup2(&cutter, sizeof cutter);
}

void block_cutter_add_code(BlockCutter *cutter, uint64_t start, uint64_t end)
{
    g_array_append_vals(cutter->code, &(BasicBlock){start, end, 0}, 1);
}

void block_cutter_add_block(BlockCutter *cutter, uint64_t start, uint64_t end)
{
    block_cutter_add_code(cutter, start, end);
    g_array_append_vals(cutter->cuts, (uint64_t[]){start, end}, 2);
}

void block_cutter_add_branch(BlockCutter *cutter, uint64_t address, uint32_t length)
{
    uint64_t end = address + length;
    block_cutter_add_code(cutter, address, end);
    g_array_append_val(cutter->cuts, end);
}

void block_cutter_add_target(BlockCutter *cutter, uint64_t address)
{
    block_cutter_add_code(cutter, address, address + 1);
    g_array_append_val(cutter->cuts, address);
}

GArray *block_cutter_finish(BlockCutter *cutter)
{
    g_autoptr(GArray) pieces = cutter->code, cuts = cutter->cuts;
    g_free(cutter);
    g_array_sort(pieces, by_first_address);
    addresses_sort_unique(cuts);
    const BasicBlock *piece = (const BasicBlock *)pieces->data;
    const uint64_t *cut = (const uint64_t *)cuts->data;
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(BasicBlock));
    for (guint i = 0, next = 0; i < pieces->len;) {
        /* Join the pieces that touch, and then split the result at each cut inside it. */
        BasicBlock rest = piece[i];
        for (; i < pieces->len && piece[i].start <= rest.end; i++)
            rest.end = MAX(rest.end, piece[i].end);
        for (; next < cuts->len && cut[next] < rest.end; next++) {
            if (cut[next] > rest.start) {
                g_array_append_vals(blocks, &(BasicBlock){rest.start, cut[next], 0}, 1);
                rest.start = cut[next];
            }
        }
        g_array_append_val(blocks, rest);
    }
    return blocks;
}

static BasicBlock *block_at(GArray *blocks, size_t index)
{
    return (BasicBlock *)(blocks->data + index * g_array_get_element_size(blocks));
}

uint32_t basic_blocks_find(GArray *blocks, uint64_t address)
{
    return FIRST_INDEX(i, blocks->len, block_at(blocks, i)->end > address);
}

void basic_blocks_add_range(GArray *blocks, const RangeTally *range, double *fall_through)
{
    for (uint32_t at = basic_blocks_find(blocks, range->first); at < blocks->len; at++) {
        block_at(blocks, at)->weight += range->tally.weight;
        if (at + 1 == blocks->len || block_at(blocks, at + 1)->start > range->last)
            break;
        fall_through[at] += range->tally.weight;
    }
}
