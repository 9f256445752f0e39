/* Finds out which sources work here, by opening each on a child of our own. */
#pragma once

#include "collector/source.h"
#include "recorder/doctor/self_test.h"

typedef struct {
    const char *name;
    bool works;
    char *detail;                   /* how it works, or why not and the remedy; may be "" */
    uint32_t verified_instructions; /* 0 unless it has loaded a BPF program */
    bool was_tested;
    SelfTest test;
    char *test_problem; /* why the test gave no score, or NULL */
} SourceState;

typedef struct {
    GArray *sources;       /* SourceState */
    const char *automatic; /* the one that `auto` takes, or NULL */
    const char *event;
} Checkup;

/* Call it before any thread starts. With `only`, no source is named as automatic. */
Checkup *checkup_run(const SourceType *only, const char *event, GError **error);
/* Tests each source that works. Returns whether all passed. */
bool checkup_self_test(Checkup *checkup);
void checkup_free(Checkup *checkup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkup, checkup_free)
