/* With its checks, GLib's macro would pass NULL to the functions below. */
#define G_DISABLE_CHECKS
#include "base/error.h"

typedef struct {
    size_t remedy_length;
} PathprofErrorPrivate;

static void pathprof_error_private_init(PathprofErrorPrivate *details)
{
    details->remedy_length = 0;
}

static void pathprof_error_private_copy(const PathprofErrorPrivate *from, PathprofErrorPrivate *to)
{
    *to = *from;
}

#define pathprof_error_private_clear pathprof_error_private_init
G_DEFINE_EXTENDED_ERROR(PathprofError, pathprof_error)

#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = g_strdup_vprintf(format, arguments);                                     \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

bool fail(GError **error, const char *format, ...)
{
    g_autofree char *message = FORMAT_ARGUMENTS(format);
    return fail_code(error, ERROR_OTHER, "%s", message);
}

bool fail_code(GError **error, int code, const char *format, ...)
{
    g_autofree char *message = FORMAT_ARGUMENTS(format);
    g_set_error_literal(error, PATHPROF_ERROR, code, message);
    return false;
}

bool fail_errno(GError **error, int number, const char *format, ...)
{
    g_autofree char *context = FORMAT_ARGUMENTS(format);
    return fail_code(error, number, "%s: %s", context, g_strerror(number));
}

/* NULL for an error of GLib's own. */
static PathprofErrorPrivate *details_of(const GError *error)
{
    return error->domain == PATHPROF_ERROR ? pathprof_error_get_private(error) : NULL;
}

bool error_add_remedy(GError **error, const char *format, ...)
{
    if (!error)
        return false;
    g_autofree char *remedy = FORMAT_ARGUMENTS(format), *cause = (*error)->message;
    (*error)->message = g_strconcat(cause, "; ", remedy, NULL);
    PathprofErrorPrivate *details = details_of(*error);
    if (details)
        details->remedy_length += strlen("; ") + strlen(remedy);
    return false;
}

char *error_cause(const GError *error)
{
    const PathprofErrorPrivate *details = details_of(error);
    return g_strndup(error->message,
                     strlen(error->message) - (details ? details->remedy_length : 0));
}
