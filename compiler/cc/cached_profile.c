/*
 * Each conversion is a file whose name is a hash of the profile's contents and of this program. The
 * hash itself is cached under the status of those two files, so only the first run of a build reads
 * either. Of a small profile, most sources share one conversion, and one that needs functions
 * renamed gets its own. Of a large one, each source gets its part, with the summary of the whole.
 */
#include "compiler/cc/cached_profile.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/sorted_lines.h"
#include "compiler/cc/clang_flags.h"
#include "compiler/cc/coin_tosses.h"
#include "compiler/cc/function_store.h"
#include "compiler/formats/afdo.h"
#include "compiler/formats/llvm.h"
#include "compiler/formats/llvm_binary.h"
#include "compiler/formats/plugin_counts.h"
#include "compiler/formats/profile_files.h"
#include "compiler/independent.h"
#include "compiler/lines/discriminators.h"
#include "compiler/sum/profile_sum.h"

#define CACHE_LIMIT_BYTES (256 << 20)
#define OWN_FILE "/proc/self/exe"

enum {
    LEAST_FUNCTIONS_FOR_PARTS = 500,
    /* Making a file lists its folder, and locks it. */
    PART_FOLDERS = 64,
};

struct CachedProfile {
    char **names;
    char *label;
    /* These are made when first needed. */
    GArray *files; /* ProfileFile */
    char *folder;
    uint64_t key;
    GPtrArray *modules; /* aligned; NULL once they are added up */
    ModuleProfile *loaded;
    ProfileIndex *index;
};

CachedProfile *cached_profile_new(char **names)
{
    CachedProfile *profile = g_new0(CachedProfile, 1);
    profile->names = names;
    profile->label = g_strjoinv(" + ", names);
    return profile;
}

static void unload(CachedProfile *profile)
{
    g_clear_pointer(&profile->modules, g_ptr_array_unref);
    g_clear_pointer(&profile->loaded, module_profile_free);
}

void cached_profile_free(CachedProfile *profile)
{
    if (!profile)
        return;
    unload(profile);
    g_free(profile->label);
    g_clear_pointer(&profile->files, g_array_unref);
    g_free(profile->folder);
    profile_index_free(profile->index);
    g_free(profile);
}

const char *cached_profile_path(const CachedProfile *profile)
{
    return profile->label;
}

static const ProfileFile *file_at(const CachedProfile *profile, guint index)
{
    return &g_array_index(profile->files, ProfileFile, index);
}

static void hash_weight(const ProfileFile *file, uint64_t *hash)
{
    *hash = XXH3_64bits_withSeed(&file->weight, sizeof file->weight, *hash);
}

static bool check_profile(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(error, "cannot read the profile %s: %s%s", path, g_strerror(errno),
                    g_path_is_absolute(path)
                        ? ""
                        : "; give an absolute path, because builds change their folder");
    return S_ISREG(status.st_mode) || fail(error, "the profile %s is not a regular file", path);
}

static bool hash_file(const char *path, uint64_t *hash, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (file)
        *hash = XXH3_64bits_withSeed(g_mapped_file_get_contents(file),
                                     g_mapped_file_get_length(file), *hash);
    return file;
}

/* Another pathprof may convert differently, so this program is part of the key. */
static GBytes *hash_contents(void *context, GError **error)
{
    CachedProfile *profile = context;
    profile->key = 0;
    bool is_read = hash_file(OWN_FILE, &profile->key, error);
    for (guint i = 0; is_read && i < profile->files->len; i++) {
        hash_weight(file_at(profile, i), &profile->key);
        is_read = hash_file(file_at(profile, i)->path, &profile->key, error);
    }
    return is_read ? g_bytes_new(&profile->key, sizeof profile->key) : NULL;
}

static char *obtain_file(CachedProfile *profile, uint64_t key, const char *suffix, CacheMaker make,
                         void *context, GError **error)
{
    g_autofree char *name = g_strdup_printf("%016" PRIx64 ".%s", key, suffix);
    return cache_obtain(profile->folder, CACHE_LIMIT_BYTES, name, make, context, error);
}

static bool recall_key(CachedProfile *profile)
{
    uint64_t status = 0;
    if (!cache_hash_status(OWN_FILE, &status))
        return false;
    for (guint i = 0; i < profile->files->len; i++) {
        hash_weight(file_at(profile, i), &status);
        if (!cache_hash_status(file_at(profile, i)->path, &status))
            return false;
    }
    g_autofree char *path = obtain_file(profile, status, "key", hash_contents, profile, NULL);
    g_autofree char *bytes = NULL;
    gsize size = 0;
    if (!path || !g_file_get_contents(path, &bytes, &size, NULL) || size != sizeof profile->key)
        return false;
    memcpy(&profile->key, bytes, size);
    return true;
}

