/* Private to db/: the upgrade to format 3. */
#pragma once

#include "db/sql.h"

/* Fills key_chunk and location_chunk from the tables that had a row for each. Ids stay. */
void pack_rows(Store *store);
