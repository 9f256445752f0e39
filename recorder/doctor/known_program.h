/* The self-test's program, which is so small that all its paths are known. Each processor has one.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Writes it as an executable file that runs so many rounds, each of about a microsecond. */
bool known_program_write(const char *path, uint32_t rounds, GError **error);

/* Its edges, as Transfers in module 0. */
GArray *known_program_edges(void);
/* What so many rounds run, as uint32_t indices into the edges. */
GArray *known_program_run(uint32_t rounds);
