/*
 * Counts by line know a function only by its name, and static functions of different files may
 * share one. So the profile is converted for a source with its functions renamed: each that the
 * source defines keeps its name, and its namesakes get names that no function has. None is ever
 * dropped, because Clang derives a summary from the whole profile, and refuses to link modules
 * whose summaries differ.
 */
#pragma once

#include "compiler/cc/call.h"
#include "compiler/cc/source_match.h"

/* All zero is the remapping that links and most sources share. It hides the ambiguous names. */
typedef struct {
    const char *unit;   /* the source, as the profile has it; NULL if that makes no difference */
    bool is_unprofiled; /* the profile lacks the source, so what other sources define is hidden */
    GPtrArray *clashes; /* names that it defines, and that the profile has from other sources */
    char *old_suffix, *new_suffix; /* of its static functions, if Clang's unique names changed */
    bool is_c;
    bool is_by_line;         /* the call cannot have pseudo-probes, or turns them off */
    bool lacks_unique_names; /* the call has them and the profile does not, which nothing mends */
} NameRemap;

/* Whether the call turns Clang's pseudo-probes off, or uses GNU's assembler, which lacks them. */
bool probes_are_ruled_out(const CompilerCall *call);

/* The index must outlive the result. */
NameRemap name_remap_of(const ProfileIndex *index, const CompilerCall *call,
                        const SourceMatch *match);
void name_remap_clear(NameRemap *remap);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameRemap, name_remap_clear)

/* Whether the source, as far as its text shows, would get other counts from the shared one. */
bool name_remap_is_needed(const NameRemap *remap);

uint64_t name_remap_hash(const NameRemap *remap, uint64_t seed);

/* Afterwards no two definitions share a name. */
void name_remap_apply(const NameRemap *remap, ModuleProfile *profile);

/* Whether the source defines a function that could be taken for this entry. */
bool name_clashes(const IndexEntry *entry, const Definitions *definitions);
