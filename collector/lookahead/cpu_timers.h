/*
 * The timers that run the BPF program. They belong to CPUs and not to threads, so they add nothing
 * to a context switch or a fork, and they see a thread from its first instruction.
 *
 * A sample that closely follows another is much faster, since the interpreter is still in the
 * processor's caches and predictors. So ticks come in bursts. A burst of N takes N timers on each
 * CPU, which have N times the period and were started shortly after each other. The kernel keeps
 * their phases, so nothing has to wake up for a burst.
 */
#pragma once

#include "collector/lookahead/hardware_counter.h"
#include "collector/lookahead/rates.h"
#include "collector/lookahead/sampler.h"

typedef struct CpuTimers CpuTimers;

/* None runs yet. `counter` is NULL, or triggers the samples in their place. */
CpuTimers *cpu_timers_new(const Sampler *sampler, HardwareCounter *counter);
void cpu_timers_free(CpuTimers *timers);

/*
 * Has each CPU tick at about that pace. Call it regularly, with the CPUs' present states: it makes
 * only changes that are worth their cost, and replaces timers that went with their CPU. After a
 * failure the old timers run on.
 */
bool cpu_timers_aim(CpuTimers *timers, Pace pace, const CpuState *cpus, GError **error);
double cpu_timers_period_ns(const CpuTimers *timers);

/* The first end of a burst from that time on. Timers that are replaced just then miss no time. */
int64_t cpu_timers_burst_end(const CpuTimers *timers, int64_t after_ns);
