/*
 * Telling which edges of two profiles are the same. In a build that both hold, addresses tell.
 * Otherwise an edge is known by the function, file, line and column of each of its ends.
 */
#pragma once

#include "report/symbols/symbolized.h"

enum {
    SIDE_A,
    SIDE_B,
    SIDES,
};

typedef enum {
    MATCH_BY_ADDRESS,
    MATCH_BY_SOURCE,
    UNMATCHED_NO_LINE,
    UNMATCHED_BRANCH, /* the other side shows no branch at its position */
    UNMATCHED_TARGET, /* there, the branch leads to other positions */
    MATCH_KINDS,
} MatchKind;

typedef struct {
    uint32_t key; /* the same for the same edge of either side */
    MatchKind kind;
} EdgeMatch;

static inline bool match_is_found(MatchKind kind)
{
    return kind <= MATCH_BY_SOURCE;
}

/*
 * Fills `matches` with an array for each side, which the caller frees. It has an EdgeMatch for each
 * transfer; those of edges within the side's module, which may be ANY_MODULE, have a meaning.
 */
void edges_match(SymbolizedProfile *const symbols[SIDES], const uint32_t modules[SIDES],
                 EdgeMatch *matches[SIDES]);
