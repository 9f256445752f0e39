/* Runs the interpreter in the kernel: its view of the thread, and the loops that drive it. */
#pragma once

#include "collector/interpreter/interpreter.h"
#include "collector/lookahead/mappings.bpf.h"

/* The kernel offers its probes only to programs whose licence is compatible with its own. */
char licence[] SEC("license") = "GPL";

#define ARRAY_OF(Type)                                                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(map_flags, BPF_F_MMAPABLE);                                                         \
        __uint(max_entries, 1);                                                                    \
        __uint(key_size, sizeof(__u32));                                                           \
        __uint(value_size, sizeof(Type));                                                          \
    }

ARRAY_OF(CodeTables) code_tables SEC(".maps");
ARRAY_OF(CodeCache) code_caches SEC(".maps");

INLINE void *element(void *array, __u32 index)
{
    return bpf_map_lookup_elem(array, &index);
}

typedef struct {
    KernelCopies copies;
    __u64 proven_page; /* the last of a copy that this look-ahead has found equal to its file's */
    __u8 page[HASHED_PAGE_BYTES + 8];
} Scratch;

INLINE Scratch *scratch_of(Machine *machine)
{
    _Static_assert(sizeof(Scratch) <= sizeof machine->scratch, "no room");
    return (Scratch *)machine->scratch;
}

INLINE KernelCopies *kernel_copies(Machine *machine)
{
    return &scratch_of(machine)->copies;
}

INLINE bool platform_find_mapping(Machine *machine, __u64 address)
{
    return kernel_find_mapping(address, false, kernel_copies(machine), &machine->found);
}

INLINE bool platform_read(Machine *machine, __u64 address, void *bytes, __u32 size)
{
    (void)machine;
    return bpf_probe_read_user(bytes, size, (const void *)address) == 0;
}

INLINE __s64 platform_ns_left(const Machine *machine)
{
    return machine->deadline_ns - bpf_ktime_get_ns();
}

/* Whether a copy's page at `address` equals that at `offset` in machine->segment's file. */
OUT_OF_LINE int page_is_files(Machine *machine, __u64 address, __u64 offset)
{
    const CodeTables *tables = machine ? platform_code_tables(machine) : 0;
    if (!tables)
        return false;
    Scratch *scratch = scratch_of(machine);
    const PlacedSegment *segment = &machine->segment;
    if (scratch->proven_page == address / HASHED_PAGE_BYTES)
        return true;
    __u64 start = offset - offset % HASHED_PAGE_BYTES, end = start + HASHED_PAGE_BYTES;
    start = start > segment->offset ? start : segment->offset;
    end = end < segment->offset + segment->size ? end : segment->offset + segment->size;
    __u32 size = machine_unbounded(machine, end - start - 1);
    size = size % HASHED_PAGE_BYTES + 1;
    machine_charge(machine, COST_OF_PAGE_HASH);
    if (!platform_read(machine, address - offset + start, scratch->page, size) ||
        page_hash(scratch->page, size, tables->hash_seed) !=
            tables->page_hashes[page_hash_place(segment, offset)])
        return false;
    scratch->proven_page = address / HASHED_PAGE_BYTES;
    return true;
}

INLINE bool read_code(Machine *machine, __u64 address, __u64 size)
{
    OPAQUE(size);
    return size <= sizeof machine->code && platform_read(machine, address, machine->code, size);
}

/*
 * We cannot read the file, so we read the process. All processes will run what we translate, so a
 * copy must first match the file's hashes. The block's last bytes may lie in a page that does not,
 * or that is not resident.
 */
INLINE int platform_read_code(Machine *machine, const Mapping *mapping, __u64 address, __u64 size)
{
    __u64 in_page = HASHED_PAGE_BYTES - address % HASHED_PAGE_BYTES;
    if (!read_code(machine, address, size) && !read_code(machine, address, size = in_page))
        return 0;
    if (!(mapping->flags & MAPPING_UNPROVEN))
        return size;
    __u64 offset = address - mapping->start + mapping->offset;
    if (!page_is_files(machine, address, offset))
        return CODE_DIFFERS;
    return size <= in_page || page_is_files(machine, address + in_page, offset + in_page) ? size
                                                                                          : in_page;
}

