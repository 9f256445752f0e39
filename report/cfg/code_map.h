/*
 * The code that a profile saw, as functions, basic blocks and the arcs between them. It rests on
 * the database alone: code that no sample showed is missing, and calls do not end a block.
 */
#pragma once

#include "estimator/basic_blocks.h"
#include "report/symbols/symbolized.h"

#define NO_TRANSFER UINT32_MAX

typedef struct {
    uint32_t from, to; /* blocks of one function */
    uint32_t transfer; /* NO_TRANSFER where a block runs on into the next */
    double weight;
} CodeArc;

typedef struct {
    BasicBlock code; /* from its first known instruction to the first byte of its last */
    uint32_t function;
    uint32_t first_transfer, end_transfer; /* those that begin in it */
    uint32_t first_arc, end_arc;           /* those that leave it */
    bool ends_in_branch;
} CodeBlock;

typedef struct {
    CodeAddress address; /* the lowest that was seen */
    double weight;       /* of its edges */
    GArray *blocks;      /* uint32_t, by address */
} CodeFunction;

typedef struct {
    SymbolizedProfile *symbols;
    GArray *functions; /* CodeFunction, hottest first */
    GArray *blocks;    /* CodeBlock, by address */
    GArray *arcs;      /* CodeArc */
    double weight;     /* of all edges */
} CodeMap;

/* `ranges` holds RangeTally. `symbols` must outlive the map. */
CodeMap *code_map_new(SymbolizedProfile *symbols, const GArray *ranges);
void code_map_free(CodeMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeMap, code_map_free)

/* The block of an address at which some transfer begins or ends. */
uint32_t code_map_find(const CodeMap *map, CodeAddress address);

/* How often the branch at the end of the arc's block went that way; 1 if it decides nothing. */
double code_arc_share(const CodeMap *map, const CodeArc *arc);

/* The short name of a function, and its module if the profile holds several builds of that. */
const char *code_map_name(const CodeMap *map, uint32_t function);

static inline CodeBlock *code_block(const CodeMap *map, uint32_t index)
{
    return &g_array_index(map->blocks, CodeBlock, index);
}

/* The address of its last known instruction. */
static inline CodeAddress code_block_last(const CodeBlock *block)
{
    return block->code.end - 1;
}

static inline const CodeArc *code_arc(const CodeMap *map, uint32_t index)
{
    return &g_array_index(map->arcs, CodeArc, index);
}

static inline CodeFunction *code_function(const CodeMap *map, uint32_t index)
{
    return &g_array_index(map->functions, CodeFunction, index);
}
