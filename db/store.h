/* The profile database: opening it, and adding to it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/batch.h"

#define DEFAULT_DATABASE "pathprof.db"
#define DAEMON_FOLDER "/var/lib/pathprof"
#define DAEMON_DATABASE DAEMON_FOLDER "/pathprof.db"

enum {
    UUID_SIZE = 37, /* as text, with its NUL */
};

/* For one thread at a time. */
typedef struct Store Store;

typedef enum {
    STORE_READ,
    STORE_WRITE, /* creates the file if it is missing */
} StoreMode;

Store *store_open(const char *path, StoreMode mode, GError **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

typedef enum {
    WEIGHTING_TIME,
    WEIGHTING_COUNT,
} Weighting;

/* "time" or "count". */
const char *weighting_name(Weighting weighting);
/* The reverse. Any other name gives WEIGHTING_COUNT. */
Weighting weighting_named(const char *name);

typedef struct {
    const char *id; /* a UUID */
    const char *host;
    const char *source;
    Weighting weighting;
    int64_t start_ns, end_ns; /* since the Unix epoch */
} Segment;

/*
 * Adds the batch to the segment, which it creates or extends, in one transaction. After a failure
 * the database is as it was, and the same batch may be offered again.
 */
bool store_add(Store *store, const Segment *segment, const Batch *batch, GError **error);

/* How long a statement waits for another writer's lock. It is a minute at first. */
void store_set_lock_wait(Store *store, int milliseconds);

/* The size of the main file and its log. */
uint64_t store_bytes(Store *store);
