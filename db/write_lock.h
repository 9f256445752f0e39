/*
 * Private to db/: the lock that lets one writer at a time commit or checkpoint.
 *
 * On a local database it is an flock() on the log. SQLite's own locks are not enough: they let a
 * checkpoint run while another connection starts the log afresh, and before SQLite 3.51.3 that can
 * lose a transaction.
 *
 * On a shared database it is the file NAME-lock/holder. Whoever creates it with O_EXCL holds the
 * lock, and writes its host, boot and process id there. The lock never expires, because nothing
 * tells a dead host from a slow one. A waiter removes it in only two cases. One is that the holder
 * was on the waiter's own machine, and its process or its boot has ended. The other is that the
 * file has named nobody for five seconds, so its maker was killed before it could write. In case
 * that maker was only stopped, each holder reads its name back before it goes on.
 */
#pragma once

#include "db/sql.h"

/* Waits for up to the store's `wait_ms`. Returns false after an error. */
bool write_lock_take(Store *store);

/* It need not be held. */
void write_lock_release(Store *store);
