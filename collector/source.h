/*
 * The interface of every source of branch stacks. A source follows one process and all that it
 * starts, or a target set, and gives what it samples to a Pipeline. It runs with the recorder's
 * rights, so it parses no ELF file that belongs to someone else.
 */
#pragma once

#include "collector/pipeline.h"
#include "collector/target_set.h"

#define TIMER_EVENT "cpu-clock"

typedef struct Ptracer Ptracer;

typedef struct {
    pid_t pid;
    bool before_exec;  /* it is our child, and waits to run the command */
    double overhead;   /* the share of its time that sampling may take, such as 0.05 */
    const char *event; /* what triggers a sample, or NULL for the source's default */
    TargetSet *set;    /* NULL, or what to follow in place of `pid`; it may change at any time */
    Ptracer *tracer;   /* NULL, or the parent that ptracer_fork() gave it */
} Target;

/* What `open` has found out. Each source's own state begins with this. */
typedef struct {
    bool weights_by_count;          /* a count of branches triggers its samples, and not a clock */
    uint32_t verified_instructions; /* the verifier's work on its BPF program, if it has one */
    char description[256];          /* how it works on this machine, for `doctor`; may be empty */
} Source;

typedef struct {
    const char *name;
    bool follows_target_sets;
    bool takes_event;
    /*
     * Proves that the source works on this target, or says why not, with error_add_remedy() for
     * what would help. The error's code is ENODEV where the machine lacks the hardware.
     */
    Source *(*open)(const Target *target, Pipeline *pipeline, GError **error);
    /*
     * Samples, on a thread of its own with every signal blocked, until `stop_fd` is readable.
     * It leaves the target as it found it, and never reaps it.
     */
    void (*run)(Source *source, int stop_fd);
    void (*close)(Source *source);
    /* NULL, or what to run in place of `command`. The caller frees the result. */
    char **(*wrap_command)(Source *source, char *const *command);
} SourceType;

extern const SourceType lbr_source;
extern const SourceType bts_source;
extern const SourceType lookahead_source;
extern const SourceType stop_source;
extern const SourceType exact_source;
