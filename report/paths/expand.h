/*
 * A path lists only its edges. This fills in the calls, returns and jumps between them.
 *
 * Code runs straight on from an address to the next branch that was observed. If that is a jump or
 * a call, there is one way on. A return goes to the innermost call of the path, or where the path
 * has none, to any address that it was seen to return to. A depth-first search tries them all, and
 * its answer is used only if exactly one way leads to the next edge. So nothing is guessed.
 */
#pragma once

#include <glib.h>

#include "base/transfer.h"
#include "estimator/hot_path.h"

/* Stands where the way between two edges is not known, or where more than one way fits. */
#define UNKNOWN_STEPS UINT32_MAX

/*
 * Returns the edges with the transfers between them, as uint32_t indices into `transfers`, which
 * are sorted as a profile's are. A loop leads back to its start.
 */
GArray *path_expand(const GArray *transfers, Scope scope, const uint32_t *edges, uint32_t count,
                    bool is_loop);
