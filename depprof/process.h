/*
 * The record of one instrumented process, copied out of its file and checked, since the program may
 * have written anywhere or may still be running. Ids become pointers, and descriptions are parsed.
 */
#pragma once

#include "base/loop_run.h"
#include "depprof/runtime/record_format.h"

typedef struct ProcessLoop {
    LoopRecord record; /* with the entries that were cut short */
    struct ProcessLoop *outer;
    GPtrArray *parents; /* ProcessLoop: those directly inside which it ran, also through calls */
    unsigned depth;
    bool is_implied;
    uint64_t key;
    Loop *evidence; /* at first, what the compiler knew */
    unsigned facts; /* how many of its first variables came from the compiler */
    /* For evidence.c: from a variable's name to the one element that is accumulated, or "". */
    GHashTable *elements;
} ProcessLoop;

typedef struct ProcessSite {
    SiteRecord record;
    /*
     * If the site reached an argument of its function through a pointer: a view of the same access
     * as the loops around the call see it, with the argument's name and place among the loops.
     */
    struct ProcessSite *as_argument;
    struct ProcessSite *original; /* of such a view; otherwise the site itself */
    ProcessLoop *home, *caller;
    SourcePlace place, read_place;
    const char *name, *element, *whole, *step; /* see depprof/description.h */
    unsigned scope, reach, varies;
    uint64_t key;
    /* For evidence.c, in the original: */
    GPtrArray *mixed_edges; /* ProcessEdge between it and a site with another operator, or none */
    uint64_t steps;         /* how often it overwrote its value of the iteration before */
} ProcessSite;

typedef struct {
    GraphEdge record;
    ProcessSite *source; /* NULL if nothing wrote it, or the read is forgotten */
    ProcessSite *sink;
    ProcessLoop *loop; /* NULL if no loop holds both */
    unsigned kind;     /* DependenceKind or DEPENDENCE_EXPOSED */
    bool carried;
} ProcessEdge;

typedef struct {
    uint64_t work, checks;
    uint64_t fingerprint; /* of its loops' trips; those of a run's processes add up */
    unsigned slice;
    uid_t owner; /* of its program */
    bool hit_limit, left_plan, was_quiet;
    ProcessLoop *loops, *loops_end; /* by id, so the first is empty */
    ProcessSite *sites, *sites_end; /* likewise */
    GArray *edges;                  /* ProcessEdge */
    GPtrArray *listings;            /* of its source files, in `text` */
    char *text;
    uint32_t text_size;
} ProcessRecord;

/* NULL if the record is damaged. */
ProcessRecord *process_record_new(const Record *record);
void process_record_free(ProcessRecord *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessRecord, process_record_free)

/* Calls `visit` for each process of the run in `folder`. */
bool processes_visit(const char *folder, void (*visit)(ProcessRecord *, void *), void *data,
                     GError **error);

/* Adds the listing's file to the sources, and its instances to those of the loops that ran. */
void process_read_listing(const char *listing, RunEvidence *evidence);
