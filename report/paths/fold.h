/*
 * Finds the tandem repeats in a sequence, so that a loop is shown once, with a count. The repeat
 * that saves the most items is folded first, and then what lies before, inside and after it.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    FOLD_ITEM,  /* value: a position in the sequence */
    FOLD_OPEN,  /* value: how many times what follows runs, up to the matching FOLD_CLOSE */
    FOLD_CLOSE, /* value: the same count */
} FoldKind;

typedef struct {
    FoldKind kind;
    uint32_t value;
} FoldToken;

/*
 * Returns FoldTokens that expand to `symbols`. Where a repeat could begin at several positions,
 * it begins at the one with the lowest `start_costs`.
 */
GArray *fold_repeats(const uint32_t *symbols, const uint64_t *start_costs, uint32_t count);

/* The least p such that symbols[i] == symbols[i + p] throughout; `count` if there is none less. */
uint32_t fold_period(const uint32_t *symbols, uint32_t count);
