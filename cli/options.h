/*
 * The groups of options that several commands take. Each has a struct of the values as they were
 * typed, or NULL, and a function that turns those into the options of query/. Those functions fail
 * with ERROR_USAGE.
 */
#pragma once

#include "cli/command.h"
#include "collector/source.h"
#include "query/paths.h"

typedef struct {
    char *db, *since, *until, *source, *weighting, *binary;
    gboolean json;
} QueryArguments;

#define LIST_OPTION(name, target, help, value) OPTION(name, 0, FILENAME_ARRAY, target, help, value)

#define FILTER_OPTIONS(given)                                                                      \
    TEXT_OPTION("since", &(given).since,                                                           \
                "Use only the recordings from TIME on: 2h, 14:30, 2027-03-01", "TIME"),            \
        TEXT_OPTION("until", &(given).until, "Use only the recordings before TIME", "TIME"),       \
        TEXT_OPTION("source", &(given).source, "Use only the recordings of this source", "NAME"),  \
        TEXT_OPTION("weighting", &(given).weighting, "Use only the recordings weighted so",        \
                    "time|count")
#define DATABASE_OPTION(given)                                                                     \
    TEXT_OPTION("db", &(given).db, "Read FILE (default: ./pathprof.db, else the daemon's)", "FILE")
#define JSON_OPTION(given) FLAG_OPTION("json", &(given).json, "Print JSON")
#define QUERY_OPTIONS(given) DATABASE_OPTION(given), FILTER_OPTIONS(given), JSON_OPTION(given)
#define BINARY_OPTION(given)                                                                       \
    TEXT_OPTION("binary", &(given).binary, "Keep what lies wholly in this program or library",     \
                "ELF")

bool parse_query_options(const QueryArguments *given, QueryOptions *options, GError **error);
/* The same, where the names of --since and --until end in `suffix`. */
bool parse_suffixed_query_options(const QueryArguments *given, const char *suffix,
                                  QueryOptions *options, GError **error);
/* If `text` is NULL, this leaves `*ns` as it is. */
bool option_time(const char *name, const char *text, int64_t *ns, GError **error);

typedef struct {
    char *function, *scope, *length, *method;
} PathArguments;

#define PATH_OPTIONS(given)                                                                        \
    TEXT_OPTION("function", &(given).function,                                                     \
                "Keep the paths with an edge in this function, inlined or not", "NAME"),           \
        TEXT_OPTION("scope", &(given).scope, "Follow calls (the default), or step over them",      \
                    "program|function"),                                                           \
        TEXT_OPTION("length", &(given).length, "Edges in a path, from 1 to 64 (default: 20)",      \
                    "N"),                                                                          \
        TEXT_OPTION("method", &(given).method, "How to estimate (default: context)",               \
                    "context|join-min|edge")
#define ADDRESSES_OPTION(target)                                                                   \
    FLAG_OPTION("addresses", target, "Show the two addresses of each branch")

/* It leaves `top` 0. */
bool parse_path_options(const PathArguments *given, PathOptions *options, GError **error);

#define LOOP_OPTION(target, help) LIST_OPTION("loop", target, help, "FILE:LINE")

/* The `places` of query/loops.h. `texts` may be NULL. */
GArray *parse_loop_options(char **texts, GError **error);

#define EXACT_OPTION(target)                                                                       \
    TEXT_OPTION("exact", target, "The database that 'record --source exact' wrote", "FILE")

bool check_exact_option(const char *path, GError **error);

/* For the file after -o. */
bool check_output_option(const char *path, GError **error);

#define EVENT_OPTION(target)                                                                       \
    TEXT_OPTION("event", target, "What triggers lbr (taken-branches) or lookahead (cpu-clock)",    \
                "NAME")

/* `*source` and `*event` become NULL for "auto". */
bool option_source(const char *name, const SourceType **source, const char **event, GError **error);

/* If `text` is NULL, this leaves `*tolerance` as it is. */
bool option_tolerance(const char *text, double *tolerance, GError **error);
