#include "collector/perf/branch_set.h"

#include "base/hash.h"

enum {
    MAX_BRANCHES = 1 << 16,
    ENOUGH_BRANCHES = 8,
};

struct BranchSet {
    GHashTable *sightings; /* 1 or 2, by a hash of the branch */
    GArray *all, *repeated;
};

BranchSet *branch_set_new(void)
{
    BranchSet *set = g_new(BranchSet, 1);
    *set = (BranchSet){g_hash_table_new(NULL, NULL), g_array_new(FALSE, FALSE, sizeof(Branch)),
                       g_array_new(FALSE, FALSE, sizeof(Branch))};
    return set;
}

void branch_set_free(BranchSet *set)
{
    if (!set)
        return;
    g_hash_table_unref(set->sightings);
    g_array_unref(set->all);
    g_array_unref(set->repeated);
    g_free(set);
}

void branch_set_add(BranchSet *set, Branch branch)
{
    void *key = GSIZE_TO_POINTER(branch.from * HASH_MULTIPLIER + branch.to);
    guint before = GPOINTER_TO_UINT(g_hash_table_lookup(set->sightings, key));
    if (before == 2 || (before == 0 && set->all->len == MAX_BRANCHES))
        return;
    g_hash_table_insert(set->sightings, key, GUINT_TO_POINTER(before + 1));
    g_array_append_val(before ? set->repeated : set->all, branch);
}

GArray *branch_set_select(const BranchSet *set)
{
    return g_array_copy(set->repeated->len >= ENOUGH_BRANCHES ? set->repeated : set->all);
}
