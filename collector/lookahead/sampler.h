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
    int program_fd, count_time_fd; /* to attach to perf events */
    int traces_fd, preempt_rings_fd, code_tables_fd;
    volatile Account *accounts;
    int cpu_count;     /* of the possible ones */
    bool has_programs; /* in its filter */
    SamplerLoop loop;
    /* The verifier's work, a refused loop included. It gives up on a program at a million. */
    uint32_t verified_instructions;
    struct sampler_bpf *skeleton;
} Sampler;

/* The loop to try first. `release` is as uname() gives it. */
SamplerLoop sampler_loop_for_kernel(const char *release);

/* With `has_counter`, the program is for a hardware counter. Its filter starts empty. */
Sampler *sampler_load(bool has_counter, GError **error);
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* Its ticks go to the entry's account from now on. */
bool sampler_add_target(Sampler *sampler, FilterKey key, FilterEntry entry, GError **error);
void sampler_remove_target(Sampler *sampler, FilterKey key);
/* How many children of targets have found no room in the filter since the last call. */
uint64_t sampler_take_missed_children(Sampler *sampler);

/* One for each possible CPU. The caller frees them. */
CpuState *sampler_read_cpus(const Sampler *sampler);

/* Says that the breakpoint of a deferred sample is set. Any thread may call it. */
void sampler_confirm(const Sampler *sampler, const PreemptRequest *request);

/* The key by which traces name the open file, or 0. One thread at a time may call it. */
uint64_t sampler_file_key(Sampler *sampler, int fd);
/* The same for the id of a FILTER_PROGRAM. */
uint64_t sampler_program_key(Sampler *sampler, int fd);
