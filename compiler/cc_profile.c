/*
 * A build runs this once for each source file, so only the first run parses the profile. Most files
 * share one conversion. A unit whose static function has a namesake elsewhere gets its own.
 */
#include "compiler/cc_profile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "compiler/afdo.h"
#include "compiler/cc_cache.h"
#include "compiler/cc_foreign.h"
#include "compiler/json_profile.h"
#include "compiler/llvm.h"
#include "compiler/mark_facts.h"

#define CACHE_LIMIT_BYTES (256 << 20)

typedef struct {
    const char *json_path;
    Compiler compiler;
    const char *unit;
    bool is_foreign;    /* the source is none of those that were profiled */
    Feedback *feedback; /* loaded when first needed */
} Conversion;

static void conversion_clear(Conversion *conversion)
{
    feedback_free(conversion->feedback);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Conversion, conversion_clear)

static bool load(Conversion *conversion, GError **error)
{
    if (!conversion->feedback)
        conversion->feedback = feedback_load(conversion->json_path, error);
    return conversion->feedback;
}

static GBytes *convert(void *context, GError **error)
{
    Conversion *conversion = context;
    if (!load(conversion, error))
        return NULL;
    if (conversion->is_foreign)
        foreign_hide_functions(conversion->feedback);
    if (conversion->compiler.family == COMPILER_CLANG)
        return llvm_write(conversion->feedback, conversion->unit, error);
    return afdo_write(conversion->feedback, conversion->compiler.version, conversion->unit, error);
}

/* The units that have a namesake, each ended by a NUL. */
static GBytes *list_units(void *context, GError **error)
{
    Conversion *conversion = context;
    if (!load(conversion, error))
        return NULL;
    g_autoptr(GPtrArray) clashes = g_ptr_array_new();
    g_ptr_array_unref(feedback_by_name(conversion->feedback, NULL, clashes));
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < clashes->len; i++)
        g_hash_table_add(names, clashes->pdata[i]);

    GString *list = g_string_new(NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    const GArray *functions = conversion->feedback->functions;
    for (guint i = 0; i < functions->len; i++) {
        const Function *function = &g_array_index(functions, Function, i);
        if (g_hash_table_contains(names, function->body->name) &&
            g_hash_table_add(listed, (void *)function->unit))
            g_string_append_len(list, function->unit, (gssize)strlen(function->unit) + 1);
    }
    return g_string_free_to_bytes(list);
}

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

/* The tree may have moved since the profiled build, so the ends of the paths decide. */
static const char *closest_unit(const char *units, size_t size, const char *source)
{
    g_autofree char *absolute = g_canonicalize_filename(source, NULL);
    g_autofree char *path = text_printable(absolute); /* as the profile has its paths */
    const char *best = NULL;
    unsigned best_shared = 0;
    for (const char *unit = units; unit < units + size; unit += strlen(unit) + 1) {
        unsigned shared = shared_ending(unit, path);
        if (shared > best_shared) {
            best = unit;
            best_shared = shared;
        }
    }
    return best;
}

static bool hash_file(const char *path, XXH64_hash_t *hash, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (file)
        *hash = XXH3_64bits_withSeed(g_mapped_file_get_contents(file),
                                     g_mapped_file_get_length(file), *hash);
    return file;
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

static GBytes *list_facts(void *context, GError **error)
{
    Conversion *conversion = context;
    if (!load(conversion, error))
        return NULL;
    const Feedback *feedback = conversion->feedback;
    return mark_facts_for_plugin(feedback->facts, feedback->scale, feedback->marked_by);
}

/* Another pathprof may convert differently, so this program is part of the key. */
static bool find_key(const char *json_path, XXH64_hash_t *key, GError **error)
{
    return check_profile(json_path, error) && hash_file("/proc/self/exe", key, error) &&
           hash_file(json_path, key, error);
}

static char *obtain(XXH64_hash_t key, const char *suffix, CacheMaker make, void *context,
                    GError **error)
{
    g_autofree char *folder = cache_folder("cc");
    g_autofree char *name = g_strdup_printf("%016" PRIx64 ".%s", key, suffix);
    return cache_obtain(folder, CACHE_LIMIT_BYTES, name, make, context, error);
}

static GBytes *summarize(void *context, GError **error)
{
    Conversion *conversion = context;
    return load(conversion, error) ? foreign_summarize(conversion->feedback) : NULL;
}

static char *read_summary(XXH64_hash_t key, Conversion *conversion, GError **error)
{
    g_autofree char *path = obtain(key, "summary", summarize, conversion, error);
    char *summary = NULL;
    return path && g_file_get_contents(path, &summary, NULL, error) ? summary : NULL;
}

void profile_check_program(const char *json_path, const char *program)
{
    XXH64_hash_t key = 0;
    g_auto(Conversion) conversion = {.json_path = json_path};
    g_autofree char *summary =
        find_key(json_path, &key, NULL) ? read_summary(key, &conversion, NULL) : NULL;
    if (summary && is_foreign_program(summary, program) && load(&conversion, NULL))
        log_line("%s was not optimized by the profile: %s is of another program, %s; record %s and "
                 "export its own profile, if its speed matters",
                 program, json_path, conversion.feedback->module->path, program);
}

char *profile_for_plugin(const char *json_path, GccVersions *marked_by, GError **error)
{
    XXH64_hash_t key = 0;
    g_auto(Conversion) conversion = {.json_path = json_path};
    if (!find_key(json_path, &key, error))
        return NULL;
    g_autofree char *path = obtain(key, "marks", list_facts, &conversion, error);
    g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, FALSE, error) : NULL;
    if (!file)
        return NULL;
    const MarkFact *first = (const MarkFact *)g_mapped_file_get_contents(file);
    *marked_by = g_mapped_file_get_length(file) >= sizeof *first ? first->function : 0;
    return g_steal_pointer(&path);
}

char *profile_convert(const char *json_path, const char *suffix, CacheMaker make, GError **error)
{
    XXH64_hash_t key = 0;
    return find_key(json_path, &key, error) ? obtain(key, suffix, make, (void *)json_path, error)
                                            : NULL;
}

char *profile_for_compiler(const char *json_path, Compiler compiler, const char *source,
                           GError **error)
{
    XXH64_hash_t key = 0;
    if (!find_key(json_path, &key, error))
        return NULL;
    g_auto(Conversion) conversion = {.json_path = json_path, .compiler = compiler};
    g_autofree char *list_path = obtain(key, "units", list_units, &conversion, error);
    g_autofree char *units = NULL;
    gsize units_size;
    if (!list_path || !g_file_get_contents(list_path, &units, &units_size, error))
        return NULL;
    g_autofree char *summary = read_summary(key, &conversion, error);
    if (!summary)
        return NULL;
    conversion.is_foreign = source && is_foreign_source(summary, source);
    conversion.unit = source ? closest_unit(units, units_size, source) : NULL;
    if (conversion.unit)
        key = XXH3_64bits_withSeed(conversion.unit, strlen(conversion.unit), key);

    g_autofree char *suffix =
        g_strdup_printf("%s%s-%u", conversion.is_foreign ? "foreign." : "",
                        compiler.family == COMPILER_CLANG ? "clang" : "gcc", compiler.version);
    return obtain(key, suffix, convert, &conversion, error);
}
