#include "collector/perf/address_spaces.h"

#include <string.h>

#include "base/compare.h"
#include "base/error.h"
#include "base/hash.h"

enum {
    MAX_MAPPINGS = 1 << 20,
    MAX_PROCESSES = 1 << 18,
    MAX_FILES = 1 << 16,
    MAX_PATH_BYTES = 4096,
    /* Threads may outlive the first, so a process is forgotten only when long unused too. */
    REMEMBERED_EXITS = 2048,
};

typedef struct {
    GTree *mappings; /* FileMapping by its `end`; none overlap */
    size_t *total;
    uint64_t complete_in;      /* the generation in which all its mappings were known, or 0 */
    bool has_exited, was_used; /* since that exit */
} AddressSpace;

struct AddressSpaces {
    GHashTable *by_pid;
    GHashTable *file_set;
    GPtrArray *files;
    GHashTable *memories; /* CodeMemory; NULL unless they are kept */
    GQueue exited;
    size_t mapping_count;
    uint64_t generation;
    bool has_fallback;
};

static int compare_addresses(const void *a, const void *b, void *context G_GNUC_UNUSED)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return COMPARE(left, right);
}

static void space_free(void *data)
{
    AddressSpace *space = data;
    *space->total -= g_tree_nnodes(space->mappings);
    g_tree_unref(space->mappings);
    g_free(space);
}

static guint file_hash(const void *data)
{
    const MappedFile *file = data;
    return g_str_hash(file->path) + g_str_hash(file->build_id) + file->inode + file->generation +
           file->device;
}

static gboolean file_equal(const void *left, const void *right)
{
    const MappedFile *a = left, *b = right;
    return a->device == b->device && a->inode == b->inode && a->generation == b->generation &&
           strcmp(a->path, b->path) == 0 && strcmp(a->build_id, b->build_id) == 0;
}

static void file_free(void *data)
{
    MappedFile *file = data;
    g_free(file->path);
    g_free(file->build_id);
    g_free(file);
}

AddressSpaces *address_spaces_new(bool has_fallback)
{
    AddressSpaces *spaces = g_new0(AddressSpaces, 1);
    spaces->by_pid = g_hash_table_new_full(NULL, NULL, NULL, space_free);
    spaces->file_set = g_hash_table_new(file_hash, file_equal);
    spaces->files = g_ptr_array_new_with_free_func(file_free);
    spaces->generation = 1;
    spaces->has_fallback = has_fallback;
    return spaces;
}

void address_spaces_free(AddressSpaces *spaces)
{
    if (!spaces)
        return;
    g_hash_table_unref(spaces->by_pid);
    g_hash_table_unref(spaces->file_set);
    g_ptr_array_unref(spaces->files);
    g_clear_pointer(&spaces->memories, g_hash_table_unref);
    g_queue_clear(&spaces->exited);
    g_free(spaces);
}

static AddressSpace *find_space(const AddressSpaces *spaces, uint32_t pid)
{
    return g_hash_table_lookup(spaces->by_pid, GUINT_TO_POINTER(pid));
}

static AddressSpace *start_space(AddressSpaces *spaces, uint32_t pid)
{
    AddressSpace *space = g_new0(AddressSpace, 1);
    space->mappings = g_tree_new_full(compare_addresses, NULL, NULL, g_free);
    space->total = &spaces->mapping_count;
    g_hash_table_insert(spaces->by_pid, GUINT_TO_POINTER(pid), space);
    return space;
}

static const FileMapping *first_ending_after(const AddressSpace *space, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(space->mappings, &address);
    return node ? g_tree_node_value(node) : NULL;
}

static void insert(AddressSpace *space, FileMapping model)
{
    if ((!model.file && !model.memory) || model.start >= model.end)
        return;
    FileMapping *mapping = g_memdup2(&model, sizeof model);
    g_tree_insert(space->mappings, &mapping->end, mapping);
    ++*space->total;
}

