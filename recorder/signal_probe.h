/*
 * Tells whether a signal was sent to this process alone, or to its whole process group.
 *
 * The user's command shares our group. A signal for us alone must be passed on to it, but one for
 * the group has reached it already, and many programs take a second SIGINT or SIGTERM as an order
 * to quit without tidying up. The signal itself does not say which it is: si_code marks those from
 * a terminal, but `kill %1`, a shell's hang-up and systemd's stop all look like kill() of our pid.
 *
 * The probe is one more member of the group. It blocks every signal, and nobody has a reason to
 * signal it alone. So a signal that is pending there too was sent to the group.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define SIGNAL_PROBE_ARGUMENT "__signal-probe"

typedef struct {
    pid_t pid; /* 0 if there is no probe, and then every signal seems to be for us alone */
    int socket;
} SignalProbe;

SignalProbe signal_probe_start(void);
void signal_probe_stop(SignalProbe *probe);

/* Call it once for each signal that we take, which must be blocked. */
bool signal_probe_went_to_group(const SignalProbe *probe, int number);

/* What this program does when its first argument is SIGNAL_PROBE_ARGUMENT. */
G_NORETURN void signal_probe_main(void);
