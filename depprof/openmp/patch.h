/* Directives put into a source file: as its new text, or as a unified diff. */
#pragma once

#include "base/source_file.h"

typedef struct {
    size_t offset; /* of a site */
    char *comment; /* a line to go above the directive, or NULL */
    char *clauses; /* separated by spaces; perhaps none */
} Insertion;

/* `insertions` points at Insertion, in the order of their offsets. */
GString *patch_apply(const SourceFile *file, const GPtrArray *insertions);

/* Appends the file's part of a patch, for `git apply` or `patch -p1`. */
void patch_append(GString *patch, const char *name, const SourceFile *file,
                  const GPtrArray *insertions);
