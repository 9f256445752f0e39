/* A tiny program whose every path is known. Each processor has its own. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Writes it as an executable file that runs so many rounds, each of about a microsecond. */
bool specimen_write(const char *path, uint32_t rounds, GError **error);

/* Its edges, as Transfers in module 0. */
GArray *specimen_edges(void);
/* What so many rounds run, as uint32_t indices into the edges. */
GArray *specimen_run(uint32_t rounds);
