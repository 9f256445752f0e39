/* Starts the user's compiler, which inherits everything. */
#pragma once

#include <stdbool.h>

/* Returns the status to exit with. Unless it `must_return`, it becomes the compiler instead. */
int launch(char **words, bool must_return);
