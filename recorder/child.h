/*
 * A command that is forked early, while we are still as our caller made us, and waits until a
 * source is ready for it. It inherits streams, signal dispositions and limits unchanged.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "collector/stop/ptracer.h"

typedef struct Child Child;

/* Call it before any thread starts. `may_be_stopped`: by the stop source. */
Child *child_fork(bool may_be_stopped, GError **error);
/* One that never ran its command exits quietly, and is reaped. */
void child_free(Child *child);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, child_free)

pid_t child_pid(const Child *child);
/* For Target.tracer. */
Ptracer *child_tracer(const Child *child);

/* Returns once the command runs. The error's code is the errno of the exec. */
bool child_exec(Child *child, char *const *command, GError **error);

/* The status, as waitpid() gives it. */
int child_reap(Child *child);
