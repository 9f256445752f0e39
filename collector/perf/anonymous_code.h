/*
 * Moved text in a recording, where no memory is left to compare with the files.
 *
 * Executable memory that no lasting file holds is either JIT output or a copy of a file's text, and
 * only its branches can tell which. So the ends of branches in such memory are left pending until
 * the next flush. Then the branches are tried on the likely files: the one that was mapped there
 * before, those just below and above, and the one found last. If one fits, the ends are filled in.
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

/* Decides what it can, and returns the PendingEnds that were kept, or NULL on failure. */
GArray *anonymous_code_take(AnonymousCode *code, GError **error);
