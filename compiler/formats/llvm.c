#include "compiler/formats/llvm.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "binary/elf/names.h"
#include "compiler/lines/discriminators.h"

enum {
    LINE_OFFSET_MASK = 0xffff,
};

/* Clang looks a count up by the line's offset from the function, and the base discriminator. */
static LineLocation key_of(const FunctionInstance *instance, LineLocation location,
                           uint32_t *repeats)
{
    LlvmDiscriminator parts = llvm_discriminator_decode(location.discriminator);
    *repeats = parts.repeats ?: 1;
    return (LineLocation){(location.line - instance->decl_line) & LINE_OFFSET_MASK, parts.base};
}

/* Clang's thresholds are tuned to llvm-profgen's totals, which count each byte that ran. */
static uint64_t total_bytes(FunctionInstance *keyed)
{
    for (guint i = 0; i < keyed->inlined->len; i++)
        keyed->bytes = count_add(keyed->bytes, total_bytes(keyed->inlined->pdata[i]));
    return keyed->bytes;
}

/* The format has no escapes, and these beginnings mean something else in it. */
static bool can_be_written(const char *name)
{
    return name[0] && !g_ascii_isdigit(name[0]) && !strchr(" #![", name[0]);
}

/* LLVM's tools count observations, and Clang adds 1 to each to allow for what was missed. */
static uint64_t observations(uint64_t count, double scale)
{
    return count ? (uint64_t)fmin(fmax(round((double)count / scale), 1), 0x1p62) : 0;
}

static void put_location(GString *text, int depth, LineLocation location)
{
    g_string_append_printf(text, "%*s%u", depth, "", location.line);
    if (location.discriminator)
        g_string_append_printf(text, ".%u", location.discriminator);
}

static void put_body(GString *text, const FunctionInstance *keyed, int depth, double scale)
{
    for (guint i = 0; i < keyed->lines->len; i++) {
        const LineCount *line = &g_array_index(keyed->lines, LineCount, i);
        put_location(text, depth, line->location);
        g_string_append_printf(text, ": %" PRIu64, observations(line->count, scale));
        for (guint j = 0; line->targets && j < line->targets->len; j++) {
            const CallTarget *target = &g_array_index(line->targets, CallTarget, j);
            if (target->name[0] && !strchr(target->name, ' '))
                g_string_append_printf(text, " %s:%" PRIu64, target->name,
                                       observations(target->count, scale));
        }
        g_string_append_c(text, '\n');
    }
    for (guint i = 0; i < keyed->inlined->len; i++) {
        const FunctionInstance *callee = keyed->inlined->pdata[i];
        if (!can_be_written(callee->name))
            continue;
        put_location(text, depth, callee->call);
        g_string_append_printf(text, ": %s:%" PRIu64 "\n", callee->name,
                               observations(callee->bytes, scale));
        put_body(text, callee, depth + 1, scale);
    }
}

static bool resumes_coroutine(const char *name)
{
    return strstr(name, "16coroutine_handle") &&
           (g_str_has_suffix(name, "6resumeEv") || g_str_has_suffix(name, "7destroyEv"));
}

/*
 * Each resumption enters the piece, and runs code with the lines of the declaration and of the
 * opening brace. Those would count as calls of the coroutine.
 */
static void forget_entries(FunctionInstance *piece)
{
    piece->head = 0;
    unsigned forgotten = 0;
    for (guint i = 0; i < piece->lines->len && forgotten < 2;) {
        LineLocation location = g_array_index(piece->lines, LineCount, i).location;
        if (location.line < piece->decl_line || location.discriminator) {
            i++;
        } else {
            forgotten += location.line == piece->decl_line ? 1 : 2;
            g_array_remove_index(piece->lines, i);
        }
    }
}

/* A piece that was inlined becomes a function, because that inlining came after the split too. */
static void join_coroutine(FunctionInstance *instance, ProfiledFunction holder, GArray *functions)
{
    for (guint i = instance->inlined->len; i-- > 0;) {
        FunctionInstance *callee = instance->inlined->pdata[i];
        if (resumes_coroutine(instance->name) || name_is_of_coroutine_piece(callee->name)) {
            ProfiledFunction piece = holder;
            piece.body = g_ptr_array_steal_index(instance->inlined, i);
            g_array_append_val(functions, piece);
            if (!name_is_of_coroutine_piece(callee->name))
                forget_entries(callee);
        }
    }
    if (name_is_of_coroutine_piece(instance->name)) {
        g_autofree char *name =
            g_strndup(instance->name, strrchr(instance->name, '.') - instance->name);
        instance->name = g_intern_string(name);
        forget_entries(instance);
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        join_coroutine(instance->inlined->pdata[i], holder, functions);
}

void llvm_join_coroutines(ModuleProfile *profile)
{
    for (guint i = 0; i < profile->functions->len; i++) {
        ProfiledFunction function = g_array_index(profile->functions, ProfiledFunction, i);
        join_coroutine(function.body, function, profile->functions);
    }
    module_profile_sort(profile);
}

static void put_function(GString *text, const char *name, const FunctionInstance *function,
                         double scale)
{
    if (!can_be_written(name))
        return;
    g_autoptr(FunctionInstance) keyed = instance_copy(function);
    instance_relocate(keyed, key_of, JOIN_MAX);
    g_string_append_printf(text, "%s:%" PRIu64 ":%" PRIu64 "\n", name,
                           observations(total_bytes(keyed), scale),
                           observations(function->head, scale));
    put_body(text, keyed, 1, scale);
}

/*
 * Clang visits a clone only if the profile has its whole name, and then takes the counts of the cut
 * one. The hottest clone stands for all. An OpenMP region is no clone, and unique names are not
 * cut.
 */
static void put_cut_names(GString *text, const GPtrArray *functions, double scale)
{
    g_autoptr(GHashTable) hottest = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < functions->len; i++) {
        const FunctionInstance *function = functions->pdata[i];
        g_autofree char *cut = g_strndup(function->name, strcspn(function->name, "."));
        const char *name = g_intern_string(cut);
        const FunctionInstance *rival = g_hash_table_lookup(hottest, name);
        if (strstr(function->name, ".omp_") || strstr(function->name, ".__uniq."))
            continue;
        if (!rival)
            g_ptr_array_add(names, (void *)name);
        if (!rival || name == function->name ||
            (name != rival->name && instance_total(function) > instance_total(rival)))
            g_hash_table_insert(hottest, (void *)name, (void *)function);
    }
    for (guint i = 0; i < names->len; i++) {
        const FunctionInstance *function = g_hash_table_lookup(hottest, names->pdata[i]);
        if (function->name != names->pdata[i])
            put_function(text, names->pdata[i], function, scale);
    }
}

GBytes *llvm_write(const ModuleProfile *profile, LlvmLookup lookup, GError **error)
{
    if (!module_profile_require_functions(profile, error))
        return NULL;
    g_autoptr(GPtrArray) functions = module_profile_by_name(profile);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < functions->len; i++) {
        const FunctionInstance *function = functions->pdata[i];
        put_function(text, function->name, function, profile->scale);
    }
    if (lookup == LLVM_CUT_NAMES)
        put_cut_names(text, functions, profile->scale);
    if (text->len > 0)
        return g_string_free_to_bytes(g_steal_pointer(&text));
    fail(error, "no function of %s has a name that LLVM's format can hold", profile->module->path);
    return NULL;
}
