/* Lines of text in aligned columns. Whatever they hold, they reach the terminal as plain text. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* A stream of text for people, and what it can show. */
typedef struct {
    FILE *stream;
    bool unicode;
    bool emphasis;  /* bold and faint text */
    unsigned width; /* in columns; 0 for no limit */
} Console;

Console console_for_stream(FILE *stream);

/* The first if the console can show it, else the second. */
static inline const char *console_pick(const Console *console, const char *unicode,
                                       const char *ascii)
{
    return console->unicode ? unicode : ascii;
}

/* Prints one line. */
void console_line(const Console *console, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints an empty line. */
void console_blank(const Console *console);

/* Below a list that --top has cut short, says how to see the rest. */
void console_top_hint(const Console *console, unsigned shown, unsigned all);

typedef enum {
    EMPHASIS_NONE,
    EMPHASIS_BOLD,
    EMPHASIS_FAINT,
} Emphasis;

typedef struct Table Table;

/*
 * `layout` has a letter for each column: l or r for its alignment, or t for trailing text, which
 * is cut to the width of the console. A column that is empty throughout takes no room.
 */
Table *table_new(const Console *console, const char *layout);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Begins a row. */
void table_row(Table *table, const char *margin);
/* Begins a row of faint column titles, which end with NULL. */
void table_titles(Table *table, const char *margin, ...) G_GNUC_NULL_TERMINATED;
/* Begins a row with its first cell. Its cells follow each other, whatever the columns. */
void table_note(Table *table, const char *margin, Emphasis emphasis, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* Begins a row with two cells: a label, which has the emphasis, and a value. */
void table_fact(Table *table, const char *margin, Emphasis emphasis, const char *label,
                const char *format, ...) G_GNUC_PRINTF(5, 6);

/* These add to the last row: one formatted cell, or a cell for each text up to NULL. */
void table_cell(Table *table, Emphasis emphasis, const char *format, ...) G_GNUC_PRINTF(3, 4);
void table_texts(Table *table, Emphasis emphasis, ...) G_GNUC_NULL_TERMINATED;

void table_print(const Table *table);
/* Prints an empty line and a bold title above it. */
void table_print_section(const Table *table, const char *title);
