#include "daemon/config.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/path.h"
#include "base/quantity.h"
#include "collector/perf/pmu.h"
#include "db/store.h"

#define MINUTE (60 * NS_PER_SECOND)
#define CENTURY (36500 * NS_PER_DAY)
#define MIB (INT64_C(1) << 20)

typedef enum {
    VALUE_SOURCE,
    VALUE_EVENT,
    VALUE_OVERHEAD,
    VALUE_PATH,
    VALUE_DURATION,
    VALUE_SIZE,
} ValueKind;

typedef struct {
    const char *key, *initial, *wanted;
    ValueKind kind;
    uint16_t offset; /* this and the rest are for the last three kinds */
    bool may_be_none;
    int64_t least, most;
} Setting;

static const Setting settings[] = {
    {"source", "auto", "auto, lbr, lookahead or stop", .kind = VALUE_SOURCE},
    {"event", "auto", "one name, such as " TAKEN_BRANCHES_EVENT, .kind = VALUE_EVENT},
    {"overhead", "1%", "a percentage from 0.05% to 20%, such as 1%", .kind = VALUE_OVERHEAD},
    {"database", DAEMON_DATABASE, "an absolute path", VALUE_PATH, offsetof(Config, database),
     .may_be_none = false},
    {"flush", "10s", "a time from 50ms to 5min, such as 10s", VALUE_DURATION,
     offsetof(Config, flush_ns), false, 50 * NS_PER_MS, 5 * MINUTE},
    {"window", "1h", "a time from 1s to 1d, such as 1h", VALUE_DURATION,
     offsetof(Config, window_ns), false, NS_PER_SECOND, NS_PER_DAY},
    {"max-age", "30d", "a time such as 30d, or none", VALUE_DURATION, offsetof(Config, max_age_ns),
     true, NS_PER_SECOND, CENTURY},
    {"max-size", "1G", "a size of at least 4M, such as 1G, or none", VALUE_SIZE,
     offsetof(Config, max_bytes), true, 4 * MIB, INT64_MAX},
    {"profile-folder", "none", "an absolute path, or none", VALUE_PATH,
     offsetof(Config, profile_folder), .may_be_none = true},
    {"profile-interval", "1h", "a time from 1s to 30d, such as 1h", VALUE_DURATION,
     offsetof(Config, profile_interval_ns), false, NS_PER_SECOND, 30 * NS_PER_DAY},
    {"profile-span", "7d", "a time such as 7d", VALUE_DURATION, offsetof(Config, profile_span_ns),
     false, NS_PER_SECOND, CENTURY},
    {"metrics-file", "none", "an absolute path, or none", VALUE_PATH,
     offsetof(Config, metrics_file), .may_be_none = true},
};

const char *const rule_kind_names[RULE_KINDS] = {"unit", "cgroup", "executable"};

static void rule_clear(void *rule)
{
    g_free(((Rule *)rule)->pattern);
}

Config *config_new(void)
{
    Config *config = g_new0(Config, 1);
    config->rules = g_array_new(FALSE, FALSE, sizeof(Rule));
    g_array_set_clear_func(config->rules, rule_clear);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        config_set(config, settings[i].key, settings[i].initial, false, NULL);
    return config;
}

void config_free(Config *config)
{
    if (!config)
        return;
    g_array_unref(config->rules);
    g_free(config->event);
    g_free(config->database);
    g_free(config->profile_folder);
    g_free(config->metrics_file);
    g_free(config);
}

static char *unit_pattern(const char *value, GError **error)
{
    for (const char *at = value; *at; at++)
        if (!g_ascii_isalnum(*at) && !strchr(":-_.@\\*?[]!", *at)) {
            fail(error, "'%s' is not the name of a unit; give each unit a line of its own", value);
            return NULL;
        }
    static const char *const types[] = {".service", ".scope", ".slice", NULL};
    static const char *const others[] = {".target", ".timer", ".socket", ".path", NULL};
    g_autofree char *type = g_ascii_strdown(strrchr(value, '.') ?: "", -1);
    if (strcmp(type, ".") == 0) {
        fail(error, "'%s' ends in a full stop; remove it", value);
        return NULL;
    }
    if (g_strv_contains(others, type) || strcmp(value, "-.slice") == 0) {
        fail(error, "%s has no processes of its own; name its service", value);
        return NULL;
    }
    if (!g_strv_contains(types, type))
        return g_strconcat(value, ".service", NULL);
    return g_strdup_printf("%.*s%s", (int)(strlen(value) - strlen(type)), value, type);
}

static char *cgroup_pattern(const char *value, GError **error)
{
    static const char mount_point[] = "/sys/fs/cgroup";
    g_autofree char *rooted = g_strconcat("/", value + strspn(value, "/"), NULL);
    g_autofree char *path = g_canonicalize_filename(rooted, "/");
    const char *below = path_below(path, mount_point) ?: path + 1;
    if (*below && strcmp(path, mount_point) != 0)
        return g_strconcat("/", below, NULL);
    fail(error, "'%s' is not a cgroup below the root; name one such as /system.slice", value);
    return NULL;
}

static char *executable_pattern(const char *value, GError **error)
{
    if (strchr(value, '/') && value[0] != '/' && value[0] != '*') {
        fail(error, "executable takes an absolute path, or a name with no '/', not '%s'", value);
        return NULL;
    }
    return g_strdup(value);
}

