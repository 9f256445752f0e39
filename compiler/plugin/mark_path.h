/* For the plugin: the blocks that a superblock passed between two of its marks. */
#pragma once

#include "compiler/plugin/mark_counts.h"

enum {
    MAX_BLOCKS_BETWEEN_MARKS = 8,
};

/*
 * Fills in the blocks after `from`, up to and with `to`, and returns their number. That is 0 unless
 * one route passes fewer kept marks than any other. `edges` is sorted by `from`.
 */
uint32_t mark_path_between(FactRange facts, const FlowEdge *edges, size_t edge_count, uint32_t from,
                           uint32_t to, uint32_t route[MAX_BLOCKS_BETWEEN_MARKS]);
