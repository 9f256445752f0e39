/* Signals, for a program that must tidy up before it ends. */
#pragma once

#include <signal.h>

/* The set of just this signal. */
sigset_t signals_only(int number);

/*
 * Blocks these signals and returns a signalfd for them. Threads inherit the mask, so call it before
 * any starts. From then on a closed pipe or a file size limit is an error, and no longer a signal.
 */
int signals_watch(const sigset_t *watched);
/* The same for the signals that ask a program to end, except ignored ones. */
int signals_take_over(void);
/* In a child, before it runs another program: undoes those two. */
void signals_restore(void);

/* The next watched signal, or 0. It never waits. */
int signals_read(int fd);

/* Ends this process as the signal would, but with no core file. Returns a status if it cannot. */
int signals_die_by(int number);
