/* pathprof.conf: lines of KEY = VALUE, which pathprof.conf(5) describes. */
#pragma once

#include "collector/source.h"

#define DEFAULT_CONFIG "/etc/pathprof/pathprof.conf"

enum {
    MAX_CONFIG_BYTES = 1 << 20,
};

typedef enum {
    RULE_UNIT,
    RULE_CGROUP,
    RULE_EXECUTABLE,
    RULE_KINDS,
} RuleKind;

extern const char *const rule_kind_names[RULE_KINDS];

/* Names targets. Its index in the list is its account. */
typedef struct {
    RuleKind kind;
    char *pattern;
} Rule;

typedef struct {
    GArray *rules;
    const SourceType *source; /* NULL for the best that never stops a thread */
    char *event;              /* NULL for the source's default */
    double overhead;          /* a share, such as 0.01 */
    char *database;
    int64_t flush_ns, window_ns;
    int64_t max_age_ns, max_bytes; /* 0 for no limit */
    char *profile_folder;          /* NULL for none */
    int64_t profile_interval_ns, profile_span_ns;
    char *metrics_file; /* NULL for none */
} Config;

/* With the defaults, and no rules. */
Config *config_new(void);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

bool config_set(Config *config, const char *key, const char *value, GError **error);

/* The error has a line of text for each mistake, which begins with NAME:LINE. */
bool config_parse(Config *config, const char *name, const char *text, size_t size, GError **error);
bool config_read(Config *config, const char *path, GError **error);

/* Whether the settings go together, once all are given. */
bool config_check(const Config *config, GError **error);

/* Each rule and setting as a line that could stand in the file. The caller frees it. */
char *config_describe(const Config *config);
