/* The numbers in a line of a program's output, and the words by which people mark timings. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *start, *end;
} Span;

bool span_equal(Span a, Span b);

typedef struct {
    Span label; /* the text since the number before, without the spaces around it */
    Span digits;
    Span unit;    /* of time, or empty */
    double value; /* in seconds if it has a unit */
    bool is_real; /* it has a point or an exponent */
} Number;

/* Its Number, and a last one that is only a label. The line holds no NUL. */
GArray *numbers_in(Span line);

/* Whether the labels are the same, and so the numbers correspond. */
bool numbers_align(const GArray *a, const GArray *b);

/* What the lines above say of the next. Begin with all zero. */
typedef struct {
    Span titles;      /* the last line without a digit */
    Span headings[8]; /* those indented less than the present line, the outermost first */
    unsigned depth;
} LineContext;

void line_context_add(LineContext *context, Span line);

/* Whether a number of the line that was added last is named as a time or a speed. */
bool number_is_named_timing(const GArray *numbers, guint index, const LineContext *context);
