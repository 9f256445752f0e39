/* Private to db/: the lock that lets one writer at a time commit or checkpoint. */
#pragma once

#include "db/sql.h"

/* Waits for up to the store's `wait_ms`. Returns false after an error. */
bool write_lock_take(Store *store);

/* It need not be held. */
void write_lock_release(Store *store);
