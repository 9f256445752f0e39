/*
 * Measures on our own thread what a tick costs beyond the BPF program, which cannot see it. The
 * cost differs tenfold between bare metal and a virtual machine. It takes 10 milliseconds.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool calibrate_tick(double *tick_ns, GError **error);
