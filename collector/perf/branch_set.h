/* The distinct branches of some stacks, by which to judge whether a file fits a recording. */
#pragma once

#include <glib.h>

#include "base/transfer.h"

typedef struct BranchSet BranchSet;

BranchSet *branch_set_new(void);
void branch_set_free(BranchSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BranchSet, branch_set_free)

void branch_set_add(BranchSet *set, Branch branch);

/*
 * The Branches that came more than once, since a false record seldom does; or all of them, if those
 * are too few. The caller frees the array.
 */
GArray *branch_set_select(const BranchSet *set);
