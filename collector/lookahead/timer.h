/* The perf events at one attach point: a clock or counter that ticks, and a count of switches. */
#pragma once

#include "collector/perf/attach_point.h"
#include "collector/perf/kernel.h"

typedef struct {
    int clock_fd;
    int switches_fd;
    int early_fd; /* or -1 */
} Timer;

struct perf_event_attr timer_clock(uint64_t period_ns);

/* Opens it stopped. The error's code is an errno. */
bool timer_open(Timer *timer, AttachPoint point, struct perf_event_attr clock, GError **error);
void timer_close(Timer *timer);

bool timer_attach(const Timer *timer, int bpf_program_fd, GError **error);
/*
 * A new timer runs for a whole period before it ticks, which a light thread may not in a burst.
 * This adds a second timer, with a random part of the period. It is not inherited, so it also does
 * the job of a dummy event (dummy_events.h).
 *
 * The BPF program ignores all its ticks but the first. The kernel must never be asked to stop a
 * clock after one tick: Linux 6.16 to 6.17.7 then cancel its hrtimer from that timer's own handler,
 * and the machine hangs.
 */
bool timer_add_early_tick(Timer *timer, pid_t thread, uint64_t period, int bpf_program_fd);
void timer_run(const Timer *timer, bool is_running);

/* Adds the totals for the time that it ran. */
void timer_read(const Timer *timer, uint64_t *cpu_ns, uint64_t *switches);

/* For a hardware counter. Threads that have already inherited it keep their period. */
uint64_t timer_count(const Timer *timer);
void timer_change_period(const Timer *timer, uint64_t period);
