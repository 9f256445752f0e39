/* The daemon's settings, which pathprof.conf(5) describes. */
#pragma once

#include "collector/source.h"

typedef enum {
    RULE_UNIT,
    RULE_CGROUP,
    RULE_EXECUTABLE,
    RULE_KINDS,
} RuleKind;

extern const char *const rule_kind_names[RULE_KINDS];

/* Names targets. Its index in the list is the account that holds their overhead budget. */
typedef struct {
    RuleKind kind;
    char *pattern;
} Rule;

typedef struct {
    GArray *rules;
    pid_t pid;                /* 0, or the only target, and then there are no rules */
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

/* Sets a setting, or adds a rule. A wrong value of an option has the code ERROR_USAGE. */
bool config_set(Config *config, const char *key, const char *value, bool is_option, GError **error);

bool config_has_rule(const Config *config, RuleKind kind);

/* Each rule and setting as a line that could stand in the file. The caller frees it. */
char *config_describe(const Config *config);

static inline const Rule *config_rule(const Config *config, guint index)
{
    return &g_array_index(config->rules, Rule, index);
}

static inline bool config_has_targets(const Config *config)
{
    return config->pid || config->rules->len > 0;
}
