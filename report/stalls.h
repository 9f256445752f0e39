/* The loads that take time, the branches that are mispredicted, and the conditional moves. */
#pragma once

#include "base/json/write.h"
#include "report/format/table.h"
#include "report/symbols/symbolized.h"

typedef enum {
    STALLS_LOADS,
    STALLS_BRANCHES,
    STALLS_MOVES,
    STALLS_LISTS,
} StallsList;

typedef struct {
    SymbolizedProfile *symbols;
    GPtrArray *lists[STALLS_LISTS]; /* InstructionProfile, the worst first */
    bool was_watched;               /* some recording's source tells of loads and moves */
    double misses;                  /* of all branches that were judged */
    uint32_t top;                   /* how many of each list to show */
} StallsView;

/* `instructions` holds InstructionProfile, and must outlive it. `module` may be ANY_MODULE. */
StallsView stalls_view_new(SymbolizedProfile *symbols, const GArray *instructions, uint32_t module,
                           uint32_t top);
void stalls_view_clear(StallsView *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StallsView, stalls_view_clear)

void stalls_print_text(const StallsView *view, const Console *console);
void stalls_print_json(const StallsView *view, FILE *stream);

/* Adds the three lists, each with the words of the text view, for the page. */
void stalls_put_rows(const StallsView *view, json_object *tables);
