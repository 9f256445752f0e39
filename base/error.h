/*
 * Errors travel as GError. A message names the cause and, where there is one, the remedy. It is for
 * people only: code that must tell errors apart looks at their codes.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define PATHPROF_ERROR (pathprof_error_quark())
GQuark pathprof_error_quark(void);

/* A code is one of these, or an errno. */
enum {
    ERROR_OTHER = 0,
    ERROR_USAGE = -1,        /* the command line is wrong, so the exit status is 2 */
    ERROR_NOT_SAMPLED = -20, /* the database is sound, but holds no samples of what was asked for */
};

/* Each of these sets *error and returns false. The code of the first is ERROR_OTHER. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_code(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Appends ": " and the text of `number`, which is the code. */
bool fail_errno(GError **error, int number, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Ends the message of one of our errors with "; " and a remedy that a caller may leave out. */
bool error_add_remedy(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The message without what error_add_remedy() added. The caller frees it. */
char *error_cause(const GError *error);
