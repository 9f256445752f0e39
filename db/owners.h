/*
 * Private to db/: who could have chosen the file names in a module's frames. A row is a user of one
 * machine. The row with an empty machine stands for every owner who is not known.
 */
#pragma once

#include "db/sql.h"

/* Of the batch's locations, after catalog_begin(). */
void owners_add(Store *store, const Batch *batch);

/* From a module's row in `in` to its row in `out`. */
void owners_copy(Store *out, int64_t copy, Store *in, int64_t module);

/* As snapshot_module_owners(). */
GArray *owners_read(Store *store, int64_t module, bool *has_unknown);
