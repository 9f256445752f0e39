#include "compiler/formats/llvm.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "binary/elf/names.h"
#include "compiler/formats/llvm_binary.h"
#include "compiler/lines/discriminators.h"

#define LEAST_SHARE_WITH_PROBES 0.9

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

static void observe_line(LineCount *line, double scale)
{
    line->count = observations(line->count, scale);
    for (guint i = line->targets ? line->targets->len : 0; i-- > 0;) {
        CallTarget *target = &g_array_index(line->targets, CallTarget, i);
        target->count = observations(target->count, scale);
        if (!target->name[0] || strchr(target->name, ' '))
            g_array_remove_index(line->targets, i);
    }
}

/*
 * Turns counts into observations, and drops what LLVM cannot hold. Clang's thresholds are tuned to
 * llvm-profgen's totals, which count each byte or probe that ran, also in inlined calls.
 */
static uint64_t observe(FunctionInstance *keyed, double scale)
{
    for (guint i = keyed->lines->len; i-- > 0;) {
        LineCount *line = &g_array_index(keyed->lines, LineCount, i);
        observe_line(line, scale);
        if (line->location.line > LINE_OFFSET_MASK)
            g_array_remove_index(keyed->lines, i);
    }
    uint64_t total = keyed->bytes;
    for (guint i = keyed->inlined->len; i-- > 0;) {
        FunctionInstance *callee = keyed->inlined->pdata[i];
        callee->is_context |= keyed->is_context;
        total = count_add(total, observe(callee, scale));
        if (!can_be_written(callee->name) || callee->call.line > LINE_OFFSET_MASK)
            g_ptr_array_remove_index(keyed->inlined, i);
    }
    keyed->head = observations(keyed->head, scale);
    keyed->bytes = observations(total, scale);
    return total;
}

static void drop_contexts(FunctionInstance *instance)
{
    for (guint i = instance->inlined->len; i-- > 0;) {
        FunctionInstance *callee = instance->inlined->pdata[i];
        if (callee->is_context)
            g_ptr_array_remove_index(instance->inlined, i);
        else
            drop_contexts(callee);
    }
}

static void put_location(GString *text, int depth, LineLocation location)
{
    g_string_append_printf(text, "%*s%u", depth, "", location.line);
    if (location.discriminator)
        g_string_append_printf(text, ".%u", location.discriminator);
}

static void put_body(GString *text, const FunctionInstance *keyed, int depth)
{
    for (guint i = 0; i < keyed->lines->len; i++) {
        const LineCount *line = &g_array_index(keyed->lines, LineCount, i);
        put_location(text, depth, line->location);
        g_string_append_printf(text, ": %" PRIu64, line->count);
        for (guint j = 0; line->targets && j < line->targets->len; j++) {
            const CallTarget *target = &g_array_index(line->targets, CallTarget, j);
            g_string_append_printf(text, " %s:%" PRIu64, target->name, target->count);
        }
        g_string_append_c(text, '\n');
    }
    for (guint i = 0; i < keyed->inlined->len; i++) {
        const FunctionInstance *callee = keyed->inlined->pdata[i];
        put_location(text, depth, callee->call);
        g_string_append_printf(text, ": %s:%" PRIu64 "\n", callee->name, callee->bytes);
        put_body(text, callee, depth + 1);
    }
    if (keyed->checksum)
        g_string_append_printf(text, "%*s!CFGChecksum: %" PRIu64 "\n", depth, "", keyed->checksum);
    if (keyed->is_context)
        g_string_append_printf(text, "%*s!Attributes: %d\n", depth, "", LLVM_DUPLICATED_INTO_BASE);
}

static GBytes *write_text(const GPtrArray *functions)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < functions->len; i++) {
        const FunctionInstance *function = functions->pdata[i];
        g_string_append_printf(text, "%s:%" PRIu64 ":%" PRIu64 "\n", function->name,
                               function->bytes, function->head);
        put_body(text, function, 1);
    }
    return g_string_free_to_bytes(text);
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

/*
 * Clang visits a clone only if the profile has its whole name, and then takes the counts of the cut
 * one. The hottest clone stands for all. An OpenMP region is no clone, and unique names are not
 * cut.
 */
static void add_cut_names(GPtrArray *functions)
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
        if (function->name != names->pdata[i]) {
            FunctionInstance *copy = instance_copy(function);
            copy->name = names->pdata[i];
            g_ptr_array_add(functions, copy);
        }
    }
}

/* Every function has counts by line, so those serve best if much code lacks probes. */
bool llvm_prefers_probes(const ModuleProfile *profile)
{
    if (!profile->probes)
        return false;
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->probes->functions->len; i++)
        g_hash_table_add(
            units, (void *)g_array_index(profile->probes->functions, ProfiledFunction, i).unit);
    double all = 0, with_probes = 0;
    for (guint i = 0; i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        double weight =
            function->producer == PRODUCER_GCC ? 0 : (double)instance_total(function->body);
        all += weight;
        with_probes += g_hash_table_contains(units, function->unit) ? weight : 0;
    }
    return with_probes >= LEAST_SHARE_WITH_PROBES * all;
}

GBytes *llvm_write_as(const ModuleProfile *profile, LlvmForm form, GError **error)
{
    if (!module_profile_require_functions(profile, error))
        return NULL;
    g_autoptr(GPtrArray) functions = module_profile_by_name(
        form.by_probe ? &(ModuleProfile){.functions = profile->probes->functions} : profile);
    if (form.lookup == LLVM_CUT_NAMES)
        add_cut_names(functions);
    for (guint i = functions->len; i-- > 0;) {
        FunctionInstance *function = functions->pdata[i];
        if (!form.by_probe)
            instance_relocate(function, key_of, JOIN_MAX);
        if (form.drops_contexts)
            drop_contexts(function);
        observe(function, profile->scale);
        if (!can_be_written(function->name))
            g_ptr_array_remove_index(functions, i);
    }
    if (functions->len > 0)
        return form.is_text ? write_text(functions) : llvm_binary_write(functions, form.by_probe);
    fail(error, "no function of %s has a name that LLVM's format can hold", profile->module->path);
    return NULL;
}

GBytes *llvm_write(const ModuleProfile *profile, LlvmLookup lookup, GError **error)
{
    LlvmForm form = {lookup, llvm_prefers_probes(profile), .is_text = lookup == LLVM_CUT_NAMES};
    return llvm_write_as(profile, form, error);
}
