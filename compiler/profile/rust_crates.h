/*
 * The crates that Rust's mangled names mention. Each has a hash, of the version of rustc and of its
 * metadata, and a function's counts are found only while all of its hashes stay the same.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The standard crates are never among them, because every program has those. */
typedef struct RustCrates RustCrates;

RustCrates *rust_crates_new(void);
void rust_crates_free(RustCrates *crates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RustCrates, rust_crates_free)

/* The name may be of any language. */
void rust_crates_add(RustCrates *crates, const char *name);

typedef enum {
    CRATES_NONE,    /* the name mentions none */
    CRATES_UNKNOWN, /* the set has none of them, by any hash */
    CRATES_SAME,
    CRATES_CHANGED, /* the set has one of them only with another hash */
} CrateMatch;

CrateMatch rust_crates_match(const RustCrates *crates, const char *name);
