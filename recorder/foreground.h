/* The user's command, run as if we were not there: with our streams, and our signals passed on. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "recorder/child.h"

typedef struct Foreground Foreground;

/* Keeps our own files out of the numbers of closed streams. The command finds them closed. */
void foreground_guard_streams(void);

/*
 * Forks. Call it before any thread starts, and before signals_take_over(). `command` is the end of
 * our own arguments. If the command cannot be run, the error's code is ENOENT or EACCES.
 */
Foreground *foreground_new(char **command, char **environment, bool may_be_stopped, GError **error);
void foreground_free(Foreground *foreground);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Foreground, foreground_free)

pid_t foreground_pid(const Foreground *foreground);
Ptracer *foreground_tracer(const Foreground *foreground);

/* Runs these words, which may wrap the command. The error's code is the errno of the exec. */
bool foreground_start(Foreground *foreground, char *const *words, GError **error);

/* A reader of the command's output must see its end when the command closes it, not when we do. */
void foreground_release_streams(void);

/* For a signal that we got. One sent to our whole group has reached the command already. */
void foreground_pass_on(Foreground *foreground, int number);

/* Call it now and then. The shell waits for us, so it gives no prompt until we stop too. */
void foreground_follow_stop(const Foreground *foreground);

/* The status, as waitpid() gives it. */
int foreground_reap(Foreground *foreground);

/* Does those three until the command has ended. `*was_interrupted`: we were asked to end. */
int foreground_wait(Foreground *foreground, int signal_fd, bool *was_interrupted);
