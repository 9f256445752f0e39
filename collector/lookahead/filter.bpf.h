/*
 * The filter, which is the first step of each tick. The timers tick on whole CPUs, so it is all
 * that keeps other tasks out of a recording. Of the interrupted task it reads only what identifies
 * it: its cgroup, its process id and its program's inode. It looks those up among the targets, and
 * of a task that is none of them nothing is kept, and no register or memory is read.
 *
 * A process id must never name a stranger. So an entry goes when its process ends, and each fork
 * replaces any that user space has added too late for that.
 */
#pragma once

#include "collector/lookahead/control.h"
#include "collector/lookahead/mappings.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned int level;
    struct upid numbers[1];
};
struct signal_struct {
    struct {
        int counter;
    } live;
};
struct kernfs_node {
    __u64 id;
};
struct cgroup {
    struct kernfs_node *kn;
};
struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};
struct css_set {
    struct cgroup_subsys_state *subsys[1];
};
struct fdtable {
    struct file **fd;
};
struct files_struct {
    struct fdtable *fdt;
};
#pragma clang attribute pop

enum cgroup_subsys_id {
    perf_event_cgrp_id,
};

enum {
    NOT_A_TARGET = -1,
    PF_FORKNOEXEC = 0x40,
    PF_KTHREAD = 0x200000,
    MAX_CGROUP_DEPTH = 32, /* below the target's */
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_FILTER_ENTRIES);
    __type(key, FilterKey);
    __type(value, FilterEntry);
} filter SEC(".maps");

__u32 filter_kinds; /* a bit for each FilterKind that has been added */
__u64 missed_children;
__u64 pid_level, pid_namespace; /* the loader's */
Account accounts[ACCOUNTS];

INLINE Account *account_at(__u64 number)
{
    OPAQUE(number);
    return &accounts[number % ACCOUNTS];
}

INLINE struct upid *number_at(struct pid *pid, __u64 level)
{
    return (struct upid *)((char *)&pid->numbers + level * bpf_core_type_size(struct upid));
}

/* Call it in the loader. */
INLINE void filter_note_pid_namespace(void)
{
    struct pid *pid = BPF_CORE_READ(bpf_get_current_task_btf(), thread_pid);
    pid_level = BPF_CORE_READ(pid, level);
    struct upid *number = number_at(pid, pid_level);
    pid_namespace = (__u64)BPF_CORE_READ(number, ns);
}

/* As the loader's pid namespace numbers the task, or 0 if it lies outside. */
INLINE __u32 task_id(__u64 task_address)
{
    struct task_struct *task = (void *)task_address;
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *number = number_at(pid, pid_level);
    if (BPF_CORE_READ(pid, level) < pid_level || (__u64)BPF_CORE_READ(number, ns) != pid_namespace)
        return 0;
    return BPF_CORE_READ(number, nr);
}

INLINE __u32 process_id(__u64 task_address)
{
    struct task_struct *task = (void *)task_address;
    return task_id((__u64)BPF_CORE_READ(task, group_leader));
}

INLINE const FilterEntry *find_target_entry(FilterKind kind, __u64 id)
{
    return bpf_map_lookup_elem(&filter, &(FilterKey){kind, id});
}

/* In the tree that has the perf_event controller, as for a perf event on a cgroup. */
INLINE const FilterEntry *find_cgroup(struct task_struct *task)
{
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
        return 0;
    struct cgroup_subsys_state **states = BPF_CORE_READ(task, cgroups)->subsys, *state = 0;
    bpf_probe_read_kernel(&state, sizeof(void *),
                          states + bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id));
    const FilterEntry *entry = 0;
#pragma nounroll
    for (int depth = 0; depth <= MAX_CGROUP_DEPTH && state && !entry; depth++) {
        entry = find_target_entry(FILTER_CGROUP, BPF_CORE_READ(state, cgroup, kn, id));
        state = BPF_CORE_READ(state, parent);
    }
    return entry;
}

/* Returns its account, or NOT_A_TARGET. */
OUT_OF_LINE int filter_current_task(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    __u32 flags = BPF_CORE_READ(task, group_leader, flags);
    if (flags & PF_KTHREAD)
        return NOT_A_TARGET;
    const FilterEntry *entry = filter_kinds & 1 << FILTER_CGROUP ? find_cgroup(task) : 0;
    if (!entry && filter_kinds & 1 << FILTER_PROCESS)
        entry = find_target_entry(FILTER_PROCESS, process_id((__u64)task));
    if (!entry && filter_kinds & 1 << FILTER_PROGRAM)
        entry =
            find_target_entry(FILTER_PROGRAM, file_key(BPF_CORE_READ(task, mm, exe_file, f_inode)));
    return entry && !(entry->awaits_exec && flags & PF_FORKNOEXEC) ? entry->account : NOT_A_TARGET;
}

/* The look-up spares most processes of the machine the lock. Returns the entry's account. */
INLINE int forget_process(__u32 id)
{
    const FilterEntry *entry = find_target_entry(FILTER_PROCESS, id);
    if (!entry)
        return NOT_A_TARGET;
    int account = entry->account;
    bpf_map_delete_elem(&filter, &(FilterKey){FILTER_PROCESS, id});
    return account;
}

INLINE void charge_since(__u64 account, __u64 start_ns)
{
    __sync_fetch_and_add(&account_at(account)->forks_ns, bpf_ktime_get_ns() - start_ns);
}

/* It runs before the child does. The child's parent may be another than the task that forks. */
SEC("raw_tp/sched_process_fork") int follow_fork(const __u64 *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    if (BPF_CORE_READ(child, group_leader) != child)
        return 0;
    __u64 start_ns = bpf_ktime_get_ns();
    FilterKey key = {FILTER_PROCESS, task_id((__u64)child)};
    const FilterEntry *parent = find_target_entry(FILTER_PROCESS, process_id(arguments[0]));
    if (!parent || !parent->has_children)
        forget_process(key.id);
    else if (bpf_map_update_elem(&filter, &key, &(FilterEntry){parent->account, true, false},
                                 BPF_ANY))
        __sync_fetch_and_add(&missed_children, 1);
    if (parent)
        charge_since(parent->account, start_ns);
    return 0;
}

SEC("raw_tp/sched_process_exit") int follow_exit(const __u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    if (BPF_CORE_READ(task, signal, live.counter) != 0)
        return 0;
    __u64 start_ns = bpf_ktime_get_ns();
    int account = forget_process(process_id(arguments[0]));
    if (account != NOT_A_TARGET)
        charge_since(account, start_ns);
    return 0;
}
