#include "collector/target_set.h"

#include "base/fd.h"

struct TargetSet {
    GMutex lock;
    GPtrArray *members;
};

TargetMember *target_member_new(int cgroup_fd, pid_t pid, int program_fd, uint32_t account)
{
    TargetMember *member = g_atomic_rc_box_new(TargetMember);
    *member = (TargetMember){cgroup_fd, pid, program_fd, account, NULL};
    return member;
}

TargetMember *target_member_ref(TargetMember *member)
{
    return g_atomic_rc_box_acquire(member);
}

static void member_clear(void *data)
{
    TargetMember *member = data;
    fd_clear(&member->cgroup_fd);
    fd_clear(&member->program_fd);
    g_free(member->refusal);
}

void target_member_unref(TargetMember *member)
{
    g_atomic_rc_box_release_full(member, member_clear);
}

void target_member_refuse(TargetMember *member, const GError *error)
{
    if (!target_member_refusal(member))
        __atomic_store_n(&member->refusal, g_strdup(error->message), __ATOMIC_RELEASE);
}

const char *target_member_refusal(const TargetMember *member)
{
    return __atomic_load_n(&member->refusal, __ATOMIC_ACQUIRE);
}

TargetSet *target_set_new(void)
{
    TargetSet *set = g_new(TargetSet, 1);
    g_mutex_init(&set->lock);
    set->members = g_ptr_array_new();
    return set;
}

void target_set_free(TargetSet *set)
{
    if (!set)
        return;
    g_ptr_array_unref(set->members);
    g_mutex_clear(&set->lock);
    g_free(set);
}

void target_set_replace(TargetSet *set, GPtrArray *members)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    g_ptr_array_unref(set->members);
    set->members = members;
}

/* Calls `visit` for each of `members` that `others` lacks. Either may be NULL. */
static void visit_difference(const GPtrArray *members, const GPtrArray *others, MemberVisitor visit,
                             void *context)
{
    g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
    for (guint i = 0; others && i < others->len; i++)
        g_hash_table_add(shared, others->pdata[i]);
    for (guint i = 0; members && i < members->len; i++)
        if (!g_hash_table_contains(shared, members->pdata[i]))
            visit(context, members->pdata[i]);
}

bool target_set_follow(TargetSet *set, GPtrArray **seen, MemberVisitor removed, MemberVisitor added,
                       void *context)
{
    g_autoptr(GPtrArray) before = *seen;
    g_mutex_lock(&set->lock);
    *seen = g_ptr_array_ref(set->members);
    g_mutex_unlock(&set->lock);
    if (*seen == before)
        return false;
    visit_difference(before, *seen, removed, context);
    visit_difference(*seen, before, added, context);
    return true;
}
