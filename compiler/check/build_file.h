/* What `pathprof check` needs of a program or library. The ELF file is parsed in a worker. */
#pragma once

#include "base/worker/worker.h"
#include "compiler/profile/rust_crates.h"

#define BUILD_READER_ROLE "build reader"

typedef struct {
    const char *path;
    GStrv texts;           /* that hold receipts */
    GHashTable *functions; /* the set of those that it has symbols for, without clones' suffixes */
    bool is_stripped;      /* so those are only what it exports */
    GHashTable *checksums; /* from a name to a GArray of those that its pseudo-probes have */
    RustCrates *crates;    /* that its functions mention */
} BuildFile;

/* The path must outlive it. */
BuildFile *build_file_read(const char *path, GError **error);
void build_file_free(BuildFile *build);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BuildFile, build_file_free)

/* The worker's side, and its reply about one file. */
void build_file_serve(Channel *channel);
GVariant *build_file_describe(int fd);
