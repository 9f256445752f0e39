#include "compiler/cc/view.h"

#include <string.h>
#include <xxhash.h>

#include "base/syntax.h"
#include "binary/symbols/names.h"
#include "compiler/cc/call.h"

bool entry_clashes(const IndexEntry *entry, const Definitions *definitions)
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

/* GCC's DWARF gives all of them this name, and each would take the counts of those in other files.
 */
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

ProfileView profile_view_of(const ProfileIndex *index, const char *source, const char *unit,
                            const Definitions *definitions, const char *suffix)
{
    bool has_own_name = strcmp(source, "-") != 0 && !g_str_has_suffix(source, ".pcm");
    ProfileView view = {.is_foreign = !unit && has_own_name, .clashes = g_ptr_array_new()};
    bool has_namesake = false, has_plain_static = false;
    for (guint i = 0; i < index->entries->len; i++) {
        const IndexEntry *entry = &g_array_index(index->entries, IndexEntry, i);
        if (g_strcmp0(entry->file, unit) == 0 || g_strcmp0(entry->unit, unit) == 0) {
            has_namesake |= entry->has_namesake || is_local_lambda(entry->name, entry->file);
            has_plain_static |= entry_clashes(entry, definitions) &&
                                !strstr(entry->name, UNIQUE_SUFFIX) &&
                                strcmp(entry->name, "main") != 0;
            view.old_suffix = view.old_suffix ?: unique_suffix_of(entry->name);
        } else if (entry_clashes(entry, definitions) && !strstr(entry->name, UNIQUE_SUFFIX)) {
            g_ptr_array_add(view.clashes, (void *)entry->name);
        }
    }
    view.lacks_unique_names = *suffix && has_plain_static && !view.old_suffix;
    view.is_c = g_str_has_suffix(source, ".c");
    if (g_strcmp0(view.old_suffix, suffix) == 0)
        g_clear_pointer(&view.old_suffix, g_free);
    view.new_suffix = view.old_suffix ? g_strdup(suffix) : NULL;
    view.unit = has_namesake || view.clashes->len > 0 ? unit : NULL;
    return view;
}

void profile_view_clear(ProfileView *view)
{
    g_clear_pointer(&view->clashes, g_ptr_array_unref);
    g_free(view->old_suffix);
    g_free(view->new_suffix);
}

static guint count_clashes(const ProfileView *view)
{
    return view->clashes ? view->clashes->len : 0;
}

bool profile_view_is_needed(const ProfileView *view)
{
    return view->unit || view->old_suffix || count_clashes(view) > 0;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text ?: "", strlen(text ?: ""), seed);
}

uint64_t profile_view_hash(const ProfileView *view, uint64_t seed)
{
    uint64_t hash = hash_text(view->unit, seed + view->is_foreign);
    for (guint i = 0; i < count_clashes(view); i++)
        hash = hash_text(view->clashes->pdata[i], hash);
    return hash_text(view->new_suffix, hash_text(view->old_suffix, hash));
}

/* Each definition gets a name of its own, so that counts which were apart stay apart. */
static void hide(Instance *instance)
{
    g_autofree char *name = g_strdup_printf("elsewhere$%x$%u$%s", g_str_hash(instance->file),
                                            instance->decl_line, instance->name);
    instance->name = g_intern_string(name);
}

/* GCC gives the counts of an inlined copy to the function of that name. */
static void hide_inlined(const ProfileView *view, GHashTable *clashes, Instance *instance)
{
    for (guint i = 0; i < instance->inlined->len; i++) {
        Instance *callee = instance->inlined->pdata[i];
        if ((g_hash_table_contains(clashes, callee->name) ||
             is_local_lambda(callee->name, callee->file)) &&
            g_strcmp0(callee->file, view->unit))
            hide(callee);
        hide_inlined(view, clashes, callee);
    }
}

static const char *with_new_suffix(const ProfileView *view, const char *name)
{
    if (!strstr(name, view->old_suffix))
        return name;
    /* In C, only a unique name is mangled. */
    g_autofree char *identifier = view->is_c && !*view->new_suffix ? identifier_of(name) : NULL;
    if (identifier && g_str_has_suffix(name, view->old_suffix))
        return g_intern_string(identifier);
    g_autoptr(GString) text = g_string_new(name);
    g_string_replace(text, view->old_suffix, view->new_suffix, 1);
    return g_intern_string(text->str);
}

static void change_suffixes(const ProfileView *view, Instance *instance)
{
    instance->name = with_new_suffix(view, instance->name);
    for (guint i = 0; i < instance->lines->len; i++) {
        const GArray *targets = g_array_index(instance->lines, LineCount, i).targets;
        for (guint j = 0; targets && j < targets->len; j++) {
            CallTarget *target = &g_array_index(targets, CallTarget, j);
            target->name = with_new_suffix(view, target->name);
        }
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        change_suffixes(view, instance->inlined->pdata[i]);
}

/* From each name that the unit has code for, to an Instance of that definition. */
static GHashTable *list_own(const ProfileView *view, const Feedback *feedback)
{
    GHashTable *own = g_hash_table_new(NULL, NULL);
    for (guint i = 0; view->unit && i < feedback->functions->len; i++) {
        const Function *function = &g_array_index(feedback->functions, Function, i);
        const Instance *body = function->body, *rival = g_hash_table_lookup(own, body->name);
        if ((strcmp(function->unit, view->unit) == 0 || strcmp(body->file, view->unit) == 0) &&
            (!rival || instance_total(body) > instance_total(rival)))
            g_hash_table_insert(own, (void *)body->name, (void *)body);
    }
    return own;
}

void profile_view_apply(const ProfileView *view, Feedback *feedback)
{
    g_autoptr(GHashTable) namesakes = feedback_namesakes(feedback), own = list_own(view, feedback);
    g_autoptr(GHashTable) clashes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < count_clashes(view); i++)
        g_hash_table_add(clashes, view->clashes->pdata[i]);

    for (guint i = 0; i < feedback->functions->len; i++) {
        const Function *function = &g_array_index(feedback->functions, Function, i);
        Instance *body = function->body;
        const Instance *kept = g_hash_table_lookup(own, body->name);
        if (kept ? kept->file != body->file || kept->decl_line != body->decl_line
                 : g_hash_table_contains(namesakes, body->name) ||
                       g_hash_table_contains(clashes, body->name) ||
                       (view->is_foreign && source_is_compiled_alone(body->file)))
            hide(body);
        hide_inlined(view, clashes, body);
        if (view->old_suffix)
            change_suffixes(view, body);
    }
    feedback_sort(feedback);
}
