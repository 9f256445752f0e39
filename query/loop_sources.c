#include "query/loop_sources.h"

#include <string.h>

#include "base/path.h"
#include "base/source_file.h"
#include "report/symbols/symbolized.h"

typedef struct {
    const char *here;
    GHashTable *hashes;       /* of the files that were read, by path; "" for the unreadable */
    GHashTable *by_base_name; /* the program's files, in arrays by base name */
} Search;

static const char *hash_on_disk(Search *search, const char *path)
{
    const char *hash = g_hash_table_lookup(search->hashes, path);
    if (!hash) {
        g_autoptr(SourceFile) file = *path == '/' ? source_file_load(path, MAX_SOURCE_BYTES) : NULL;
        hash = file ? file->hash : "";
        g_hash_table_insert(search->hashes, (void *)path, (void *)hash);
    }
    return hash;
}

static bool holds(Search *search, const char *path, const SourceVersion *version)
{
    return strcmp(hash_on_disk(search, path), version->hash) == 0;
}

/* If no file can be read: whether `path` ends in the last folder and the base name of `name`. */
static bool may_be_same_file(const char *name, const char *path)
{
    const char *ending = basename(name);
    for (ending -= ending > name; ending > name && ending[-1] != '/';)
        ending--;
    return path_ends_with(path, g_str_has_prefix(ending, "./") ? ending + 2 : ending);
}

/* The program's own name for the file, which differs if that was built in another folder. */
static const char *find_in_program(Search *search, const SourceVersion *version)
{
    const GPtrArray *names = g_hash_table_lookup(search->by_base_name, basename(version->path));
    const char *found = NULL;
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        bool fits = *hash_on_disk(search, name) ? holds(search, name, version)
                                                : may_be_same_file(name, version->path) &&
                                                      (!*hash_on_disk(search, version->path) ||
                                                       holds(search, version->path, version));
        if (fits && (!found || name == version->path))
            found = name;
    }
    return found;
}

/* The tree may have been moved, or checked out elsewhere. */
static const char *find_below_here(Search *search, const SourceVersion *version)
{
    if (path_below(version->path, search->here))
        return NULL;
    for (const char *ending = version->path; ending; ending = strchr(ending + 1, '/')) {
        g_autofree char *path = g_build_filename(search->here, ending, NULL);
        g_autofree char *real = realpath(path, NULL);
        if (real && holds(search, g_intern_string(real), version))
            return g_intern_string(real);
    }
    return NULL;
}

/* Where that version is now, or NULL if the file has changed. */
static const char *find(Search *search, const SourceVersion *version)
{
    const char *found = find_in_program(search, version) ?: find_below_here(search, version);
    if (found)
        return found;
    return !*hash_on_disk(search, version->path) || holds(search, version->path, version)
               ? version->path
               : NULL;
}

void loop_sources_locate(Findings *findings, const GArray *versions, const GPtrArray *files)
{
    g_autoptr(GHashTable) hashes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_base_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; files && i < files->len; i++) {
        const char *name = basename(files->pdata[i]);
        if (!g_hash_table_contains(by_base_name, name))
            g_hash_table_insert(by_base_name, (void *)name, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_base_name, name), files->pdata[i]);
    }
    Search search = {path_here(), hashes, by_base_name};
    /* The newest comes first, and the first version that is found at a path keeps it. */
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    for (guint i = versions->len; i-- > 0;) {
        const SourceVersion *version = &g_array_index(versions, SourceVersion, i);
        const char *path = find(&search, version);
        const char *hash = path ? g_hash_table_lookup(latest, path) ?: version->hash : NULL;
        if (hash != version->hash)
            continue;
        g_hash_table_insert(latest, (void *)path, (void *)hash);
        findings_place(findings, version, path);
    }
}
