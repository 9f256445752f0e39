/*
 * A query is an open database and a selection of its recordings. Every other file of this folder
 * starts from one. They take plain options and know no command line, though their messages name
 * the option that would help.
 */
#pragma once

#include "db/snapshot.h"
#include "report/symbols/source_guard.h"

#define HOW_TO_PROFILE_LOOPS "build with 'pathprof cc --deps' and run 'pathprof deps -- COMMAND'"
#define HOW_TO_RECORD_EXACTLY "'pathprof record --source exact --db FILE -- COMMAND'"

typedef struct Query Query;

/* What these point to must outlive the query. */
typedef struct {
    const char *db; /* NULL for ./pathprof.db or, if there is none, the daemon's */
    SegmentFilter filter;
    const char *binary; /* the one module to look at, as query_find_module() takes it, or NULL */
    bool wants_loops;   /* chooses the advice if there is no database */
    bool quiet;         /* do not warn of the selection, or of lost samples */
    /* NULL, or an open query of the same database. Both then show the same committed state. */
    const Query *beside;
} QueryOptions;

struct Query {
    QueryOptions options;
    const char *path;
    Store *store;
    Snapshot *snapshot;
    const GArray *segments;           /* SegmentSummary of the selected recordings, oldest first */
    uint64_t counters[COUNTER_COUNT]; /* their sums */
    int64_t start_ns, end_ns;         /* from the first start to the last end */
    uint32_t partly_outside;          /* how many of them reach beyond the filter's times */
    bool is_exact, has_exact; /* whether all of them are exact recordings, and whether any is */

    /* query_read_profile() sets the rest. */
    Weighting weighting;
    const Profile *profile;
    SymbolizedProfile *symbols;
    uint32_t module;      /* that of options.binary, or ANY_MODULE */
    GPtrArray *flags;     /* the arrays of query_bind_paths() */
    GArray *instructions; /* NULL until query/instructions.c has read them */
    SourceGuard *guard;   /* NULL until query_guard() is called */
};

/*
 * Selects the recordings that reach into [since, until), where 0 leaves an end open. A span that
 * begins in the past and has no end in the future leaves out those that a wrong clock dated ahead.
 */
SegmentFilter query_time_filter(int64_t since_ns, int64_t until_ns, int64_t now_ns);
/* Logs that it left out so many, if any. */
void query_warn_of_future(uint64_t count, const char *where);

/* The path that QueryOptions.db stands for. The file need not exist. */
const char *query_database(const char *db);

/*
 * Opens the database and selects its recordings. It may hold none, but if it holds some and the
 * filter selects none, that is ERROR_NOT_SAMPLED.
 */
Query *query_open(const QueryOptions *options, GError **error);
void query_free(Query *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

/* Fails if the recordings mix weightings, and with ERROR_NOT_SAMPLED if they hold no samples. */
bool query_read_profile(Query *query, GError **error);

/* query_open() and then query_read_profile(). */
Query *query_load(const QueryOptions *options, GError **error);

/* As query_load(), for the exact recordings in a database. `binary` may be NULL. */
Query *query_load_exact(const char *db, const char *binary, GError **error);

/* Such as "2027-01-01 10:00:00 to 2027-01-01 11:00:00". The caller frees it. */
char *query_describe_span(const Query *query);

/* The module of options.binary, or NULL if none was named. */
const Module *query_module(const Query *query);

/* What decides which source files may be quoted. It stays the query's. */
SourceGuard *query_guard(Query *query, GError **error);

/* Whether the database holds a run of `pathprof deps`. */
bool query_has_loops(const Query *query);
