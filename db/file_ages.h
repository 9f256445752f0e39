/* Ages of files that lie outside the database, by its clock, which a wrong date does not move. */
#pragma once

#include "db/store.h"

typedef struct {
    char *path;
    int64_t modified_ns; /* only to tell that the file has changed */
    int64_t age_ns;
} AgedFile;

/* Sets each age to the time since the file was first listed as it is now. Forgets other files. */
bool store_age_files(Store *store, GArray *files, GError **error);
