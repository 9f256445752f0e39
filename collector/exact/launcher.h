/* The private folder in which Valgrind finds the tool, and the tool finds the recorder's socket. */
#pragma once

#include <stdbool.h>

#include "base/counter.h"
#include "base/scratch.h"

typedef struct {
    Scratch *folder;
    int socket; /* it listens, and does not block */
} Launcher;

/* Clear it even if this fails. */
bool launcher_init(Launcher *launcher, GError **error);
/* Removes the folder. Processes that still run then go on untraced. */
void launcher_clear(Launcher *launcher);

/* Logs the start of what Valgrind had to say, such as an instruction that it does not know. */
void launcher_relay_messages(const Launcher *launcher);

/* `command` under the tool. The caller frees it. */
char **launcher_command(const Launcher *launcher, char *const *command);

/* The Counter for why the tool cannot run the program of that name, or COUNTER_COUNT. */
Counter launcher_obstacle(const char *name);
