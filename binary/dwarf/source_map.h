/* Where every byte of some functions came from, in the terms that compilers use. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define NO_SCOPE UINT32_MAX

enum {
    MAX_INLINE_DEPTH = 1024,
};

/* The code of one function, or of one inlined call. */
typedef struct {
    uint64_t entry;
    uint32_t caller;           /* an earlier scope, or NO_SCOPE for a function */
    uint32_t name, file, unit; /* indices into the names; `name` has no suffix of a clone */
    uint32_t decl_line;
    uint32_t call_line, call_discriminator;
    uint32_t is_part;     /* it was split from the function, so entering it is no call of that */
    uint32_t gcc_version; /* the major version of the GCC that compiled it, or 0 */
    uint32_t is_folded;   /* a linker gave it the code of the function before it */
} SourceScope;

typedef struct {
    uint64_t start, end;
    uint32_t scope; /* the innermost */
    uint32_t line, discriminator;
    uint32_t unused;
} SourceSpan;

/* Where GCC says that a copy of a statement begins. Those at one address are in order. */
typedef struct {
    uint64_t address;
    uint32_t scope, line, column;
    uint32_t is_entry; /* it is where an inlined call begins */
} SourceStatement;

/* A function's scopes are adjacent, as are its spans and statements. One without DWARF has no span.
 */
typedef struct {
    GPtrArray *names;   /* interned; the first is "" */
    GArray *scopes;     /* SourceScope */
    GArray *spans;      /* SourceSpan */
    GArray *statements; /* SourceStatement */
    GHashTable *name_indices;
} SourceMap;

SourceMap *source_map_new(void);
void source_map_free(SourceMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceMap, source_map_free)

/* The index of a name, which is made printable and added if it is new. */
uint32_t source_map_name(SourceMap *map, const char *name);
