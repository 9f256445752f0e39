/* Gathers the different branches by which to judge whether a file fits a recording. */
#pragma once

#include <glib.h>

#include "base/transfer.h"

typedef struct BranchSet BranchSet;

BranchSet *branch_set_new(void);
void branch_set_free(BranchSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BranchSet, branch_set_free)

void branch_set_add(BranchSet *set, Branch branch);

/*
 * A false record seldom comes twice, so these are the Branches that did, where they are enough.
 * The caller frees them.
 */
GArray *branch_set_select(const BranchSet *set);
