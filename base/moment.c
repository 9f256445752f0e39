#include "base/moment.h"

#include <glib.h>

#include "base/clock.h"
#include "base/quantity.h"

static bool parse_ago(const char *text, int64_t now_ns, int64_t *ns)
{
    g_autofree char *length = g_strdup(text + (text[0] == '-'));
    if (g_str_has_suffix(length, " ago"))
        length[strlen(length) - strlen(" ago")] = '\0';
    int64_t ago = 0;
    /* A bare 0 could as well mean the epoch. */
    if (strspn(length, "0.") == strlen(length) ||
        !quantity_parse_duration(g_strchomp(length), &ago))
        return false;
    *ns = now_ns - ago;
    return true;
}

static int64_t from_seconds(int64_t seconds, int64_t fraction_ns)
{
    return seconds >= INT64_MAX / NS_PER_SECOND ? INT64_MAX
                                                : MAX(seconds, -1) * NS_PER_SECOND + fraction_ns;
}

static char *date_of(int64_t now_ns, int days_later)
{
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_local(now_ns / NS_PER_SECOND);
    g_autoptr(GDateTime) then = g_date_time_add_days(now, days_later);
    return g_date_time_format(then, "%F");
}

/* GLib wants a date, hours, minutes and seconds, so this fills in what was left out. */
static char *complete(const char *text, int64_t now_ns)
{
    g_autoptr(GRegex) form =
        g_regex_new("^(\\d{4}-\\d\\d-\\d\\d|TODAY|YESTERDAY)?"
                    "(?:(?:^|T| +)(\\d?\\d):(\\d\\d)(:\\d\\d(?:[.,]\\d{1,9})?)?)?"
                    " *(Z|UTC|(?<=:\\d\\d|\\d\\d\\d| )[+-]\\d\\d(?::?\\d\\d)?)?$",
                    G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, text, 0, &match))
        return NULL;
    g_autofree char *date = g_match_info_fetch(match, 1) ?: g_strdup("");
    g_autofree char *hour = g_match_info_fetch(match, 2) ?: g_strdup("");
    g_autofree char *minute = g_match_info_fetch(match, 3) ?: g_strdup("");
    g_autofree char *second = g_match_info_fetch(match, 4) ?: g_strdup("");
    g_autofree char *zone = g_match_info_fetch(match, 5) ?: g_strdup("");
    bool has_date = g_ascii_isdigit(date[0]);
    /* Which day is today depends on the zone. */
    if (!has_date && (*zone || (!*date && !*hour)))
        return NULL;
    g_autofree char *day = has_date ? g_strdup(date) : date_of(now_ns, date[0] == 'Y' ? -1 : 0);
    return g_strdup_printf("%sT%02d:%s%s%s", day, atoi(hour), *minute ? minute : "00",
                           *second ? second : ":00", zone[0] == 'U' ? "Z" : zone);
}

static bool parse_absolute(const char *text, int64_t now_ns, int64_t *ns)
{
    gint64 seconds = 0;
    if (text[0] == '@' && g_ascii_string_to_signed(text + 1, 10, 0, INT64_MAX, &seconds, NULL)) {
        *ns = from_seconds(seconds, 0);
        return true;
    }
    g_autofree char *iso = complete(text, now_ns);
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) moment = iso ? g_date_time_new_from_iso8601(iso, local) : NULL;
    if (moment)
        *ns = from_seconds(g_date_time_to_unix(moment),
                           g_date_time_get_microsecond(moment) * NS_PER_US);
    return moment != NULL;
}

bool moment_parse(const char *text, int64_t now_ns, int64_t *ns)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text)), *upper = g_ascii_strup(trimmed, -1);
    int64_t moment = now_ns;
    if (strcmp(upper, "NOW") != 0 && !parse_ago(trimmed, now_ns, &moment) &&
        !parse_absolute(upper, now_ns, &moment))
        return false;
    *ns = MAX(moment, 1);
    return true;
}

char *moment_text(int64_t ns)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_local(ns / NS_PER_SECOND);
    return g_date_time_format(moment, "%F %T");
}
