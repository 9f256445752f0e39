/*
 * Since the profiled build, the tree may have moved, and files may have been edited or renamed. A
 * source with the very path of a profiled file, or unit, is that unit. Otherwise there are two
 * kinds of candidate:
 *
 * - A unit of the same base name, unless the source is evidently another file. It is if the unit
 *   can still be found nearby and fits the profile much better. It also is if none of the unit's
 *   neighbours came along, and either the unit is still in this project or all that the two share
 *   is `main`.
 * - A unit of another name, if the source defines more than half of its sampled functions, and the
 *   unit is either gone or has the same text.
 *
 * The best candidate is one of the same name, then that whose path ends most like the source's, and
 * then that with the most functions in common. A wrong guess gives wrong counts, and so costs only
 * speed. With marks, the checksums catch it too.
 */
#include "compiler/cc/source_match.h"

#include <string.h>

#include "base/compare.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"

enum {
    MAX_CANDIDATES = 16, /* each may take reading a file */
};

/* How many names two paths share, counted from their ends. */
static unsigned shared_ending(const char *a, const char *b)
{
    g_auto(GStrv) left = g_strsplit(a, "/", -1);
    g_auto(GStrv) right = g_strsplit(b, "/", -1);
    guint i = g_strv_length(left), j = g_strv_length(right), shared = 0;
    while (i > 0 && j > 0 && strcmp(left[--i], right[--j]) == 0)
        shared++;
    return shared;
}

static char *find_above(const char *ending, const char *below, const char *top)
{
    g_autofree char *folder = g_path_get_dirname(below);
    if (strcmp(folder, below) == 0 || !path_below(below, top))
        return NULL;
    g_autofree char *path = g_build_filename(folder, ending, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&path)
                                                     : find_above(ending, folder, top);
}

char *source_find_near(const char *unit, const char *source, const char *top)
{
    char *path = NULL;
    for (const char *ending = unit; !path && ending && *ending; ending = strchr(ending + 1, '/'))
        path = find_above(ending, source, top);
    return path;
}

char *source_project_of(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    char *outer = strcmp(folder, path) == 0 ? NULL : source_project_of(folder);
    for (const char *const *name =
             WORDS(".git", "CMakeLists.txt", "Makefile", "configure", "meson.build");
         *name && !outer; name++) {
        g_autofree char *sign = g_build_filename(folder, *name, NULL);
        outer = g_file_test(sign, G_FILE_TEST_EXISTS) ? g_strdup(folder) : NULL;
    }
    return outer;
}

/* Of the identifiers that the profile has from a file: how many, and how many a text defines. */
typedef struct {
    unsigned all, defined;
    bool defines_more_than_main;
} Overlap;

static Overlap overlap_with(const ProfileIndex *index, const char *unit,
                            const Definitions *definitions)
{
    Overlap overlap = {0};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const GPtrArray *entries = profile_index_of_source(index, unit);
    for (guint i = 0; i < entries->len; i++) {
        const IndexEntry *entry = entries->pdata[i];
        if (strcmp(entry->file, unit) != 0 || !*entry->identifier ||
            !g_hash_table_add(seen, (void *)entry->identifier))
            continue;
        bool is_defined = definitions_have(definitions, entry->identifier);
        overlap.all++;
        overlap.defined += is_defined;
        overlap.defines_more_than_main |= is_defined && strcmp(entry->identifier, "main") != 0;
    }
    return overlap;
}

/* A preprocessed file or a precompiled module stands for the source of the same stem. */
static bool has_name_of(const char *path, const char *unit)
{
    const char *slash = strrchr(unit, '/');
    if (strcmp(strrchr(path, '/') + 1, slash ? slash + 1 : unit) == 0)
        return true;
    if (!g_str_has_suffix(path, ".i") && !g_str_has_suffix(path, ".ii") &&
        !g_str_has_suffix(path, ".pcm"))
        return false;
    g_autofree char *own = stem_of(path), *other = stem_of(unit);
    return strcmp(own, other) == 0;
}

/* If `unit` has moved to `source`, what of the profile's other files that would have come along? */
typedef enum {
    NEIGHBOURS_NONE,
    NEIGHBOURS_MISSING,
    NEIGHBOURS_FOUND,
} Neighbours;

static char *without_ending(const char *path, unsigned names)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return names > 1 ? without_ending(folder, names - 1) : g_steal_pointer(&folder);
}

