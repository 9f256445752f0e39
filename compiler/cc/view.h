/*
 * Counts by line know a function only by its name. A view renames functions, so that each that a
 * source defines finds its own counts and no other's. It never drops one, because Clang derives a
 * summary from the whole profile, and refuses to link modules whose summaries differ.
 */
#pragma once

#include "compiler/cc/definitions.h"
#include "compiler/cc/index.h"

/* All zero is the view that most sources, and links, share. It hides the names that are ambiguous.
 */
typedef struct {
    const char *unit;   /* the source, as the profile has it; NULL if that makes no difference */
    bool is_foreign;    /* the profile lacks the source, so what other sources define is hidden */
    GPtrArray *clashes; /* names that it defines, and that the profile has from other sources */
    char *old_suffix, *new_suffix; /* of its static functions, if Clang's unique names changed */
    bool is_c;
    bool lacks_unique_names; /* the call has them and the profile not, which no view mends */
} ProfileView;

/*
 * `unit` is the result of unit_of_source(). `suffix` is what Clang appends to the names of static
 * functions, or "". The index must outlive the view.
 */
ProfileView profile_view_of(const ProfileIndex *index, const char *source, const char *unit,
                            const Definitions *definitions, const char *suffix);
void profile_view_clear(ProfileView *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProfileView, profile_view_clear)

/* Whether the source, as far as its text shows, would get other counts from the shared view. */
bool profile_view_is_needed(const ProfileView *view);

uint64_t profile_view_hash(const ProfileView *view, uint64_t seed);

/* Afterwards no two definitions share a name. */
void profile_view_apply(const ProfileView *view, Feedback *feedback);

/* Whether the source defines a function that could be taken for this entry. */
bool entry_clashes(const IndexEntry *entry, const Definitions *definitions);