/* The key follows the contents, so that ccache, which sees only the file's name, can rely on it. */
static bool find_key(CachedProfile *profile, GError **error)
{
    if (profile->key)
        return true;
    if (!(profile->files = profile->files ?: profile_files_list(profile->names, error)))
        return false;
    for (guint i = 0; i < profile->files->len; i++)
        if (!check_profile(file_at(profile, i)->path, error))
            return false;
    profile->folder = profile->folder ?: cache_folder("cc");
    if (recall_key(profile))
        return true;
    g_autoptr(GBytes) key = hash_contents(profile, error);
    profile->key = key ? profile->key : 0;
    return key;
}

static char *obtain(CachedProfile *profile, const char *suffix, CacheMaker make, void *context,
                    GError **error)
{
    return find_key(profile, error)
               ? obtain_file(profile, profile->key, suffix, make, context, error)
               : NULL;
}

static bool load_modules(CachedProfile *profile, GError **error)
{
    if (profile->modules)
        return true;
    if (!(profile->modules = profile_files_load(profile->files, error)))
        return false;
    for (guint i = 0; i < profile->modules->len; i++)
        llvm_join_coroutines(profile->modules->pdata[i]);
    profiles_weigh(profile->modules);
    profiles_align(profile->modules);
    return true;
}

static bool load(CachedProfile *profile, GError **error)
{
    if (!profile->loaded && load_modules(profile, error)) {
        profile->loaded = profiles_add(profile->modules);
        g_clear_pointer(&profile->modules, g_ptr_array_unref);
    }
    return profile->loaded;
}

static GBytes *write_index(void *context, GError **error)
{
    CachedProfile *profile = context;
    return load_modules(profile, error) ? profile_index_write(profile->modules) : NULL;
}

const ProfileIndex *cached_profile_index(CachedProfile *profile, GError **error)
{
    g_autofree char *path =
        profile->index ? NULL : obtain(profile, "index", write_index, profile, error);
    GBytes *text = path ? file_map(path, error) : NULL;
    if (text)
        profile->index = profile_index_new(text);
    return profile->index;
}

static GBytes *write_plugin_counts(void *context, GError **error)
{
    CachedProfile *profile = context;
    return load(profile, error) ? plugin_counts_write(profile->loaded) : NULL;
}

char *cached_profile_by_mark(CachedProfile *profile, GError **error)
{
    return obtain(profile, "marks", write_plugin_counts, profile, error);
}

static GBytes *write_hints(void *context, GError **error)
{
    CachedProfile *profile = context;
    return load(profile, error) ? plugin_hints_write(profile->loaded) : NULL;
}

char *cached_profile_hints(CachedProfile *profile, GError **error)
{
    return obtain(profile, "hints", write_hints, profile, error);
}

static GBytes *write_coin_tosses(void *context, GError **error)
{
    CachedProfile *profile = context;
    return load(profile, error) ? coin_tosses_list_units(profile->loaded) : NULL;
}

char *cached_profile_coin_tosses(CachedProfile *profile, GError **error)
{
    return obtain(profile, "tosses", write_coin_tosses, profile, error);
}

static GBytes *write_loops(void *context, GError **error)
{
    CachedProfile *profile = context;
    return load(profile, error) ? independent_list(profile->loaded->loops) : NULL;
}

char *cached_profile_loops(CachedProfile *profile, GError **error)
{
    return obtain(profile, "loops", write_loops, profile, error);
}

char *cached_profile_derive(CachedProfile *profile, const char *suffix, CacheMaker make,
                            GError **error)
{
    return find_key(profile, error) ? obtain(profile, suffix, make, profile->files, error) : NULL;
}

char *cached_profile_note(CachedProfile *profile, const char *suffix, CacheMaker make,
                          void *context)
{
    return obtain(profile, suffix, make, context, NULL);
}

typedef struct {
    CachedProfile *profile;
    Compiler compiler;
    const NameRemap *remap;
    const SourceMatch *source;
} Conversion;

static bool load_for(const Conversion *conversion, GError **error)
{
    return load(conversion->profile, error) &&
           discriminators_fit(conversion->profile->loaded, compiler_producer(conversion->compiler),
                              error);
}

static GBytes *convert(void *context, GError **error)
{
    const Conversion *conversion = context;
    bool is_loaded = load_for(conversion, error);
    g_autoptr(ModuleProfile) loaded = g_steal_pointer(&conversion->profile->loaded);
    if (!is_loaded)
        return NULL;
    name_remap_apply(conversion->remap, loaded);
    if (conversion->compiler.family == COMPILER_CLANG)
        return llvm_write_as(loaded, clang_form(loaded, conversion->compiler, conversion->remap),
                             error);
    return afdo_write(loaded, conversion->compiler.version, error);
}

static char *suffix_for(const char *kind, Compiler compiler)
{
    return g_strdup_printf("%s%s-%u", kind, compiler.family == COMPILER_CLANG ? "clang" : "gcc",
                           compiler.version);
}

