#include "collector/lookahead/filter.h"

#include <sys/stat.h>

#include "base/error.h"
#include "collector/process/tree.h"

G_STATIC_ASSERT((int)MAX_ACCOUNTS == (int)ACCOUNTS);

typedef struct {
    Sampler *sampler;
    const Target *target;
    GError **error;
} TreeAddition;

static bool add_process(void *context, pid_t pid)
{
    const TreeAddition *addition = context;
    FilterEntry entry = {.has_children = true, .awaits_exec = addition->target->before_exec};
    return sampler_add_target(addition->sampler, (FilterKey){FILTER_PROCESS, pid}, entry,
                              addition->error);
}

/* A process is added before its children are listed, so the kernel adds any that the list lacks. */
bool filter_add_tree(Sampler *sampler, const Target *target, GError **error)
{
    if (!task_read_stat((TaskId){target->pid, target->pid}, &(TaskStat){0}))
        return fail(error, "process %d has ended", target->pid);
    return process_tree_visit(target->pid, add_process, &(TreeAddition){sampler, target, error});
}

/* A cgroup's id is the number of its folder's inode. */
static FilterKey key_of(const TargetMember *member)
{
    struct stat folder = {0};
    if (member->cgroup_fd < 0)
        return (FilterKey){FILTER_PROCESS, member->pid};
    fstat(member->cgroup_fd, &folder);
    return (FilterKey){FILTER_CGROUP, folder.st_ino};
}

void filter_add_member(void *sampler, TargetMember *member)
{
    FilterEntry entry = {.account = member->account};
    g_autoptr(GError) error = NULL;
    bool is_added = sampler_add_target(sampler, key_of(member), entry, &error);
    /* A file with several links may run under a name that is no target. */
    struct stat program;
    if (is_added && fstat(member->program_fd, &program) == 0 && program.st_nlink <= 1)
        is_added = sampler_add_target(
            sampler, (FilterKey){FILTER_PROGRAM, sampler_program_key(sampler, member->program_fd)},
            entry, &error);
    if (!is_added)
        target_member_refuse(member, error);
}

void filter_remove_member(void *sampler, TargetMember *member)
{
    sampler_remove_target(sampler, key_of(member));
}
