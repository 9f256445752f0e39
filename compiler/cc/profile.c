/*
 * A build runs this once for each source file, so only the first run parses or hashes the profile.
 * Most files share one conversion. A source with a static function whose name is taken gets its
 * own.
 */
#include "compiler/cc/profile.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/error.h"
#include "compiler/discriminators.h"
#include "compiler/formats/afdo.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/llvm.h"
#include "compiler/mark_facts.h"

#define CACHE_LIMIT_BYTES (256 << 20)
#define OWN_FILE "/proc/self/exe"

struct CachedProfile {
    const char *path;
    /* These are made when first needed. */
    char *folder;
    uint64_t key;
    Feedback *feedback;
    ProfileIndex *index;
};

CachedProfile *profile_open(const char *json_path)
{
    CachedProfile *profile = g_new0(CachedProfile, 1);
    profile->path = json_path;
    return profile;
}

void profile_close(CachedProfile *profile)
{
    if (!profile)
        return;
    g_free(profile->folder);
    feedback_free(profile->feedback);
    profile_index_free(profile->index);
    g_free(profile);
}

const char *profile_path(const CachedProfile *profile)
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

/* It follows the contents, because ccache knows some conversions only by their names. */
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
    if (!profile->feedback && (profile->feedback = feedback_load(profile->path, error)))
        llvm_join_coroutines(profile->feedback);
    return profile->feedback;
}

static GBytes *write_index(void *context, GError **error)
{
    CachedProfile *profile = context;
    return load(profile, error) ? profile_index_write(profile->feedback) : NULL;
}

const ProfileIndex *profile_index(CachedProfile *profile, GError **error)
{
    g_autofree char *path =
        profile->index ? NULL : obtain(profile, "index", write_index, profile, error);
    char *text = NULL;
    if (path && g_file_get_contents(path, &text, NULL, error))
        profile->index = profile_index_new(text);
    return profile->index;
}

static GBytes *list_facts(void *context, GError **error)
{
    CachedProfile *profile = context;
    if (!load(profile, error))
        return NULL;
    const Feedback *feedback = profile->feedback;
    return mark_facts_for_plugin(feedback->facts, feedback->scale, feedback->marked_by);
}

char *profile_for_plugin(CachedProfile *profile, GccVersions *marked_by, GError **error)
{
    g_autofree char *path = obtain(profile, "marks", list_facts, profile, error);
    g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, FALSE, error) : NULL;
    if (!file)
        return NULL;
    const MarkFact *first = (const MarkFact *)g_mapped_file_get_contents(file);
    *marked_by = g_mapped_file_get_length(file) >= sizeof *first ? first->function : 0;
    return g_steal_pointer(&path);
}

char *profile_convert(CachedProfile *profile, const char *suffix, CacheMaker make, GError **error)
{
    return obtain(profile, suffix, make, (void *)profile->path, error);
}

typedef struct {
    CachedProfile *profile;
    Compiler compiler;
    const ProfileView *view;
} Conversion;

static GBytes *convert(void *context, GError **error)
{
    const Conversion *conversion = context;
    if (!load(conversion->profile, error))
        return NULL;
    g_autoptr(Feedback) feedback = g_steal_pointer(&conversion->profile->feedback);
    if (!feedback_fit_discriminators(feedback, producer_of(conversion->compiler), error))
        return NULL;
    profile_view_apply(conversion->view, feedback);
    if (conversion->compiler.family == COMPILER_CLANG)
        return llvm_write(feedback, LLVM_WHOLE_NAMES, error);
    return afdo_write(feedback, conversion->compiler.version, error);
}

char *profile_for_compiler(CachedProfile *profile, Compiler compiler, const ProfileView *view,
                           GError **error)
{
    if (!find_key(profile, error))
        return NULL;
    g_autofree char *suffix = g_strdup_printf(
        "%s-%u", compiler.family == COMPILER_CLANG ? "clang" : "gcc", compiler.version);
    return obtain_file(profile, profile_view_hash(view, profile->key), suffix, convert,
                       &(Conversion){profile, compiler, view}, error);
}