static bool add_rule(Config *config, RuleKind kind, const char *value, GError **error)
{
    if (config->rules->len == MAX_ACCOUNTS)
        return fail(error, "there are more than %d targets; name several at once with '*'",
                    MAX_ACCOUNTS);
    if (strstr(value, ", ") || strstr(value, " /") || strstr(value, ",/"))
        return fail(error, "'%s' is a list; give each %s a line of its own", value,
                    rule_kind_names[kind]);
    Rule rule = {kind, kind == RULE_UNIT     ? unit_pattern(value, error)
                       : kind == RULE_CGROUP ? cgroup_pattern(value, error)
                                             : executable_pattern(value, error)};
    if (rule.pattern)
        g_array_append_val(config->rules, rule);
    return rule.pattern != NULL;
}

static bool set_source(Config *config, const char *value)
{
    const SourceType *const choices[] = {NULL, &lbr_source, &lookahead_source, &stop_source};
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        if (g_ascii_strcasecmp(value, choices[i] ? choices[i]->name : "auto") == 0) {
            config->source = choices[i];
            return true;
        }
    return false;
}

/* After a failure the field may hold the wrong value, as the whole configuration is refused. */
static bool set_value(Config *config, const Setting *setting, const char *value)
{
    void *field = (char *)config + setting->offset;
    bool is_none = setting->may_be_none && g_ascii_strcasecmp(value, "none") == 0;
    switch (setting->kind) {
    case VALUE_SOURCE:
        return set_source(config, value);
    case VALUE_EVENT:
        g_free(config->event);
        config->event = g_ascii_strcasecmp(value, "auto") == 0 ? NULL : g_ascii_strdown(value, -1);
        return !strpbrk(value, " \t,");
    case VALUE_OVERHEAD: {
        /* The sign is required, because 0.01 could be a share or a percentage. */
        double percent = 0;
        const char *unit = quantity_read_number(value, &percent);
        config->overhead = percent / 100;
        return g_strcmp0(unit, "%") == 0 && percent >= 0.05 && percent <= 20;
    }
    case VALUE_PATH:
        g_free(*(char **)field);
        *(char **)field = is_none ? NULL : g_strdup(value);
        return is_none || g_path_is_absolute(value);
    default: {
        int64_t *number = field;
        *number = 0;
        bool is_read = setting->kind == VALUE_SIZE ? quantity_parse_size(value, number)
                                                   : quantity_parse_duration(value, number);
        return is_none || (is_read && *number >= setting->least && *number <= setting->most);
    }
    }
}

bool config_set(Config *config, const char *key, const char *value, bool is_option, GError **error)
{
    if (!*value)
        return fail(error, "%s has no value; give one, or remove the line", key);
    for (RuleKind kind = 0; kind < RULE_KINDS; kind++)
        if (strcmp(key, rule_kind_names[kind]) == 0)
            return add_rule(config, kind, value, error);
    g_autoptr(GString) keys = g_string_new("unit, cgroup, executable");
    for (const Setting *each = settings; each < settings + G_N_ELEMENTS(settings); each++) {
        if (strcmp(key, each->key) == 0)
            return set_value(config, each, value) ||
                   fail_code(error, is_option ? ERROR_USAGE : ERROR_OTHER,
                             "%s%s takes %s, not '%s'", is_option ? "--" : "", key, each->wanted,
                             value);
        g_string_append_printf(keys, ", %s", each->key);
    }
    return fail(error, "there is no key '%s'; the keys are %s", key, keys->str);
}

bool config_has_rule(const Config *config, RuleKind kind)
{
    for (guint i = 0; i < config->rules->len; i++)
        if (config_rule(config, i)->kind == kind)
            return true;
    return false;
}

/* In the largest unit that divides it. */
static void append_quantity(GString *text, ValueKind kind, int64_t value)
{
    static const struct {
        ValueKind kind;
        int64_t size;
        const char *name;
    } units[] = {
        {VALUE_DURATION, NS_PER_DAY, "d"},
        {VALUE_DURATION, NS_PER_HOUR, "h"},
        {VALUE_DURATION, MINUTE, "min"},
        {VALUE_DURATION, NS_PER_SECOND, "s"},
        {VALUE_DURATION, NS_PER_MS, "ms"},
        {VALUE_SIZE, 1024 * MIB, "G"},
        {VALUE_SIZE, MIB, "M"},
        {VALUE_SIZE, 1024, "K"},
    };
    size_t chosen = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (units[i].kind == kind && value % units[chosen = i].size == 0)
            break;
    g_string_append_printf(text, "%" G_GINT64_FORMAT "%s", value / units[chosen].size,
                           units[chosen].name);
}

char *config_describe(const Config *config)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < config->rules->len; i++)
        g_string_append_printf(text, "%s = %s\n", rule_kind_names[config_rule(config, i)->kind],
                               config_rule(config, i)->pattern);
    for (const Setting *each = settings; each < settings + G_N_ELEMENTS(settings); each++) {
        const void *field = (const char *)config + each->offset;
        g_string_append_printf(text, "%s = ", each->key);
        if (each->kind == VALUE_SOURCE)
            g_string_append(text, config->source ? config->source->name : "auto");
        else if (each->kind == VALUE_EVENT)
            g_string_append(text, config->event ?: "auto");
        else if (each->kind == VALUE_OVERHEAD)
            g_string_append_printf(text, "%g%%", config->overhead * 100);
        else if (each->kind == VALUE_PATH)
            g_string_append(text, *(char *const *)field ?: "none");
        else if (*(const int64_t *)field == 0)
            g_string_append(text, "none");
        else
            append_quantity(text, each->kind, *(const int64_t *)field);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}
