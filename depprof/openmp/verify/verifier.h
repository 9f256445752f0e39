/*
 * Tries changes to a program one after another, and keeps those that are right and faster. The
 * unchanged program runs first, to learn its results and which numbers in them are timings. Each
 * change is then built in a copy of the folder, must give those results in every run, and is timed
 * against the changes kept so far.
 */
#pragma once

#include "depprof/openmp/verify/scratch_tree.h"

typedef struct {
    const char *folder;
    const char *build, *run; /* for the shell */
    double tolerance;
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
        TRIAL_WITHOUT_THREADS,
        TRIAL_DIFFERENT,
        TRIAL_NO_FASTER,
    } outcome;
    char *detail; /* why it was not built, or what differs; the caller frees it */
    unsigned rounds, wins;
    int64_t before_ns, after_ns; /* the fastest runs without and with the change */
} Trial;

/* Tries this text for the file, on top of the changes that were kept. */
bool verifier_try(Verifier *verifier, const char *name, const GString *text, Trial *trial,
                  GError **error);
