/* The views of `pathprof superblocks`. */
#pragma once

#include "estimator/superblock.h"
#include "report/format/table.h"
#include "report/symbols/symbolized.h"

typedef struct {
    SymbolizedProfile *symbols;
    const char *weighting;
    const GArray *superblocks; /* Superblock, the most entered first; at least one */
    uint32_t top;
    bool with_blocks; /* in text; JSON always has them */
} SuperblocksView;

void superblocks_print_text(const SuperblocksView *view, const Console *console);
void superblocks_print_json(const SuperblocksView *view, FILE *stream);
