/* Keeps two imports on this host from writing to one draft. It leaves no file, even after a kill.
 */
#pragma once

#include <stdbool.h>

/* Fails only while another holds it. Closing `*fd`, which may be -1, lets it go. */
bool import_lock_take(const char *database, const char *draft_id, int *fd);
