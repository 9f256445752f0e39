#include "compiler/profile/rust_crates.h"

#include <stdlib.h>
#include <string.h>

#include "base/spawn.h"

enum {
    HASH_LETTERS = 7, /* of 10 or 11 */
};

struct RustCrates {
    GHashTable *names, *hashed; /* sets; the second has each name behind its hash */
};

RustCrates *rust_crates_new(void)
{
    RustCrates *crates = g_new(RustCrates, 1);
    *crates = (RustCrates){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return crates;
}

void rust_crates_free(RustCrates *crates)
{
    if (!crates)
        return;
    g_hash_table_unref(crates->names);
    g_hash_table_unref(crates->hashed);
    g_free(crates);
}

/*
 * A crate is spelled "Cs", the hash, "_", the name's length, perhaps "_", and the name. Only the
 * end of the hash is kept, because a word such as Csv may stand before it and seem to be its start.
 */
static bool next_crate(const char **at, char **name, char **hashed)
{
    for (const char *start; (start = strstr(*at, "Cs"));) {
        for (*at = start + strlen("Cs"); g_ascii_isalnum(**at);)
            ++*at;
        if (**at != '_' || !g_ascii_isdigit((*at)[1]))
            continue;
        start = *at - MIN(*at - start, HASH_LETTERS);
        char *text = NULL;
        size_t length = strtoul(*at + 1, &text, 10);
        text += *text == '_';
        length = strnlen(text, length);
        g_autofree char *found = g_strndup(text, length);
        *at = text + length;
        if (!g_strv_contains(WORDS("__rustc", "alloc", "core", "hashbrown", "std"), found)) {
            *name = g_steal_pointer(&found);
            *hashed = g_strndup(start, *at - start);
            return true;
        }
    }
    return false;
}

static const char *if_rust(const char *name)
{
    return g_str_has_prefix(name, "_R") ? name : "";
}

void rust_crates_add(RustCrates *crates, const char *name)
{
    char *crate = NULL, *hashed = NULL;
    for (const char *at = if_rust(name); next_crate(&at, &crate, &hashed);) {
        g_hash_table_add(crates->names, crate);
        g_hash_table_add(crates->hashed, hashed);
    }
}

CrateMatch rust_crates_match(const RustCrates *crates, const char *name)
{
    CrateMatch match = CRATES_NONE;
    for (const char *at = if_rust(name);;) {
        g_autofree char *crate = NULL, *hashed = NULL;
        if (!next_crate(&at, &crate, &hashed))
            return match;
        CrateMatch own = g_hash_table_contains(crates->hashed, hashed) ? CRATES_SAME
                         : g_hash_table_contains(crates->names, crate) ? CRATES_CHANGED
                                                                       : CRATES_UNKNOWN;
        match = MAX(match, own);
    }
}
