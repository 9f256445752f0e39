/*
 * Measures on our own thread what a tick costs beyond the BPF program, which cannot see it. The
 * cost differs tenfold between bare metal and a virtual machine, and there it changes with the load
 * on the host. So a few ticks are timed again and again, for 2 milliseconds each time, and the
 * latest of them count.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    CALIBRATION_TICKS = 32
};

/* It starts zeroed. */
typedef struct {
    double tick_ns;
    int64_t first_ns, due_ns; /* on the monotonic clock */
    int64_t latest[CALIBRATION_TICKS];
    size_t count;
} Calibration;

/* Measures only if that is due. After a failure the earlier measurements stand. */
bool calibration_update(Calibration *calibration, GError **error);
/* Takes one tick that was timed at `now_ns`. */
void calibration_add(Calibration *calibration, int64_t tick_ns, int64_t now_ns);
