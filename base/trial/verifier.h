/*
 * Tries changes to a program one after another, and keeps those that are right and faster. The
 * unchanged program runs first, to learn its results and which numbers in them are timings. Each
 * change is then built in a copy of the folder, must give those results in every run, and is timed
 * against the changes kept so far.
 */
#pragma once

#include "base/trial/scratch_tree.h"
#include "base/trial/speed_test.h"

typedef struct {
    const char *folder;
    const char *build, *run; /* for the shell */
    double tolerance;
    bool adds_threads; /* each change is one of OpenMP */
} VerifierOptions;

typedef struct {
    const VerifierOptions *options;
    ScratchTree *tree;
    Results *expected; /* of the unchanged program, with its timings known */
    int64_t limit_ns;  /* a longer run is taken to hang */
} Verifier;

/*
 * Builds and runs the unchanged program, whose results must repeat. The options must outlive it.
 * It takes over the process's signals, as scratch_tree_open() does.
 */
Verifier *verifier_open(const VerifierOptions *options, GError **error);
void verifier_close(Verifier *verifier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verifier, verifier_close)

typedef struct {
    enum {
        TRIAL_KEPT,
        TRIAL_UNBUILT,
        TRIAL_BUILT,
        TRIAL_UNCHANGED, /* the build ignores the change */
        TRIAL_DIFFERENT,
        TRIAL_NO_FASTER,
    } outcome;
    char *detail; /* why it was not built, or what differs; the caller frees it */
    SpeedTest speed;
} Trial;

/* Builds the trial, which the caller has begun. */
bool verifier_build(Verifier *verifier, const char *command, Trial *trial, GError **error);

/* If its outcome is TRIAL_BUILT, runs it, and keeps it if it is right and faster. */
bool verifier_judge(Verifier *verifier, Trial *trial, GError **error);

/* Logs which numbers of the results it takes for timings. */
void verifier_tell_timings(const Verifier *verifier);
