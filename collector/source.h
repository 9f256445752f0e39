/*
 * The interface of every source of branch stacks. A source follows one process and all that it
 * starts, and feeds a Pipeline. It runs with the recorder's rights, so it parses no ELF file.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "collector/pipeline.h"
#include "collector/roster.h"

#define TIMER_EVENT "cpu-clock"

typedef struct Source Source;
typedef struct Ptracer Ptracer;

typedef struct {
    pid_t pid;
    bool before_exec;  /* it is our child, and waits to run the command */
    double overhead;   /* the share of its time that sampling may take, such as 0.05 */
    const char *event; /* what triggers a sample, or NULL for the source's default */
    Roster *roster;    /* NULL, or what to follow in place of `pid`; it may change at any time */
    Ptracer *tracer;   /* NULL, or the parent that ptracer_fork() gave it */
} Target;

typedef struct {
    const char *name;
    bool weights_by_count;
    bool follows_rosters;
    bool takes_event;
    /*
     * Proves that the source works on this target, or says why not, then "; " and what would help.
     * The error's code is ENODEV where the machine lacks the hardware.
     */
    Source *(*open)(const Target *target, Pipeline *pipeline, GError **error);
    /*
     * Samples, on a thread of its own with every signal blocked, until `stop_fd` is readable.
     * It leaves the target as it found it, and never reaps it.
     */
    void (*run)(Source *source, int stop_fd);
    void (*close)(Source *source);

    /* NULL, or a phrase on how it works here, for `doctor`. The caller frees it. */
    char *(*describe)(Source *source);
    /* NULL, or how much work its BPF program gave the verifier, for `doctor`. */
    uint32_t (*verified_instructions)(Source *source);
    /* NULL, or in place of weights_by_count, where that depends on the event. */
    bool (*counts_branches)(Source *source);

    /* The rest is NULL in a source that feeds the pipeline and leaves the command as it is. */
    /* What to run in place of `command`. The caller frees it. */
    char **(*wrap_command)(Source *source, char *const *command);
    /* In place of pipeline_take() and pipeline_module_fd(). Called while `run` runs, and after. */
    Batch *(*take)(Source *source, GError **error);
    int (*module_fd)(Source *source, uint32_t module);
} SourceType;

extern const SourceType lbr_source;
extern const SourceType bts_source;
extern const SourceType lookahead_source;
extern const SourceType stop_source;
extern const SourceType exact_source;
