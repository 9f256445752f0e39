/*
 * Which file each process has mapped where, as perf's events tell. An exec starts an empty address
 * space, and a fork copies the parent's. No event reports an unmapping, so a new mapping simply
 * replaces what it overlaps. The mappings of one process therefore never overlap.
 */
#pragma once

#include "collector/perf/event.h"

typedef struct {
    uint32_t key; /* for the pipeline; 0 until a branch lies in the file */
    char *path, *build_id;
    uint64_t device, inode, generation;
    uint8_t failures; /* to open it */
    bool is_program;  /* it was the first file of some process */
} MappedFile;

/* Where a file lies in a process. */
typedef struct {
    MappedFile *file; /* NULL for nowhere */
    uint64_t bias;    /* an address less its offset in the file */
} Placement;

/* Executable memory that may hold text moved from a file. */
typedef struct {
    uint64_t start, end;
    Placement former; /* what it was mapped over */
    Placement found;  /* what it has turned out to hold */
    uint8_t attempts; /* to find that */
} CodeMemory;

typedef struct {
    uint64_t start, end, offset;
    MappedFile *file;   /* NULL only with `memory` */
    CodeMemory *memory; /* NULL without address_spaces_keep_memory() */
    bool is_copy;       /* as in MappingEvent */
} FileMapping;

static inline Placement mapping_placement(const FileMapping *mapping)
{
    return mapping->memory ? mapping->memory->found
                           : (Placement){mapping->file, mapping->start - mapping->offset};
}

typedef struct AddressSpaces AddressSpaces;

/* `has_fallback` is for text without pids: the latest mappings of all processes serve each. */
AddressSpaces *address_spaces_new(bool has_fallback);
void address_spaces_free(AddressSpaces *spaces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressSpaces, address_spaces_free)

/* From now on, executable memory that no lasting file holds is a mapping too. */
void address_spaces_keep_memory(AddressSpaces *spaces);

/* The file that the event names, whether or not it is mapped. */
MappedFile *address_spaces_intern_file(AddressSpaces *spaces, const MappingEvent *mapping);

/* Follows mappings, execs, forks and exits. Fails only past its limits. */
bool address_spaces_apply(AddressSpaces *spaces, const PerfEvent *event, GError **error);

/* It lasts until the next event. NULL where no file is mapped. */
const FileMapping *address_spaces_find(AddressSpaces *spaces, uint32_t pid, uint64_t address);

/* Have all of the process's mappings been seen, since its exec or since that of an ancestor? */
bool address_spaces_knows_all(const AddressSpaces *spaces, uint32_t pid);
/* Makes that true, once the caller has added all that it could learn. */
void address_spaces_set_complete(AddressSpaces *spaces, uint32_t pid);
/* After a loss of events, no process is known in full. */
void address_spaces_invalidate(AddressSpaces *spaces);

/* Every MappedFile so far. They last as long as `spaces`. */
const GPtrArray *address_spaces_files(const AddressSpaces *spaces);
