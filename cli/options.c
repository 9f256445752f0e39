#include "cli/options.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/moment.h"
#include "base/output.h"
#include "base/path.h"
#include "recorder/recorder.h"

enum {
    DEFAULT_LENGTH = 20,
};

/* The clock is read once, so that "2h" means the same moment in every option. */
static int64_t now(void)
{
    static int64_t now_ns;
    now_ns = now_ns ?: clock_read(CLOCK_REALTIME);
    return now_ns;
}

bool option_time(const char *name, const char *text, int64_t *ns, GError **error)
{
    return !text || moment_parse(text, now(), ns) ||
           fail_usage(error,
                      "--%s takes a time such as 2h (ago), 14:30, yesterday, 2027-03-01 or "
                      "2027-03-01T14:30Z, not '%s'",
                      name, text);
}

bool parse_suffixed_query_options(const QueryArguments *given, const char *suffix,
                                  QueryOptions *options, GError **error)
{
    g_autofree char *since_name = g_strconcat("since", suffix, NULL);
    g_autofree char *until_name = g_strconcat("until", suffix, NULL);
    int64_t since_ns = 0, until_ns = 0;
    if (!option_time(since_name, given->since, &since_ns, error) ||
        !option_time(until_name, given->until, &until_ns, error))
        return false;
    if (given->until && since_ns >= until_ns) {
        g_autofree char *since = moment_text(since_ns), *until = moment_text(until_ns);
        return fail_usage(error, "--%s (%s) must be earlier than --%s (%s)", since_name, since,
                          until_name, until);
    }
    static const Weighting weightings[] = {WEIGHTING_TIME, WEIGHTING_COUNT};
    const char *const names[] = {weighting_name(weightings[0]), weighting_name(weightings[1])};
    uint32_t chosen = 0;
    if (!option_choice("weighting", given->weighting, names, G_N_ELEMENTS(names), &chosen, error))
        return false;
    *options = (QueryOptions){given->db, query_time_filter(since_ns, until_ns, now()),
                              .binary = given->binary};
    options->filter.source = given->source;
    options->filter.weighting = given->weighting ? &weightings[chosen] : NULL;
    return true;
}

bool parse_query_options(const QueryArguments *given, QueryOptions *options, GError **error)
{
    return parse_suffixed_query_options(given, "", options, error);
}

bool parse_path_options(const PathArguments *given, PathOptions *options, GError **error)
{
    const char *const scopes[] = {scope_name(SCOPE_PROGRAM), scope_name(SCOPE_FUNCTION)};
    uint32_t length = DEFAULT_LENGTH, scope = SCOPE_PROGRAM, method = METHOD_CONTEXT;
    if (!option_number("length", given->length, MAX_PATH_LENGTH, &length, error) ||
        !option_choice("scope", given->scope, scopes, G_N_ELEMENTS(scopes), &scope, error) ||
        !option_choice("method", given->method, method_names, METHOD_COUNT, &method, error))
        return false;
    *options = (PathOptions){given->function, scope, length, .method = method,
                             .must_estimate = given->method != NULL};
    return true;
}

/* Cuts ":NUMBER" off its end, and returns the number or 0. */
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    guint64 number = 0;
    if (!colon || colon == text ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT32_MAX, &number, NULL))
        return 0;
    *colon = '\0';
    return number;
}

static bool parse_place(const char *text, SourcePlace *place)
{
    g_autofree char *name = g_strdup(text);
    uint32_t last = cut_number(name);
    uint32_t before = last && access(name, F_OK) != 0 ? cut_number(name) : 0;
    g_autofree char *real = realpath(name, NULL);
    /* A name that ends its real path stays as it is, to match also where the tree was moved. */
    *place = (SourcePlace){g_intern_string(real && !path_ends_with(real, name) ? real : name),
                           before ?: last, before ? last : 0};
    return last > 0;
}

GArray *parse_loop_options(char **texts, GError **error)
{
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(SourcePlace));
    for (; texts && *texts; texts++) {
        SourcePlace place;
        if (!parse_place(*texts, &place)) {
            fail_usage(error, "--loop takes FILE:LINE, such as solver.c:120, not '%s'", *texts);
            return NULL;
        }
        g_array_append_val(places, place);
    }
    return g_steal_pointer(&places);
}

bool check_exact_option(const char *path, GError **error)
{
    return path || fail_usage(error, "--exact must name a database made by " HOW_TO_RECORD_EXACTLY);
}

bool check_output_option(const char *path, GError **error)
{
    return !output_is_precious(path) ||
           fail_usage(error, "-o names a program, a debug file or a database, which would be lost");
}

bool option_source(const char *name, const SourceType **source, const char **event, GError **error)
{
    *source = NULL;
    if (*event && g_ascii_strcasecmp(*event, "auto") == 0)
        *event = NULL;
    g_autoptr(GString) known = g_string_new("auto");
    for (const SourceType *const *type = recorder_sources; name && *type; type++) {
        if (g_ascii_strcasecmp(name, (*type)->name) == 0)
            *source = *type;
        g_string_append_printf(known, ", %s", (*type)->name);
    }
    if (name && !*source && g_ascii_strcasecmp(name, "auto") != 0)
        return fail_usage(error, "there is no source '%s'; the choices are %s", name, known->str);
    return !*event || (*source && (*source)->takes_event) ||
           fail_usage(error, "--event goes with --source lbr or --source lookahead");
}

bool option_tolerance(const char *text, double *tolerance, GError **error)
{
    if (!text)
        return true;
    char *end = NULL;
    *tolerance = g_ascii_strtod(text, &end);
    return (end != text && !*end && *tolerance >= 0 && *tolerance < 1) ||
           fail_usage(error, "--tolerance takes a relative error below 1, such as 1e-9");
}
