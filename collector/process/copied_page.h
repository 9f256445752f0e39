/* When a page of memory counts as a copy of a file's. The Valgrind tool uses it, without libc. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t first, end;
} PageSpan;

/* A copy of only the segment leaves zeros where the file has other sections, so those are cut. */
static inline PageSpan copied_span(const uint8_t *page, size_t size)
{
    PageSpan span = {0, size};
    while (span.end > 0 && !page[span.end - 1])
        span.end--;
    while (span.first < span.end && !page[span.first])
        span.first++;
    return span;
}
