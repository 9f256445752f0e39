/* Private to db/: replacing the old segments of an hour, a day or a week with their sum. */
#pragma once

#include "db/clocks.h"
#include "db/maintain.h"

/* Each roll-up is one transaction. Returns how many segments went into them. */
uint32_t roll_up_by_schedule(Store *store, const Retention *retention, const char *open_id,
                             Present now);

/* How many segments it would try to roll up. */
uint32_t roll_up_count_due(Store *store, const Retention *retention, const char *open_id,
                           Present now);