char *cached_profile_by_line(CachedProfile *profile, Compiler compiler, const NameRemap *remap,
                             GError **error)
{
    if (!find_key(profile, error))
        return NULL;
    g_autofree char *suffix = suffix_for("", compiler);
    return obtain_file(profile, name_remap_hash(remap, profile->key), suffix, convert,
                       &(Conversion){profile, compiler, .remap = remap}, error);
}

static GBytes *write_store(void *context, GError **error)
{
    const Conversion *conversion = context;
    return load_for(conversion, error)
               ? function_store_write(conversion->profile->loaded,
                                      compiler_producer(conversion->compiler))
               : NULL;
}

static char *obtain_store(const Conversion *conversion, GError **error)
{
    g_autofree char *suffix = suffix_for("functions-", conversion->compiler);
    return obtain(conversion->profile, suffix, write_store, (void *)conversion, error);
}

/* That depends on the whole profile, of which a part tells only whether it has probes. */
static LlvmForm form_of_part(const Conversion *conversion, ProbeCounts *probes)
{
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(ProfiledFunction));
    return clang_form(&(ModuleProfile){.functions = none, .probes = probes}, conversion->compiler,
                      conversion->remap);
}

typedef struct {
    Conversion conversion;
    const char *store, *whole; /* their paths */
} PartConversion;

static GBytes *convert_part(void *context, GError **error)
{
    const PartConversion *request = context;
    const Conversion *conversion = &request->conversion;
    g_autoptr(GBytes) store = file_map(request->store, error);
    g_autoptr(GBytes) whole = store ? file_map(request->whole, error) : NULL;
    if (!whole)
        return NULL;
    g_autoptr(ModuleProfile) part = function_store_read_part(store, conversion->source);
    name_remap_apply(conversion->remap, part);
    bool is_clang = conversion->compiler.family == COMPILER_CLANG;
    g_autoptr(GBytes) own = is_clang
                                ? llvm_write_as(part, form_of_part(conversion, part->probes), error)
                                : afdo_write(part, conversion->compiler.version, error);
    return own ? (is_clang ? llvm_binary_take_summary : afdo_take_summary)(own, whole) : NULL;
}

static bool is_large(const ProfileIndex *index)
{
    return index->functions >= LEAST_FUNCTIONS_FOR_PARTS;
}

char *cached_profile_part_by_line(CachedProfile *profile, Compiler compiler, const NameRemap *remap,
                                  const SourceMatch *source, GError **error)
{
    Conversion conversion = {profile, compiler, remap, source};
    /* LLVM's text has no summary, and nothing is known of a source that cannot be read. */
    if (!is_large(profile->index) || (!source->unit && !remap->is_unprofiled) ||
        (compiler.family == COMPILER_CLANG && form_of_part(&conversion, NULL).is_text))
        return cached_profile_by_line(profile, compiler, remap, error);
    g_autofree char *store = obtain_store(&conversion, error);
    g_autofree char *whole =
        store ? cached_profile_by_line(profile, compiler,
                                       &(NameRemap){.is_by_line = remap->is_by_line}, error)
              : NULL;
    if (!whole)
        return NULL;
    uint64_t key = function_store_hash_part(source, name_remap_hash(remap, profile->key));
    g_autofree char *folder =
        g_strdup_printf("%s-parts/%02u", profile->folder, (unsigned)(key % PART_FOLDERS));
    g_autofree char *suffix = suffix_for("", compiler);
    g_autofree char *name = g_strdup_printf("%016" PRIx64 ".%s", key, suffix);
    return cache_obtain(folder, CACHE_LIMIT_BYTES / PART_FOLDERS, name, convert_part,
                        &(PartConversion){conversion, store, whole}, error);
}

/* Only the index must succeed here. Any other failure shows when the conversion is asked for. */
static GBytes *convert_all(void *context, GError **error)
{
    const Conversion *conversion = context;
    CachedProfile *profile = conversion->profile;
    const ProfileIndex *index = cached_profile_index(profile, error);
    if (!index)
        return NULL;
    if (index->has_loops)
        g_free(cached_profile_loops(profile, NULL));
    bool by_line = index->has_counts && !compiler_has_marks(conversion->compiler, index->marked_by);
    if (index->has_counts && !by_line) {
        g_free(cached_profile_by_mark(profile, NULL));
        g_free(cached_profile_hints(profile, NULL));
    }
    if (by_line && conversion->compiler.family == COMPILER_CLANG)
        g_free(cached_profile_coin_tosses(profile, NULL));
    if (by_line && is_large(index))
        g_free(obtain_store(conversion, NULL));
    if (by_line)
        g_free(cached_profile_by_line(profile, conversion->compiler, &(NameRemap){0}, NULL));
    unload(profile);
    return g_bytes_new_static("", 0);
}

bool cached_profile_prepare(CachedProfile *profile, Compiler compiler, GError **error)
{
    g_autofree char *suffix = suffix_for("ready-", compiler);
    g_autofree char *path =
        obtain(profile, suffix, convert_all, &(Conversion){profile, .compiler = compiler}, error);
    return path;
}
