#include "base/log.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_TO_END_OF_LINE "\033[K"
#define SAVE_TITLE "\033[22;2t"
#define RESTORE_TITLE "\033[23;2t"

static GMutex lock;
static bool progress_shown, title_shown;
static const char *program = "pathprof";

void log_set_program(const char *name)
{
    program = name;
}

static char *G_GNUC_PRINTF(1, 0) format_printable(const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    return text_printable(raw);
}

void log_progress_clear(void)
{
    g_mutex_lock(&lock);
    if (progress_shown)
        fputs("\r" ERASE_TO_END_OF_LINE, stderr);
    if (title_shown)
        fputs(RESTORE_TITLE, stderr);
    progress_shown = title_shown = false;
    g_mutex_unlock(&lock);
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = format_printable(format, arguments);
    va_end(arguments);

    log_progress_clear();
    fprintf(stderr, "%s: %s\n", program, line);
}

void exit_out_of_memory(void)
{
    fprintf(stderr,
            "%s: out of memory; free some, or raise the limit of 'ulimit -v' or of the container\n",
            program);
    _exit(EXIT_FAILURE);
}

static void on_fatal_error(const char *domain, GLogLevelFlags level, const char *message,
                           void *context)
{
    if (strstr(message, "failed to allocate"))
        exit_out_of_memory();
    g_log_default_handler(domain, level, message, context);
}

void log_catch_out_of_memory(void)
{
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
                      on_fatal_error, NULL);
}

void log_progress(const char *format, ...)
{
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;

    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = format_printable(format, arguments);
    va_end(arguments);

    g_mutex_lock(&lock);
    fprintf(stderr, "\rpathprof: %s" ERASE_TO_END_OF_LINE "\r", line);
    progress_shown = true;
    g_mutex_unlock(&lock);
}

void log_progress_in_title(const char *text)
{
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return;

    g_autofree char *title = text_printable(text);
    g_mutex_lock(&lock);
    fprintf(stderr, "%s\033]2;pathprof: %s\a", title_shown ? "" : SAVE_TITLE, title);
    title_shown = true;
    g_mutex_unlock(&lock);
}
