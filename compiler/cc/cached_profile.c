/*
 * Each conversion is a file whose name is a hash of the profile's contents and of this program. The
 * hash itself is cached under the status of those two files, so only the first run of a build reads
 * either. Most sources share one conversion. One that needs functions renamed gets its own.
 */
#include "compiler/cc/cached_profile.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/error.h"
#include "compiler/formats/afdo.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/llvm.h"
#include "compiler/formats/plugin_counts.h"
#include "compiler/lines/discriminators.h"

#define CACHE_LIMIT_BYTES (256 << 20)
#define OWN_FILE "/proc/self/exe"

struct CachedProfile {
    const char *path;
    /* These are made when first needed. */
    char *folder;
    uint64_t key;
    ModuleProfile *loaded;
    ProfileIndex *index;
};

CachedProfile *cached_profile_new(char **names)
{
    CachedProfile *profile = g_new0(CachedProfile, 1);
    profile->path = *names;
    return profile;
}

void cached_profile_free(CachedProfile *profile)
{
    if (!profile)
        return;
    g_free(profile->folder);
    module_profile_free(profile->loaded);
    profile_index_free(profile->index);
    g_free(profile);
}

const char *cached_profile_path(const CachedProfile *profile)
{
    return profile->path;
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
    return hash_file(OWN_FILE, &profile->key, error) &&
                   hash_file(profile->path, &profile->key, error)
               ? g_bytes_new(&profile->key, sizeof profile->key)
               : NULL;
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
    if (!cache_hash_status(OWN_FILE, &status) || !cache_hash_status(profile->path, &status))
        return false;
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
    if (!check_profile(profile->path, error))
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

static bool load(CachedProfile *profile, GError **error)
{
    if (!profile->loaded && (profile->loaded = json_profile_read_file(profile->path, error)))
        llvm_join_coroutines(profile->loaded);
    return profile->loaded;
}

static GBytes *write_index(void *context, GError **error)
{
    CachedProfile *profile = context;
    return load(profile, error) ? profile_index_write(profile->loaded) : NULL;
}

const ProfileIndex *cached_profile_index(CachedProfile *profile, GError **error)
{
    g_autofree char *path =
        profile->index ? NULL : obtain(profile, "index", write_index, profile, error);
    char *text = NULL;
    if (path && g_file_get_contents(path, &text, NULL, error))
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

char *cached_profile_convert(CachedProfile *profile, const char *suffix, CacheMaker make,
                             GError **error)
{
    return obtain(profile, suffix, make, (void *)profile->path, error);
}

typedef struct {
    CachedProfile *profile;
    Compiler compiler;
    const NameRemap *remap;
} Conversion;

static GBytes *convert(void *context, GError **error)
{
    const Conversion *conversion = context;
    if (!load(conversion->profile, error))
        return NULL;
    g_autoptr(ModuleProfile) loaded = g_steal_pointer(&conversion->profile->loaded);
    if (!discriminators_fit(loaded, compiler_producer(conversion->compiler), error))
        return NULL;
    name_remap_apply(conversion->remap, loaded);
    if (conversion->compiler.family == COMPILER_CLANG)
        return llvm_write(loaded, LLVM_WHOLE_NAMES, error);
    return afdo_write(loaded, conversion->compiler.version, error);
}

char *cached_profile_by_line(CachedProfile *profile, Compiler compiler, const NameRemap *remap,
                             GError **error)
{
    if (!find_key(profile, error))
        return NULL;
    g_autofree char *suffix = g_strdup_printf(
        "%s-%u", compiler.family == COMPILER_CLANG ? "clang" : "gcc", compiler.version);
    return obtain_file(profile, name_remap_hash(remap, profile->key), suffix, convert,
                       &(Conversion){profile, compiler, remap}, error);
}
