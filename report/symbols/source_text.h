/*
 * Quotes lines of source files. Their names come from other people's debug information, so a file
 * is quoted only if it is unchanged and the program's owner could have read it.
 */
#pragma once

#include "report/symbols/source_guard.h"

/* A file, and the grounds on which it may be quoted. One that everyone can read needs none. */
typedef struct {
    const char *path;
    SourceGuard *guard; /* for sampled code, and else NULL */
    CodeAddress address;
    const char *hash; /* for a loop: finding_source_hash() */
} Citation;

static inline Citation cite_frame(SourceGuard *guard, CodeAddress address, const Frame *frame)
{
    return (Citation){frame->file, guard, address, NULL};
}

/* A file that has changed since then is not quoted. Findings hold no such file. */
int64_t citation_recorded_ns(Citation citation);

typedef struct SourceText SourceText;

SourceText *source_text_new(void);
void source_text_free(SourceText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceText, source_text_free)

/*
 * The line with its blanks squeezed, which the caller frees. NULL unless the path is the absolute
 * name of a readable regular file that is unchanged, and is not withheld.
 */
char *source_text_line(SourceText *text, Citation citation, uint32_t line);

/* The same, with its blanks kept and its tabs expanded. */
char *source_text_indented(SourceText *text, Citation citation, uint32_t line);

/* Why the file is withheld; NULL if it is not, or cannot be read anyway. */
const char *source_text_refusal(SourceText *text, Citation citation);

/* Tells the user of the files that were withheld. */
void source_text_log_withheld(const SourceText *text);

/* Appends the path of each file that a line was taken from. The paths stay the SourceText's. */
void source_text_list_quoted(const SourceText *text, GPtrArray *paths);

/* The first file that was refused for having changed, or NULL. */
const char *source_text_changed_file(const SourceText *text);
