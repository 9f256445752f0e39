#include "collector/perf/unfiled.h"

#include "collector/evidence.h"

#define MAX_FILE_BYTES (UINT64_C(1) << 32)

enum {
    MAX_ATTEMPTS = 8, /* the first branches may be too few */
    MIN_BRANCHES = 4,
};

/* What is known of one CodeMemory since the last decisions. */
typedef struct {
    Evidence *evidence;
    uint64_t size;
    Placement own, below, above;
} Case;

struct Unfiled {
    Spaces *spaces;
    OriginalFinder find;
    void *context;
    GArray *ends;      /* UnfiledEnd */
    GHashTable *cases; /* CodeMemory → Case */
    Placement last;    /* each huge page may be a mapping of its own */
};

static void case_free(void *data)
{
    evidence_free(((Case *)data)->evidence);
    g_free(data);
}

Unfiled *unfiled_new(Spaces *spaces, OriginalFinder find, void *context)
{
    Unfiled *unfiled = g_new(Unfiled, 1);
    *unfiled = (Unfiled){spaces, find, context, g_array_new(FALSE, FALSE, sizeof(UnfiledEnd)),
                         .cases = g_hash_table_new_full(NULL, NULL, NULL, case_free)};
    spaces_keep_memory(spaces);
    return unfiled;
}

void unfiled_free(Unfiled *unfiled)
{
    if (!unfiled)
        return;
    g_array_unref(unfiled->ends);
    g_hash_table_unref(unfiled->cases);
    g_free(unfiled);
}

static Placement placement_at(Spaces *spaces, uint32_t pid, uint64_t address)
{
    const FileMapping *mapping = spaces_find(spaces, pid, address);
    return mapping ? mapping_placement(mapping) : (Placement){0};
}

static Case *add_end(Unfiled *unfiled, uint32_t pid, UnfiledEnd end)
{
    const FileMapping *mapping = spaces_find(unfiled->spaces, pid, end.address);
    CodeMemory *memory = end.memory = mapping ? mapping->memory : NULL;
    if (!memory || memory->found.file || memory->attempts == MAX_ATTEMPTS)
        return NULL;
    g_array_append_val(unfiled->ends, end);
    Case *known = g_hash_table_lookup(unfiled->cases, memory);
    if (!known) {
        known = g_new(Case, 1);
        *known = (Case){evidence_new(),
                        mapping->end - mapping->start,
                        {mapping->file, mapping->start - mapping->offset},
                        placement_at(unfiled->spaces, pid, mapping->start - 1),
                        placement_at(unfiled->spaces, pid, mapping->end)};
        g_hash_table_insert(unfiled->cases, memory, known);
    }
    return known;
}

void unfiled_add(Unfiled *unfiled, uint32_t pid, const BranchEntry *entry, size_t position)
{
    Case *source = add_end(
        unfiled, pid,
        (UnfiledEnd){position, false, entry->flags & ENTRY_MISPREDICTED, entry->from, NULL});
    Case *target = add_end(unfiled, pid, (UnfiledEnd){position, true, false, entry->to, NULL});
    if (source && source == target)
        evidence_add(source->evidence, (Branch){entry->from, entry->to});
}

static bool decide(Unfiled *unfiled, CodeMemory *memory, const Case *known, GError **error)
{
    bool is_near_last = memory->start - unfiled->last.bias < MAX_FILE_BYTES;
    Placement guesses[] = {memory->former, known->below, known->above,
                           is_near_last ? unfiled->last : (Placement){0}};
    g_autoptr(GArray) branches = evidence_branches(known->evidence);
    if (branches->len >= MIN_BRANCHES) {
        memory->attempts++;
        if (!unfiled->find(branches, known->size, guesses, G_N_ELEMENTS(guesses), &memory->found,
                           unfiled->context, error))
            return false;
    }
    if (memory->found.file)
        unfiled->last = memory->found;
    else if (known->own.file)
        memory->found = known->own;
    return true;
}

GArray *unfiled_take(Unfiled *unfiled, GError **error)
{
    /* In the order of the recording, so that every import decides alike. */
    for (guint i = 0; i < unfiled->ends->len; i++) {
        CodeMemory *memory = g_array_index(unfiled->ends, UnfiledEnd, i).memory;
        const Case *known = g_hash_table_lookup(unfiled->cases, memory);
        if (known && !decide(unfiled, memory, known, error))
            return NULL;
        g_hash_table_remove(unfiled->cases, memory);
    }
    GArray *ends = unfiled->ends;
    unfiled->ends = g_array_new(FALSE, FALSE, sizeof(UnfiledEnd));
    return ends;
}
