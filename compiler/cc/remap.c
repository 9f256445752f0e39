#include "compiler/cc/remap.h"

#include <string.h>
#include <xxhash.h>

#include "base/syntax.h"
#include "binary/elf/names.h"
#include "compiler/probes/probe_counts.h"

#define UNIQUE_SUFFIX ".__uniq."

enum {
    MD5_BYTES = 16,
};

bool name_clashes(const IndexEntry *entry, const Definitions *definitions)
{
    if (!definitions_have_local(definitions, entry->identifier) ||
        !source_is_compiled_alone(entry->file))
        return false;
    /* This is how a static function's identifier is mangled. */
    g_autofree char *internal =
        g_strdup_printf("L%zu%s", strlen(entry->identifier), entry->identifier);
    return !name_is_mangled(entry->name) || strstr(entry->name, internal) ||
           strstr(entry->name, "_GLOBAL__N_");
}

/* GCC's DWARF gives these all one name, so each would take the counts of those elsewhere. */
static bool is_local_lambda(const char *name, const char *file)
{
    return g_str_has_prefix(name, "operator()") && source_is_compiled_alone(file);
}

/* NULL if the name has none. A clone's own suffix may follow it. */
static char *unique_suffix_of(const char *name)
{
    const char *start = strstr(name, UNIQUE_SUFFIX);
    size_t length = strlen(UNIQUE_SUFFIX);
    return start ? g_strndup(start, length + strspn(start + length, "0123456789")) : NULL;
}

/* Of the maps that fit, Clang takes that of the longest prefix. */
static char *mapped_path(const CompilerCall *call, const char *source)
{
    const char *best = NULL;
    size_t best_length = 0;
    for (guint i = 0; i < call->prefix_maps->len; i++) {
        const char *map = call->prefix_maps->pdata[i];
        size_t length = strcspn(map, "=");
        if (map[length] && strncmp(map, source, length) == 0 && (!best || length > best_length)) {
            best = map + length + 1;
            best_length = length;
        }
    }
    return g_strconcat(best ?: "", source + best_length, NULL);
}

/* What Clang appends to static names, or "". It is the MD5 of the path as given, in decimal. */
static char *clang_unique_suffix(const CompilerCall *call, const char *source)
{
    if (call->unique_names ? g_str_has_prefix(call->unique_names, "-fno-") : !call->has_probes)
        return g_strdup("");
    g_autofree char *path = mapped_path(call, source);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(checksum, (const guchar *)path, -1);
    guint8 digest[MD5_BYTES];
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    unsigned __int128 number = 0;
    for (size_t i = 0; i < sizeof digest; i++)
        number = number << CHAR_BIT | digest[i];
    GString *text = g_string_new(NULL);
    do
        g_string_prepend_c(text, (char)('0' + number % 10));
    while (number /= 10);
    return g_string_free(g_string_prepend(text, UNIQUE_SUFFIX), FALSE);
}

bool probes_are_ruled_out(const CompilerCall *call)
{
    return !call->has_probes && (compiler_call_has(call, "-fno-pseudo-probe-for-profiling") ||
                                 compiler_call_has(call, "-fno-integrated-as") ||
                                 compiler_call_has(call, "-no-integrated-as"));
}

NameRemap name_remap_of(const ProfileIndex *index, const CompilerCall *call,
                        const SourceMatch *match)
{
    const char *source = match->given, *unit = match->unit;
    g_autofree char *suffix = clang_unique_suffix(call, source);
    bool has_own_name = strcmp(source, "-") != 0 && !g_str_has_suffix(source, ".pcm");
    NameRemap remap = {.is_unprofiled = !unit && has_own_name, .clashes = g_ptr_array_new()};
    bool has_namesake = false, has_plain_static = false;
    for (guint i = 0; i < match->entries->len; i++) {
        const IndexEntry *entry = match->entries->pdata[i];
        if (g_strcmp0(entry->file, unit) == 0 || g_strcmp0(entry->unit, unit) == 0) {
            has_namesake |= entry->has_namesake || is_local_lambda(entry->name, entry->file);
            has_plain_static |= name_clashes(entry, match->definitions) &&
                                !strstr(entry->name, UNIQUE_SUFFIX) &&
                                strcmp(entry->name, "main") != 0;
            remap.old_suffix = remap.old_suffix ?: unique_suffix_of(entry->name);
        } else if (name_clashes(entry, match->definitions) && !strstr(entry->name, UNIQUE_SUFFIX)) {
            g_ptr_array_add(remap.clashes, (void *)entry->name);
        }
    }
    remap.lacks_unique_names = *suffix && has_plain_static && !remap.old_suffix;
    remap.is_by_line = index->has_probes && probes_are_ruled_out(call);
    remap.is_c = g_str_has_suffix(source, ".c");
    if (g_strcmp0(remap.old_suffix, suffix) == 0)
        g_clear_pointer(&remap.old_suffix, g_free);
    remap.new_suffix = remap.old_suffix ? g_strdup(suffix) : NULL;
    remap.unit = has_namesake || remap.clashes->len > 0 ? unit : NULL;
    return remap;
}