INLINE const CodeTables *platform_code_tables(const Machine *machine)
{
    (void)machine;
    return element(&code_tables, 0);
}

INLINE CodeCache *platform_code_cache(const Machine *machine)
{
    (void)machine;
    return element(&code_caches, 0);
}

/*
 * The verifier must see that the interpreter's loop ends, and there are two ways to show it.
 *
 * The bounded loop counts its turns, and its body is a global function. The verifier checks such a
 * function once, whoever calls it, so its work is the sum of the bodies, alike on every kernel.
 *
 * The may_goto loop makes few calls, and is faster. But the verifier must walk it until its states
 * repeat, and whether they do depends on the kernel and on how Clang has used the stack. So the
 * loader tries it only on recent kernels, and can do without it.
 */
enum {
    ADVANCES_PER_CALL = 4, /* each costs the verifier up to 45,000 instructions */
    CALLS_PER_LOOP = 192,  /* squared, it is more than any budget needs */
};

/* Global too, so that the verifier enters it in one state only. */
OUT_OF_LINE int run_until_target(Machine *machine)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return 0;
    Progress progress = machine_resume(machine);
    do {
        /* may_goto, which Clang before 19 cannot assemble. */
        __asm__ goto(
            "1: .byte 0xe5, 0; .long ((%l[out] - 1b - 8) / 8) & 0xffff; .short 0" :: ::out);
    } while (machine_advance(machine, cache, &progress));
out:
    machine_suspend(machine, progress);
    return 0;
}

/* This and the rest say whether to go on. */
OUT_OF_LINE int run_some(Machine *machine)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return false;
    bool goes_on = true;
#pragma nounroll
    for (int i = 0; i < ADVANCES_PER_CALL && goes_on; i++) {
        Progress progress = machine_resume(machine);
        goes_on = machine_advance(machine, cache, &progress);
        machine_suspend(machine, progress);
    }
    return goes_on;
}

OUT_OF_LINE int run_bounded(Machine *machine)
{
#pragma nounroll
    for (int i = 0; i < CALLS_PER_LOOP; i++)
        if (!run_some(machine) && !machine_follow(machine))
            return false;
    return true;
}

OUT_OF_LINE int run_may_goto(Machine *machine)
{
#pragma nounroll
    for (int i = 0; i < CALLS_PER_LOOP; i++) {
        run_until_target(machine);
        if (!machine_follow(machine))
            return false;
    }
    return true;
}

/* Whether a mapping from which code was translated is still its file's. A copy has been proved. */
OUT_OF_LINE int mapping_is_unchanged(Machine *machine, __u64 index)
{
    if (!machine)
        return false;
    const Mapping *before = &machine->mappings[index % KNOWN_MAPPINGS], *now = &machine->found;
    return before->flags & MAPPING_UNPROVEN ||
           (platform_find_mapping(machine, before->start) && now->end == before->end &&
            now->object == before->object && now->flags == before->flags);
}

/* After machine_reset(). `run` is run_may_goto() or run_bounded(). */
INLINE void look_ahead(Machine *machine, const Registers *registers, int (*run)(Machine *))
{
    const CodeTables *tables = platform_code_tables(machine);
    CodeCache *cache = platform_code_cache(machine);
    if (!tables || !cache)
        return;
    scratch_of(machine)->proven_page = 0;
    kernel_forget_nodes(kernel_copies(machine));
    bool goes_on = machine_enter(machine, tables, cache, registers);
#pragma nounroll
    for (int i = 0; i < CALLS_PER_LOOP && goes_on; i++)
        goes_on = run(machine);
    /* Another thread may have patched or unmapped code as we read it, and others would run that. */
    kernel_forget_nodes(kernel_copies(machine));
#pragma nounroll
    for (int i = 0; i < KNOWN_MAPPINGS; i++)
        if (machine->fetched_mappings >> i & 1 && !mapping_is_unchanged(machine, i))
            cache_spoil(cache);
    machine_leave(machine, cache);
}
