/*
 * Multi-slicing, after Yu and Li: several runs of one input each check only some of the accesses.
 *
 * A survey run notes the span of addresses that each access site touches. Sites whose spans overlap
 * are in one alias class, so no dependence joins two classes, and each can go to a slice of its
 * own. A class that is too large for one slice is split "by edges". Every dependence has a write at
 * one end, and none depends on a third read. So each part checks all of the class's writes and some
 * of its reads, and the parts together find all that one run would. All this holds only if every
 * slice does what the survey did, which slice_plan_check() tests.
 */
#pragma once

#include "depprof/run.h"

enum {
    MAX_SLICES = 64
};

typedef struct {
    unsigned classes;  /* alias classes of which it checks all or a part */
    unsigned accesses; /* in the code */
    uint64_t checks;   /* that it will make */
    bool by_edges;     /* it shares a class with another slice */
} Slice;

/* All that the slices of one run must agree on. */
typedef struct {
    const char *id;     /* a UUID, interned */
    RunOptions options; /* of the first slice; the plan owns their arrays */
    GArray *slices;  /* Slice, the most checks first; at least one, and maybe fewer than wanted */
    int wait_status; /* the survey's */
    uint64_t fingerprint; /* the survey's */
} SlicePlan;

/* `folder` holds a run with TRACKER_SURVEY. `options` are those for the slices. */
SlicePlan *slice_plan_new(const char *folder, int wait_status, const RunOptions *options,
                          unsigned wanted, GError **error);
SlicePlan *slice_plan_empty(void);
void slice_plan_free(SlicePlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SlicePlan, slice_plan_free)

/* Fails, with the remedy, unless the slice's run went as the survey did. */
bool slice_plan_check(const SlicePlan *plan, unsigned slice, const ProfiledRun *run,
                      int wait_status, GError **error);

/* As in schemas/slices.schema.json. The file suits any machine that runs the same build. */
bool slice_plan_save(const SlicePlan *plan, const char *path, GError **error);
SlicePlan *slice_plan_load(const char *path, GError **error);
