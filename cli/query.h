/* What the queries share: their options, and the profile that those select. */
#pragma once

#include "cli/query_time.h"
#include "report/source_guard.h"

#define HOW_TO_PROFILE_LOOPS "build with 'pathprof cc --deps' and run 'pathprof deps -- COMMAND'"

typedef struct Query Query;

typedef struct {
    char *db, *source, *weighting, *binary;
    TimeOptions times;
    gboolean json;
    bool wants_loops; /* for the advice if there is no database */
    bool quiet;       /* the same selection was opened, and warned of, before */
    /* If not NULL, an open query of that database, which must outlive this one: both read one
     * state. */
    const Query *beside;
} QueryOptions;

void query_options_clear(QueryOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(QueryOptions, query_options_clear)

#define QUERY_FILTER_OPTIONS(options)                                                              \
    TEXT_OPTION("since", &(options).times.since,                                                   \
                "Use only the recordings from TIME on: 2h, 14:30, 2027-03-01", "TIME"),            \
        TEXT_OPTION("until", &(options).times.until, "Use only the recordings before TIME",        \
                    "TIME"),                                                                       \
        TEXT_OPTION("source", &(options).source, "Use only the recordings of this source",         \
                    "NAME"),                                                                       \
        TEXT_OPTION("weighting", &(options).weighting, "Use only the recordings weighted so",      \
                    "time|count")

#define QUERY_DATABASE_OPTION(options)                                                             \
    TEXT_OPTION("db", &(options).db, "Read FILE (default: ./pathprof.db, else the daemon's)",      \
                "FILE")

#define QUERY_SELECTION_OPTIONS(options)                                                           \
    QUERY_DATABASE_OPTION(options), QUERY_FILTER_OPTIONS(options)

#define QUERY_OPTIONS(options)                                                                     \
    QUERY_SELECTION_OPTIONS(options), FLAG_OPTION("json", &(options).json, "Print JSON")

#define QUERY_BINARY_OPTION(options)                                                               \
    TEXT_OPTION("binary", &(options).binary, "Keep what lies wholly in this program or library",   \
                "ELF")

/* Reports wrong use and returns false. */
bool query_options_check(const Command *command, const QueryOptions *options);

/* The path of the database that they mean, which may not exist. */
const char *query_database(const QueryOptions *options);

/* Of checked options, which must outlive it. */
SegmentFilter query_filter(const QueryOptions *options);

struct Query {
    char *path;
    Store *store;
    bool borrows_store;
    Snapshot *snapshot;
    uint64_t counters[COUNTER_COUNT]; /* of the selected recordings */
    /* query_load() sets the rest. */
    Weighting weighting;
    const Profile *profile;
    SymbolizedProfile *symbols;
    uint32_t module;    /* that of --binary, or ANY_MODULE */
    const char *binary; /* --binary, interned */
    SourceGuard *guard; /* see query_guard() */
};

/* Opens the database and selects its recordings. */
Query *query_open(const QueryOptions *options, GError **error);
void query_free(Query *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

/* As query_open(), and reads the profile. Fails if that is empty or mixes weightings. */
Query *query_load(const QueryOptions *options, GError **error);

/* The index of the module that `name` means: an ELF file, a recorded path or name, or a build id.
 */
bool query_find_module(const Profile *profile, const char *name, uint32_t *module, GError **error);
/* Whether it takes `name` for an ELF file, and not for something that was recorded. */
bool query_name_is_file(const char *name);

/* Of a loaded query, whose it stays. */
SourceGuard *query_guard(Query *query, GError **error);

/* Whether every selected recording holds complete runs. */
bool query_is_exact(const Query *query);

/* For a database that was not named with --db: drops any advice to use that option. */
void error_drop_db_advice(GError *error);
