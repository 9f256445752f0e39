#include "collector/perf/anonymous_code.h"

#include "collector/perf/branch_set.h"

#define MAX_FILE_BYTES (UINT64_C(1) << 32)

enum {
    MAX_ATTEMPTS = 8, /* the first branches may be too few */
    MIN_BRANCHES = 4,
};

/* What is known of one CodeMemory since the last decisions. */
typedef struct {
    BranchSet *branches;
    uint64_t size;
    Placement own, below, above;
} Undecided;

struct AnonymousCode {
    AddressSpaces *spaces;
    OriginalFinder find;
    void *context;
    GArray *ends;          /* PendingEnd */
    GHashTable *undecided; /* CodeMemory → Undecided */
    Placement last;        /* each huge page may be a mapping of its own */
};

static void undecided_free(void *data)
{
    branch_set_free(((Undecided *)data)->branches);
    g_free(data);
}

AnonymousCode *anonymous_code_new(AddressSpaces *spaces, OriginalFinder find, void *context)
{
    AnonymousCode *code = g_new(AnonymousCode, 1);
    *code = (AnonymousCode){spaces, find, context, g_array_new(FALSE, FALSE, sizeof(PendingEnd)),
                            .undecided = g_hash_table_new_full(NULL, NULL, NULL, undecided_free)};
    address_spaces_keep_memory(spaces);
    return code;
}

void anonymous_code_free(AnonymousCode *code)
{
    if (!code)
        return;
    g_array_unref(code->ends);
    g_hash_table_unref(code->undecided);
    g_free(code);
}

static Placement placement_at(AddressSpaces *spaces, uint32_t pid, uint64_t address)
{
    const FileMapping *mapping = address_spaces_find(spaces, pid, address);
    return mapping ? mapping_placement(mapping) : (Placement){0};
}

static Undecided *add_end(AnonymousCode *code, uint32_t pid, PendingEnd end)
{
    const FileMapping *mapping = address_spaces_find(code->spaces, pid, end.address);
    CodeMemory *memory = end.memory = mapping ? mapping->memory : NULL;
    if (!memory || memory->found.file || memory->attempts == MAX_ATTEMPTS)
        return NULL;
    g_array_append_val(code->ends, end);
    Undecided *known = g_hash_table_lookup(code->undecided, memory);
    if (!known) {
        known = g_new(Undecided, 1);
        *known = (Undecided){branch_set_new(),
                             mapping->end - mapping->start,
                             {mapping->file, mapping->start - mapping->offset},
                             placement_at(code->spaces, pid, mapping->start - 1),
                             placement_at(code->spaces, pid, mapping->end)};
        g_hash_table_insert(code->undecided, memory, known);
    }
    return known;
}

void anonymous_code_add(AnonymousCode *code, uint32_t pid, const BranchEntry *entry,
                        size_t position)
{
    Undecided *source = add_end(
        code, pid,
        (PendingEnd){position, false, entry->flags & ENTRY_MISPREDICTED, entry->from, NULL});
    Undecided *target = add_end(code, pid, (PendingEnd){position, true, false, entry->to, NULL});
    if (source && source == target)
        branch_set_add(source->branches, (Branch){entry->from, entry->to});
}

static bool decide(AnonymousCode *code, CodeMemory *memory, const Undecided *known, GError **error)
{
    bool is_near_last = memory->start - code->last.bias < MAX_FILE_BYTES;
    Placement guesses[] = {memory->former, known->below, known->above,
                           is_near_last ? code->last : (Placement){0}};
    g_autoptr(GArray) branches = branch_set_select(known->branches);
    if (branches->len >= MIN_BRANCHES) {
        memory->attempts++;
        if (!code->find(branches, known->size, guesses, G_N_ELEMENTS(guesses), &memory->found,
                        code->context, error))
            return false;
    }
    if (memory->found.file)
        code->last = memory->found;
    else if (known->own.file)
        memory->found = known->own;
    return true;
}

GArray *anonymous_code_take(AnonymousCode *code, GError **error)
{
    /* In the order of the recording, so that every import decides alike. */
    for (guint i = 0; i < code->ends->len; i++) {
        CodeMemory *memory = g_array_index(code->ends, PendingEnd, i).memory;
        const Undecided *known = g_hash_table_lookup(code->undecided, memory);
        if (known && !decide(code, memory, known, error))
            return NULL;
        g_hash_table_remove(code->undecided, memory);
    }
    GArray *ends = code->ends;
    code->ends = g_array_new(FALSE, FALSE, sizeof(PendingEnd));
    return ends;
}