static Neighbours find_neighbours(const ProfileIndex *index, const char *unit, const char *source)
{
    unsigned shared = shared_ending(unit, source);
    g_autofree char *old = without_ending(unit, shared), *new = without_ending(source, shared);
    Neighbours neighbours = NEIGHBOURS_NONE;
    g_autoptr(GPtrArray) others = profile_index_sources_below(index, old);
    for (guint i = 0; i < others->len; i++) {
        if (g_strcmp0(path_below(unit, old), others->pdata[i]) == 0)
            continue;
        g_autofree char *path = g_build_filename(new, others->pdata[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return NEIGHBOURS_FOUND;
        neighbours = NEIGHBOURS_MISSING;
    }
    return neighbours;
}

/* Whether the source, though it has the unit's name, is another file. */
static bool is_other_file(const ProfileIndex *index, const char *unit, const char *source,
                          const Definitions *definitions)
{
    if (!definitions)
        return false;
    g_autofree char *path = source_find_near(unit, source, "/");
    bool has_rival = path && !path_is_same_file(path, source);
    g_autoptr(Definitions) rival = has_rival ? definitions_read(path) : NULL;
    if (definitions_have_same_text(rival, definitions))
        return false;
    Overlap own = overlap_with(index, unit, definitions);
    unsigned theirs = overlap_with(index, unit, rival).defined;
    if (theirs > 0 && theirs >= 2 * own.defined)
        return true;
    Neighbours neighbours = find_neighbours(index, unit, source);
    g_autofree char *project = has_rival ? source_project_of(source) : NULL;
    if (project && path_below(path, project))
        return neighbours != NEIGHBOURS_FOUND;
    return neighbours == NEIGHBOURS_MISSING && !own.defines_more_than_main &&
           definitions_have(definitions, "main");
}

static bool is_beside(const char *source, const char *unit)
{
    g_autofree char *own = g_path_get_dirname(source), *other = g_path_get_dirname(unit);
    return strcmp(own, other) == 0;
}

/* Every program has a `main`, so that alone shows a new name only within one folder. */
static bool was_renamed(const ProfileIndex *index, const char *unit, const char *source,
                        const Definitions *definitions)
{
    g_autofree char *path = source_find_near(unit, source, "/");
    if (!path)
        return overlap_with(index, unit, definitions).defines_more_than_main ||
               is_beside(source, unit);
    g_autoptr(Definitions) original = definitions_read(path);
    return definitions_have_same_text(original, definitions);
}

typedef struct {
    const char *unit;
    uint64_t rank;
} Candidate;

static int best_first(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    return COMPARE(b->rank, a->rank) ?: strcmp(a->unit, b->unit);
}

/* The set of the units that have the source's stem, or a function that it defines. */
static GHashTable *list_similar(const ProfileIndex *index, const char *path,
                                const GPtrArray *identifiers)
{
    GHashTable *units = g_hash_table_new(NULL, NULL);
    g_autofree char *stem = stem_of(path);
    g_autoptr(GPtrArray) named = profile_index_sources_of_stem(index, stem);
    for (guint i = 0; i < named->len; i++)
        g_hash_table_add(units, (void *)g_intern_string(named->pdata[i]));
    for (guint i = 0; i < identifiers->len; i++) {
        const GPtrArray *entries = profile_index_of_identifier(index, identifiers->pdata[i]);
        for (guint j = 0; j < entries->len; j++)
            g_hash_table_add(units, (void *)((const IndexEntry *)entries->pdata[j])->file);
    }
    return units;
}

static const char *find_unit(const ProfileIndex *index, const SourceMatch *source,
                             const GPtrArray *identifiers)
{
    g_autofree char *path = text_printable(source->path); /* as the profile has its paths */
    if (profile_index_of_source(index, path)->len > 0)
        return g_intern_string(path);

    g_autoptr(GHashTable) similar = list_similar(index, path, identifiers);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    GHashTableIter each;
    g_hash_table_iter_init(&each, similar);
    for (const char *unit; g_hash_table_iter_next(&each, (void **)&unit, NULL);) {
        Overlap overlap = overlap_with(index, unit, source->definitions);
        bool is_named = has_name_of(path, unit) && profile_index_of_source(index, unit)->len > 0;
        if (!is_named && 2 * overlap.defined <= overlap.all)
            continue;
        uint64_t rank = (uint64_t)(is_named + shared_ending(unit, path)) << 32 | overlap.defined;
        g_array_append_vals(candidates, &(Candidate){unit, rank}, 1);
    }
    g_array_sort(candidates, best_first);
    for (guint i = 0; i < MIN(candidates->len, MAX_CANDIDATES); i++) {
        const char *unit = g_array_index(candidates, Candidate, i).unit;
        if (has_name_of(path, unit) ? !is_other_file(index, unit, source->path, source->definitions)
                                    : was_renamed(index, unit, source->path, source->definitions))
            return unit;
    }
    return NULL;
}

SourceMatch source_match(const ProfileIndex *index, const char *source)
{
    SourceMatch match = {source, g_canonicalize_filename(source, NULL), definitions_read(source),
                         .entries = g_ptr_array_new()};
    g_autoptr(GPtrArray) identifiers = definitions_list(match.definitions);
    match.unit = find_unit(index, &match, identifiers);
    if (match.unit)
        g_ptr_array_extend(match.entries, (GPtrArray *)profile_index_of_source(index, match.unit),
                           NULL, NULL);
    for (guint i = 0; i < identifiers->len; i++) {
        const GPtrArray *entries = profile_index_of_identifier(index, identifiers->pdata[i]);
        for (guint j = 0; j < entries->len; j++) {
            IndexEntry *entry = entries->pdata[j];
            if (entry->file != match.unit && entry->unit != match.unit)
                g_ptr_array_add(match.entries, entry);
        }
    }
    return match;
}

void source_match_clear(SourceMatch *match)
{
    g_free(match->path);
    definitions_free(match->definitions);
    g_clear_pointer(&match->entries, g_ptr_array_unref);
}
