/*
 * One run of an instrumented command. Each of its processes keeps a file in the run's folder up
 * to date, so the folder can be read however they ended.
 */
#pragma once

#include "base/loop_run.h"
#include "depprof/runtime/record_format.h"

/* Of the trackers that a user can choose, by TrackerKind. */
extern const char *const tracker_names[2];

typedef struct {
    TrackerKind tracker;
    bool exhaustive; /* no loop is settled, so all dependences get their full counts */
    /* SourcePlace of the loops to watch, by line and the end of the path. Empty for all. */
    GArray *only;
    GArray *assignments; /* SliceAssignment, in order; NULL unless the run is a slice */
    unsigned slice;      /* from 0 */
} RunOptions;

/* Makes `folder`, an absolute path, with the options in it. Returns the command's environment. */
GStrv profiled_run_prepare(const char *folder, const RunOptions *options, GError **error);

typedef struct {
    /*
     * Slices after the first leave the loops' runs, trips and work at 0, so that loops_add() over
     * all the slices gives what a single run would.
     */
    RunEvidence evidence;
    unsigned processes;   /* 0 if nothing instrumented ran */
    uint64_t work;        /* of the whole run */
    uint64_t checks;      /* accesses and ranges that the tracker saw */
    uint64_t fingerprint; /* of every loop's trips: slices that differ in it have diverged */
    bool left_plan;       /* it ran code that the survey did not, so it has diverged too */
    bool hit_limit;       /* the loops concerned have HAZARD_LIMIT */
} ProfiledRun;

ProfiledRun *profiled_run_read(const char *folder, GError **error);
void profiled_run_free(ProfiledRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfiledRun, profiled_run_free)
