/* The private folder in which Valgrind finds the tool, and the tool finds the recorder's socket. */
#pragma once

#include <glib.h>

#include "base/counter.h"

typedef struct Launcher Launcher;

Launcher *launcher_new(GError **error);
/* Removes the folder. Processes that still run then go on untraced. */
void launcher_free(Launcher *launcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launcher, launcher_free)

/* Logs the start of what Valgrind had to say, such as an instruction that it does not know. */
void launcher_relay_messages(const Launcher *launcher);

/* The listening socket, which does not block. It stays the launcher's. */
int launcher_socket(const Launcher *launcher);

/* `command` under the tool. The caller frees it. */
char **launcher_command(const Launcher *launcher, char *const *command);

/* The Counter for why the tool cannot run the program of that name, or COUNTER_COUNT. */
Counter launcher_obstacle(const char *name);
