/*
 * A signal does not say whether it was sent to one process or to its whole group. A witness is one
 * more member of our group, which nobody has reason to signal alone: so it can tell.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Witness Witness;

/* Call it before any thread starts. `last_argument` is that of this program. NULL on failure. */
Witness *witness_start(char *last_argument);
void witness_free(Witness *witness);

/* Whether it got that signal too. Each one counts once. */
bool witness_saw(Witness *witness, int number);
