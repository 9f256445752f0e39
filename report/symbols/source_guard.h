/*
 * Whether a file that a module's debug information names may be quoted. Whoever owns a module can
 * make it name any file, so the file must be one that they could read themselves.
 */
#pragma once

#include <sys/stat.h>

#include "report/symbols/symbolized.h"

/* What a database knows of where a module's source positions came from. */
typedef struct {
    int64_t recorded_ns;    /* when it was first recorded */
    GArray *owners;         /* uid_t: the users of this machine who could have chosen the names */
    bool has_unknown_owner; /* some came from elsewhere, or from an owner who was not stored */
    const char *copy;       /* a file of this build that the user named, or NULL */
} ModuleOrigin;

typedef struct SourceGuard SourceGuard;

/* `symbols` must outlive it. */
SourceGuard *source_guard_new(const SymbolizedProfile *symbols);
void source_guard_free(SourceGuard *guard);

/* For each of the profile's modules in turn. It takes the owners. */
void source_guard_add(SourceGuard *guard, ModuleOrigin origin);

int64_t source_guard_recorded_ns(const SourceGuard *guard, CodeAddress address);

/*
 * Why `path`, which a frame of `address` names and which we have opened, is withheld; or NULL. The
 * text stays the guard's.
 */
const char *source_guard_refusal(SourceGuard *guard, CodeAddress address, const char *path,
                                 const struct stat *opened);
