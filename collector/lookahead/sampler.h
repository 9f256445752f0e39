/* Loads the BPF program, sampler.bpf.c, and calls it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "collector/lookahead/control.h"

/* The two forms of the interpreter's loop; see platform.bpf.h. */
typedef enum {
    LOOP_MAY_GOTO,
    LOOP_BOUNDED,
} SamplerLoop;

/* Its users only read these. */
typedef struct {
    int program_fd; /* to attach to perf events */
    int traces_fd, preempt_rings_fd, code_cache_fd;
    const volatile Account *accounts;
    SamplerLoop loop;
    /* The verifier's work, a refused loop included. It gives up on a program at a million. */
    uint32_t verified_instructions;
    struct sampler_bpf *skeleton;
} Sampler;

/* The loop to try first. `release` is as uname() gives it. */
SamplerLoop sampler_loop_for_kernel(const char *release);

/* `is_shared` is as for account_of_period(). */
Sampler *sampler_load(bool is_shared, GError **error);
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* Of the thread's early ticks, only the next will take a sample. */
void sampler_allow_early_tick(Sampler *sampler, pid_t thread);

/* Says that the breakpoint of a deferred sample is set. Any thread may call it. */
void sampler_confirm(const Sampler *sampler, const PreemptRequest *request);

/* The key by which traces name the open file, or 0. One thread at a time may call it. */
uint64_t sampler_file_key(Sampler *sampler, int fd);