static void map(AddressSpace *space, FileMapping fresh)
{
    for (const FileMapping *next;
         (next = first_ending_after(space, fresh.start)) && next->start < fresh.end;) {
        FileMapping old = *next;
        g_tree_remove(space->mappings, &old.end);
        --*space->total;
        FileMapping below = old, above = old;
        below.end = fresh.start;
        above.start = fresh.end;
        above.offset += fresh.end - old.start;
        insert(space, below);
        insert(space, above);
    }
    insert(space, fresh);
}

static bool names_a_file(const char *path)
{
    static const char *const memory[] = {"[",     "//",         "/dev/zero", "/anon_hugepage",
                                         "/SYSV", "anon_inode:"};
    for (size_t i = 0; i < G_N_ELEMENTS(memory); i++)
        if (g_str_has_prefix(path, memory[i]))
            return false;
    return *path && strnlen(path, MAX_PATH_BYTES) < MAX_PATH_BYTES;
}

MappedFile *address_spaces_intern_file(AddressSpaces *spaces, const MappingEvent *mapping)
{
    MappedFile model = {
        .path = (char *)mapping->path,
        .build_id = (char *)mapping->build_id,
        .device = mapping->device,
        .inode = mapping->inode,
        .generation = mapping->generation,
    };
    MappedFile *file = g_hash_table_lookup(spaces->file_set, &model);
    if (!file) {
        file = g_memdup2(&model, sizeof model);
        file->path = g_strdup(model.path);
        file->build_id = g_strdup(model.build_id);
        g_hash_table_add(spaces->file_set, file);
        g_ptr_array_add(spaces->files, file);
    }
    return file;
}

static guint memory_hash(const void *data)
{
    return hash_word(GSIZE_TO_POINTER(((const CodeMemory *)data)->start));
}

static gboolean memory_equal(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(CodeMemory, found)) == 0;
}

void address_spaces_keep_memory(AddressSpaces *spaces)
{
    spaces->memories = g_hash_table_new_full(memory_hash, memory_equal, g_free, NULL);
}

/* NULL if it is no place for moved text. A recording tells hugetlbfs only by a name. */
static CodeMemory *intern_memory(AddressSpaces *spaces, const AddressSpace *space,
                                 const FileMapping *mapping, const char *path)
{
    CodeMemory model = {.start = mapping->start, .end = mapping->end};
    const FileMapping *old = first_ending_after(space, mapping->start);
    if (old && old->start < mapping->end && (old->memory || old->file != mapping->file))
        model.former = old->memory ? old->memory->former : mapping_placement(old);
    bool is_suspect = mapping->file
                          ? g_str_has_prefix(path, "/memfd:") || strstr(path, "/hugepages") ||
                                strstr(path, "hugetlb") ||
                                (model.former.file && g_str_has_suffix(path, " (deleted)"))
                          : *path != '[' || g_str_has_prefix(path, "[anon");
    CodeMemory *memory = is_suspect ? g_hash_table_lookup(spaces->memories, &model) : NULL;
    if (is_suspect && !memory && g_hash_table_size(spaces->memories) < MAX_MAPPINGS) {
        memory = g_memdup2(&model, sizeof model);
        g_hash_table_add(spaces->memories, memory);
    }
    return memory;
}

static void add_mapping(AddressSpaces *spaces, uint32_t pid, const MappingEvent *event)
{
    FileMapping mapping = {event->start, event->start + event->size, event->offset,
                           .is_copy = event->is_copy};
    if (pid == ANY_PID || mapping.end <= mapping.start)
        return;
    AddressSpace *space = find_space(spaces, pid) ?: start_space(spaces, pid);
    if (names_a_file(event->path)) {
        mapping.file = address_spaces_intern_file(spaces, event);
        mapping.file->is_program |= g_tree_nnodes(space->mappings) == 0;
    }
    if (spaces->memories)
        mapping.memory = intern_memory(spaces, space, &mapping, event->path);
    map(space, mapping);
    if (spaces->has_fallback)
        map(find_space(spaces, ANY_PID) ?: start_space(spaces, ANY_PID), mapping);
}

