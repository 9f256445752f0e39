/*
 * Finds a mapping of the current process in the kernel's own maple tree, so the answer is never
 * stale, whatever fork, exec, dlopen or munmap did. No lock can be taken in an interrupt: the walk
 * reads through probes, and trusts only a result that describes the address it was asked about.
 */
#pragma once

#include "collector/interpreter/mapping.h"
#include "collector/lookahead/x86/thread.bpf.h"

__u64 key_seed; /* random, so that no one can make two files with one key */

/* The fields that we read. libbpf finds their places in the running kernel's BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct timespec64 {
    long long tv_sec;
    long tv_nsec;
};
struct super_block {
    __u32 s_dev;
};
struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
    long long i_size;
    __u32 i_generation;
    long long i_mtime_sec; /* from Linux 6.11 */
    __u32 i_mtime_nsec;
};
struct inode___from_6_7 {
    struct timespec64 __i_mtime;
};
struct inode___before_6_7 {
    struct timespec64 i_mtime;
};
struct file {
    struct inode *f_inode;
};
struct maple_tree {
    void *ma_root;
};
struct mm_struct {
    struct maple_tree mm_mt;
    struct file *exe_file;
    unsigned long end_code, start_stack;
    struct {
        void *vdso;
    } context;
};
struct vm_area_struct {
    unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
    struct mm_struct *vm_mm;
    struct anon_vma *anon_vma;
    struct file *vm_file;
    void *vm_private_data;
};
struct task_struct {
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct css_set *cgroups;
    struct files_struct *files;
    struct {
        __u64 sum_exec_runtime;
    } se;
    unsigned long nvcsw, nivcsw;
    int on_cpu, prio;
    unsigned int flags, ptrace;
};
#pragma clang attribute pop

enum {
    VM_ACCESS = 0xf, /* the same bits as MAPPING_READ to MAPPING_SHARED */
    VM_PFNMAP = 0x400,
    VM_IO = 0x4000,
    VM_MIXEDMAP = 0x10000000,

    /* A node is a parent, then the last address under each slot but the last, then the slots. */
    MAPLE_NODE_WORDS = 32,
    MAPLE_LEAF = 1,
    MAPLE_WITH_GAPS = 3,
    MAPLE_PIVOTS = 15,
    MAPLE_PIVOTS_WITH_GAPS = 9,
    MAPLE_MAX_DEPTH = 8,
};

typedef struct {
    __u64 words[MAPLE_NODE_WORDS];
} MapleNode;

/* Probes are slow, so each structure is copied whole, and each node only once in a sample. */
typedef struct {
    __u64 sources[MAPLE_MAX_DEPTH]; /* of the nodes; kernel_forget_nodes() clears them */
    MapleNode nodes[MAPLE_MAX_DEPTH];
    __u64 area[48];
} KernelCopies;

INLINE void kernel_forget_nodes(KernelCopies *copies)
{
    for (int depth = 0; depth < MAPLE_MAX_DEPTH; depth++)
        copies->sources[depth] = 0;
}

/* The slot for the address in a node, whose type is in the low bits of its pointer. */
INLINE __u64 maple_slot(const MapleNode *node, __u64 pointer, __u64 address)
{
    __u64 pivots = (pointer >> 3 & 15) == MAPLE_WITH_GAPS ? MAPLE_PIVOTS_WITH_GAPS : MAPLE_PIVOTS;
    __u64 slot = 0;
    while (slot < pivots && node->words[1 + slot] < address)
        slot++;
    return node->words[(1 + pivots + slot) % MAPLE_NODE_WORDS];
}

INLINE bool copy_area(struct mm_struct *mm, __u64 address, KernelCopies *copies)
{
    __u64 pointer = 0;
    bpf_core_read(&pointer, sizeof pointer, &mm->mm_mt.ma_root);
#pragma nounroll
    for (int depth = 0; depth < MAPLE_MAX_DEPTH && pointer; depth++) {
        MapleNode *node = &copies->nodes[depth];
        if (copies->sources[depth] != pointer)
            bpf_probe_read_kernel(node, sizeof *node, (void *)(pointer & -sizeof *node));
        copies->sources[depth] = pointer;
        bool is_leaf = (pointer >> 3 & 15) == MAPLE_LEAF;
        pointer = maple_slot(node, pointer, address);
        __u32 size = bpf_core_type_size(struct vm_area_struct);
        if (is_leaf)
            return size <= sizeof copies->area &&
                   bpf_probe_read_kernel(copies->area, size, (void *)pointer) == 0;
    }
    return false;
}

INLINE __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}

INLINE __u64 modification_ns(struct inode *inode)
{
    struct inode___from_6_7 *recent = (void *)inode;
    struct inode___before_6_7 *old = (void *)inode;
    if (bpf_core_field_exists(inode->i_mtime_sec))
        return BPF_CORE_READ(inode, i_mtime_sec) * 1000000000 + BPF_CORE_READ(inode, i_mtime_nsec);
    if (bpf_core_field_exists(recent->__i_mtime))
        return BPF_CORE_READ(recent, __i_mtime.tv_sec) * 1000000000 +
               BPF_CORE_READ(recent, __i_mtime.tv_nsec);
    return BPF_CORE_READ(old, i_mtime.tv_sec) * 1000000000 + BPF_CORE_READ(old, i_mtime.tv_nsec);
}

/* Names one version of one file. Never 0. */
INLINE __u64 file_key(struct inode *inode)
{
    __u64 key = mix(key_seed, BPF_CORE_READ(inode, i_sb, s_dev));
    key = mix(key, BPF_CORE_READ(inode, i_ino));
    key = mix(key, BPF_CORE_READ(inode, i_generation));
    key = mix(key, BPF_CORE_READ(inode, i_size));
    return mix(key, modification_ns(inode)) | 1;
}

/* The key is filled in for executable mappings, or if `wants_key`. */
INLINE bool kernel_find_mapping(__u64 address, bool wants_key, KernelCopies *copies,
                                Mapping *mapping)
{
    struct mm_struct *mm = bpf_get_current_task_btf()->mm;
    const struct vm_area_struct *area = (void *)copies->area;
    if (!copy_area(mm, address, copies) || area->vm_mm != mm)
        return false;
    mapping->start = area->vm_start;
    mapping->end = area->vm_end;
    __u64 flags = area->vm_flags;
    mapping->flags = flags & VM_ACCESS;
    if (flags & (VM_PFNMAP | VM_IO | VM_MIXEDMAP))
        mapping->flags |= MAPPING_DEVICE;
    mapping->file = mapping->object = 0;
    /* A forked child has the same tag, so it inherits what we know of its parent's moved text. */
    mapping->tag = mm->start_stack ^ mm->end_code << 16;
    struct file *file = area->vm_file;
    if (file) {
        mapping->object = (__u64)BPF_CORE_READ(file, f_inode);
        mapping->offset = area->vm_pgoff << PAGE_BITS;
    }
    if (file && ((flags & MAPPING_EXECUTE) || wants_key)) {
        mapping->file = file_key((struct inode *)mapping->object);
    } else if (area->vm_private_data && mapping->start == (__u64)mm->context.vdso && !file) {
        mapping->file = VDSO_FILE;
        mapping->offset = 0;
    }
    /* The kernel attaches an anon_vma at the first write to a private mapping. */
    if (mapping->file && area->anon_vma)
        mapping->flags |= MAPPING_MODIFIED;
    return address >= mapping->start && address < mapping->end;
}