void name_remap_clear(NameRemap *remap)
{
    g_clear_pointer(&remap->clashes, g_ptr_array_unref);
    g_free(remap->old_suffix);
    g_free(remap->new_suffix);
}

static guint count_clashes(const NameRemap *remap)
{
    return remap->clashes ? remap->clashes->len : 0;
}

bool name_remap_is_needed(const NameRemap *remap)
{
    return remap->unit || remap->old_suffix || remap->is_by_line || count_clashes(remap) > 0;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text ?: "", strlen(text ?: ""), seed);
}

uint64_t name_remap_hash(const NameRemap *remap, uint64_t seed)
{
    uint64_t hash = hash_text(remap->unit, seed + (remap->is_unprofiled | remap->is_by_line << 1));
    for (guint i = 0; i < count_clashes(remap); i++)
        hash = hash_text(remap->clashes->pdata[i], hash);
    return hash_text(remap->new_suffix, hash_text(remap->old_suffix, hash));
}

/* Each definition gets a name of its own, so that counts which were apart stay apart. */
static void hide(FunctionInstance *instance)
{
    g_autofree char *name = g_strdup_printf("elsewhere$%x$%u$%s", g_str_hash(instance->file),
                                            instance->decl_line, instance->name);
    instance->name = g_intern_string(name);
}

static bool is_clash(const NameRemap *remap, const char *name)
{
    return remap->clashes &&
           g_ptr_array_find_with_equal_func(remap->clashes, name, g_str_equal, NULL);
}

/* GCC gives the counts of an inlined copy to the function of that name. */
static void hide_inlined(const NameRemap *remap, FunctionInstance *instance)
{
    for (guint i = 0; i < instance->inlined->len; i++) {
        FunctionInstance *callee = instance->inlined->pdata[i];
        if ((is_clash(remap, callee->name) || is_local_lambda(callee->name, callee->file)) &&
            g_strcmp0(callee->file, remap->unit))
            hide(callee);
        hide_inlined(remap, callee);
    }
}

static const char *with_new_suffix(const NameRemap *remap, const char *name)
{
    if (!strstr(name, remap->old_suffix))
        return name;
    /* In C, only a unique name is mangled. */
    g_autofree char *identifier = remap->is_c && !*remap->new_suffix ? identifier_of(name) : NULL;
    if (identifier && g_str_has_suffix(name, remap->old_suffix))
        return g_intern_string(identifier);
    g_autoptr(GString) text = g_string_new(name);
    g_string_replace(text, remap->old_suffix, remap->new_suffix, 1);
    return g_intern_string(text->str);
}

static void change_suffixes(const NameRemap *remap, FunctionInstance *instance)
{
    instance->name = with_new_suffix(remap, instance->name);
    for (guint i = 0; i < instance->lines->len; i++) {
        const GArray *targets = g_array_index(instance->lines, LineCount, i).targets;
        for (guint j = 0; targets && j < targets->len; j++) {
            CallTarget *target = &g_array_index(targets, CallTarget, j);
            target->name = with_new_suffix(remap, target->name);
        }
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        change_suffixes(remap, instance->inlined->pdata[i]);
}

/* From each name that the unit has code for, to a FunctionInstance of that definition. */
static GHashTable *list_own(const NameRemap *remap, const ModuleProfile *profile)
{
    GHashTable *own = g_hash_table_new(NULL, NULL);
    for (guint i = 0; remap->unit && i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        const FunctionInstance *body = function->body,
                               *rival = g_hash_table_lookup(own, body->name);
        if ((strcmp(function->unit, remap->unit) == 0 || strcmp(body->file, remap->unit) == 0) &&
            (!rival || instance_total(body) > instance_total(rival)))
            g_hash_table_insert(own, (void *)body->name, (void *)body);
    }
    return own;
}

static void rename_functions(const NameRemap *remap, ModuleProfile *profile)
{
    g_autoptr(GTree) namesakes = module_profile_namesakes(profile);
    g_autoptr(GHashTable) own = list_own(remap, profile);

    for (guint i = 0; i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        FunctionInstance *body = function->body;
        const FunctionInstance *kept = g_hash_table_lookup(own, body->name);
        if (kept ? kept->file != body->file || kept->decl_line != body->decl_line
                 : g_tree_lookup(namesakes, body->name) || is_clash(remap, body->name) ||
                       (remap->is_unprofiled && source_is_compiled_alone(body->file)))
            hide(body);
        hide_inlined(remap, body);
        if (remap->old_suffix)
            change_suffixes(remap, body);
    }
}

void name_remap_apply(const NameRemap *remap, ModuleProfile *profile)
{
    rename_functions(remap, profile);
    module_profile_sort(profile);
    if (profile->probes) {
        rename_functions(remap, &(ModuleProfile){.functions = profile->probes->functions});
        probe_counts_sort(profile->probes);
    }
}
