/*
 * Branches in executable memory that no lasting file holds, in a recording whose processes are
 * gone. They wait until there are enough of them to tell whether the memory held moved text.
 */
#pragma once

#include "collector/perf/address_spaces.h"

typedef struct AnonymousCode AnonymousCode;

/*
 * Decides by the Branches, which are addresses, whether `size` bytes of memory held a file's text.
 * It tries the guesses first. It leaves found->file NULL if they did not.
 */
typedef bool (*OriginalFinder)(const GArray *branches, uint64_t size, const Placement *guesses,
                               size_t guess_count, Placement *found, void *context, GError **error);

AnonymousCode *anonymous_code_new(AddressSpaces *spaces, OriginalFinder find, void *context);
void anonymous_code_free(AnonymousCode *code);

typedef struct {
    size_t position; /* of its branch */
    bool is_target, is_mispredicted;
    uint64_t address;
    CodeMemory *memory;
} PendingEnd;

/* Keeps the ends of a branch that lie in undecided memory. */
void anonymous_code_add(AnonymousCode *code, uint32_t pid, const BranchEntry *entry,
                        size_t position);

/* Decides what it can, and returns the UnfiledEnds that were kept, or NULL on failure. */
GArray *anonymous_code_take(AnonymousCode *code, GError **error);
