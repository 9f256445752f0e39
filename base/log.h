/* Messages and progress on standard error. Safe from any thread, and for any text. */
#pragma once

#include <glib.h>

/* Before any thread starts. It is "pathprof" until then. */
void log_set_program(const char *name);

/* Prints the program's name and one line. */
void log_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says that memory has run out, and ends the program with status 1. */
G_GNUC_NORETURN void exit_out_of_memory(void);
/* Makes GLib's failures to allocate end in the same way, and not in a trap. */
void log_catch_out_of_memory(void);

/* Redraws the one progress line. Does nothing unless we are the foreground job of a terminal. */
void log_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The same in the window's title, for when another program is writing to the screen. */
void log_progress_in_title(const char *text);
void log_progress_clear(void);
