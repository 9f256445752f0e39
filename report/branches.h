/* The taken branches of a profile. */
#pragma once

#include "report/format/table.h"
#include "report/symbols/symbolized.h"

typedef struct {
    SymbolizedProfile *symbols;
    const char *weighting;
    GArray *ranking; /* uint32_t indices of transfers, heaviest first */
    double total;    /* the weight of all taken branches, in any module */
    uint32_t top;    /* how many to list */
} BranchesView;

/* Fills in `ranking`, which the caller frees, and `total`. `module` may be ANY_MODULE. */
void branches_rank(BranchesView *view, uint32_t module);

void branches_print_text(const BranchesView *view, const Console *console);
void branches_print_json(const BranchesView *view, FILE *stream);
