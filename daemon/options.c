#include "daemon/options.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool override(Config *config, const char *key, const char *value, const char *usual_unit,
                     GError **error)
{
    if (!value)
        return true;
    bool is_bare = *value && g_ascii_isdigit(value[strlen(value) - 1]);
    g_autofree char *whole = g_strconcat(value, is_bare ? usual_unit : "", NULL);
    if (config_set(config, key, whole, error))
        return true;
    g_prefix_error(error, "--");
    return false;
}

Config *service_configure(const ServiceOptions *options, GError **error)
{
    g_autoptr(Config) config = config_new();
    bool has_usual = !options->pid && (access(DEFAULT_CONFIG, F_OK) == 0 || errno != ENOENT);
    const char *path = options->config ?: has_usual ? DEFAULT_CONFIG : NULL;
    g_autofree char *database =
        options->database ? g_canonicalize_filename(options->database, NULL) : NULL;
    if ((path && !config_read(config, path, error)) ||
        !override(config, "database", database, "", error) ||
        !override(config, "flush", options->flush, "s", error) ||
        !override(config, "overhead", options->overhead, "%", error) ||
        !override(config, "source", options->source, "", error) ||
        !override(config, "event", options->event, "", error) || !config_check(config, error))
        return NULL;
    if (options->pid)
        g_array_set_size(config->rules, 0);
    return g_steal_pointer(&config);
}
