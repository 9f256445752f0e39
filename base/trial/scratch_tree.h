/*
 * Two copies of the user's folder, in which their commands build and run the program: the baseline,
 * with the changes kept so far, and the trial, with one more. A copy is renamed to one fixed path
 * while a command runs in it, so that paths in a build's files and in the output stay the same.
 */
#pragma once

#include "base/trial/results.h"

typedef struct ScratchTree ScratchTree;

typedef enum {
    COPY_BASELINE,
    COPY_TRIAL,
    COPY_ACTIVE, /* where either lies while a command runs in it */
} TreeCopy;

/*
 * Makes the baseline, and takes over the process's signals. After one has come every call fails,
 * and closing removes the copies and then ends the process by that signal.
 */
ScratchTree *scratch_tree_open(const char *folder, GError **error);
void scratch_tree_close(ScratchTree *tree);

bool scratch_tree_is_interrupted(const ScratchTree *tree);

/* Its absolute path. The folder around the copies is free for other files. */
const char *scratch_tree_path(const ScratchTree *tree, TreeCopy copy);

/* The trial begins as the baseline with this one file changed, and if it is kept replaces it. */
bool scratch_tree_begin_trial(ScratchTree *tree, const char *name, const GString *text,
                              GError **error);
/* Or it begins as the user's folder, with nothing built that is up to date. */
bool scratch_tree_begin_afresh(ScratchTree *tree, GError **error);
bool scratch_tree_keep_trial(ScratchTree *tree, GError **error);

typedef struct {
    char *failure;    /* the line that says why it failed, or NULL; the caller frees it */
    bool uses_openmp; /* a file that it wrote calls an OpenMP library */
} TrialBuild;

bool scratch_tree_build(ScratchTree *tree, TreeCopy copy, const char *command, TrialBuild *build,
                        GError **error);

typedef struct {
    const char *command;
    unsigned threads; /* 0 to leave it to OpenMP */
    int64_t limit_ns; /* 0 for none, unless it is slowed */
    bool is_slowed;   /* it is kept stopped for most of the time */
} TrialRun;

/* Afterwards the copy is as it was. A run past its limit is killed. */
Results *scratch_tree_run(ScratchTree *tree, TreeCopy copy, const TrialRun *run, GError **error);
