/*
 * The user's command, run as if we were not there. It is forked early, while this process is still
 * as its caller made it, so it inherits streams, signal dispositions and limits unchanged. It then
 * waits until a source is ready for it. Signals that are sent to us are passed on.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "collector/source.h"

typedef struct Foreground Foreground;

/*
 * Forks. Call it before any thread starts, and before signals_take_over(). If the command cannot be
 * run, the error's code is ENOENT or EACCES. `command` is NULL for a child that is never started.
 * `may_be_stopped` lets the stop source trace it.
 */
Foreground *foreground_new(char **command, char **environment, bool may_be_stopped, GError **error);
/* A child that was never started exits quietly, and is reaped. */
void foreground_free(Foreground *foreground);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Foreground, foreground_free)

/* The waiting child, as a source must know it. */
Target foreground_target(const Foreground *foreground);

/* Runs these words, which may wrap the command. The error's code is the errno of the exec. */
bool foreground_start(Foreground *foreground, char *const *words, GError **error);

/* A reader of the command's output must see its end when the command closes it, not when we do. */
void foreground_release_streams(void);

/* Sends the command a signal that we got, unless it got that one too. */
void foreground_pass_on(Foreground *foreground, int number);

/* Call it now and then. If the command has stopped we stop too, or the shell would give no prompt.
 */
void foreground_follow_stop(const Foreground *foreground);

/* The status, as waitpid() gives it. */
int foreground_reap(Foreground *foreground);

/* Does those three until the command has ended. Sets `*was_interrupted` if we were asked to end. */
int foreground_wait(Foreground *foreground, int signal_fd, bool *was_interrupted);