static void add_fork(AddressSpaces *spaces, uint32_t pid, uint32_t parent_pid)
{
    AddressSpace *child = start_space(spaces, pid);
    const AddressSpace *parent = find_space(spaces, parent_pid);
    if (!parent || parent == child)
        return;
    child->complete_in = parent->complete_in;
    for (GTreeNode *node = g_tree_node_first(parent->mappings); node; node = g_tree_node_next(node))
        insert(child, *(const FileMapping *)g_tree_node_value(node));
}

static void add_exit(AddressSpaces *spaces, uint32_t pid)
{
    AddressSpace *space = find_space(spaces, pid);
    if (!space)
        return;
    space->has_exited = true;
    space->was_used = false;
    g_queue_push_tail(&spaces->exited, GUINT_TO_POINTER(pid));
    while (spaces->exited.length > REMEMBERED_EXITS) {
        void *oldest = g_queue_pop_head(&spaces->exited);
        space = g_hash_table_lookup(spaces->by_pid, oldest);
        if (!space || !space->has_exited)
            continue;
        if (space->was_used) {
            space->was_used = false;
            g_queue_push_tail(&spaces->exited, oldest);
        } else {
            g_hash_table_remove(spaces->by_pid, oldest);
        }
    }
}

bool address_spaces_apply(AddressSpaces *spaces, const PerfEvent *event, GError **error)
{
    bool grows = event->kind != EVENT_EXIT;
    if (grows && (spaces->mapping_count >= MAX_MAPPINGS || spaces->files->len >= MAX_FILES ||
                  g_hash_table_size(spaces->by_pid) >= MAX_PROCESSES))
        return fail(error,
                    "the recording is over the limit of %d files, or of %d processes or %d "
                    "mappings at once; record fewer processes",
                    MAX_FILES, MAX_PROCESSES, MAX_MAPPINGS);
    if (event->kind == EVENT_MAPPING)
        add_mapping(spaces, event->pid, &event->mapping);
    else if (event->kind == EVENT_EXEC)
        start_space(spaces, event->pid)->complete_in = spaces->generation;
    else if (event->kind == EVENT_FORK)
        add_fork(spaces, event->pid, event->parent_pid);
    else if (event->kind == EVENT_EXIT)
        add_exit(spaces, event->pid);
    return true;
}

static const FileMapping *find_in(const AddressSpaces *spaces, uint32_t pid, uint64_t address)
{
    AddressSpace *space = find_space(spaces, pid);
    if (!space)
        return NULL;
    space->was_used = true;
    const FileMapping *mapping = first_ending_after(space, address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

const FileMapping *address_spaces_find(AddressSpaces *spaces, uint32_t pid, uint64_t address)
{
    const FileMapping *mapping = find_in(spaces, pid, address);
    return mapping || !spaces->has_fallback ? mapping : find_in(spaces, ANY_PID, address);
}

bool address_spaces_knows_all(const AddressSpaces *spaces, uint32_t pid)
{
    const AddressSpace *space = find_space(spaces, pid);
    return space && space->complete_in == spaces->generation;
}

void address_spaces_set_complete(AddressSpaces *spaces, uint32_t pid)
{
    AddressSpace *space = find_space(spaces, pid);
    if (!space && g_hash_table_size(spaces->by_pid) < MAX_PROCESSES)
        space = start_space(spaces, pid);
    if (space)
        space->complete_in = spaces->generation;
}

void address_spaces_invalidate(AddressSpaces *spaces)
{
    spaces->generation++;
}

const GPtrArray *address_spaces_files(const AddressSpaces *spaces)
{
    return spaces->files;
}
