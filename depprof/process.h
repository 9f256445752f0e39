/*
 * The record of one instrumented process, copied out of its file and checked: the program may have
 * written anywhere, or may still be running.
 */
#pragma once

#include "depprof/instances.h"
#include "depprof/runtime/files.h"

typedef struct ProcessLoop {
    LoopRecord record; /* with the entries that were cut short */
    const struct ProcessLoop *outer;
    unsigned depth;
    Loop *evidence; /* at first, what the compiler knew */
    unsigned facts; /* how many of its first variables came from the compiler */
    bool is_implied;
    uint64_t key;
} ProcessLoop;

typedef struct ProcessSite {
    SiteRecord record;
    uint32_t id;
    /* If it has a argument: the same access as the loops around the lending call see it. */
    struct ProcessSite *as_argument;
    const ProcessLoop *home, *caller;
    SourcePlace place, read_place;
    const char *name, *element, *whole, *step; /* see depprof/description.h */
    unsigned scope, reach, varies;
    uint64_t key;
} ProcessSite;

typedef struct {
    SiteEdge record;
    const ProcessSite *source; /* NULL if nothing wrote it, or the read is forgotten */
    const ProcessSite *sink;
    const ProcessLoop *loop; /* NULL if no loop holds both */
    unsigned kind;
    bool carried;
} ProcessEdge;

typedef struct {
    const ProcessLoop *inner, *outer;
} Nesting;

typedef struct {
    uint64_t work, checks;
    unsigned slice;
    uid_t owner; /* of its program */
    bool hit_limit, left_plan, was_quiet;
    GArray *loops, *sites; /* ProcessLoop and ProcessSite by id; item 0 is empty */
    GArray *edges;         /* ProcessEdge */
    GArray *nestings;      /* Nesting */
    GArray *sources;       /* LoopId without lines */
    GArray *instances;     /* LoopInstance: all that were compiled */
} ProcessRecord;

/* NULL if the record is damaged. */
ProcessRecord *process_record_new(const Record *record);
void process_record_free(ProcessRecord *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessRecord, process_record_free)

/* Calls `visit` for each process of the run in `folder`. */
bool processes_visit(const char *folder, void (*visit)(ProcessRecord *, void *), void *data,
                     GError **error);

/* Of its loops' trips. Those of a run's processes add up. */
uint64_t process_fingerprint(const ProcessRecord *process);
