#include "compiler/formats/llvm.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "binary/symbols/names.h"
#include "compiler/discriminators.h"

enum {
    LINE_OFFSET_MASK = 0xffff,
};

static Position key_of(const Instance *instance, Position position, uint32_t *repeats)
{
    LlvmDiscriminator parts = llvm_discriminator_decode(position.discriminator);
    *repeats = parts.repeats ?: 1;
    return (Position){(position.line - instance->decl_line) & LINE_OFFSET_MASK, parts.base};
}

/* Fills `keyed` with the counts under the positions by which Clang looks them up. */
static void rekey(Instance *keyed, const Instance *instance)
{
    uint32_t repeats = 0;
    keyed->bytes = count_add(keyed->bytes, instance->bytes);
    for (guint i = 0; i < instance->lines->len; i++) {
        const LineCount *source = &g_array_index(instance->lines, LineCount, i);
        LineCount *line = instance_line(keyed, key_of(instance, source->position, &repeats));
        line->count = MAX(line->count, count_multiply(source->count, repeats));
        line_add_targets(line, source);
    }
    for (guint i = 0; i < instance->inlined->len; i++) {
        const Instance *callee = instance->inlined->pdata[i];
        Position call = key_of(instance, callee->call, &repeats);
        rekey(instance_inlined(keyed, call, callee->name, "", 0), callee);
    }
}

/* Clang's thresholds are tuned to llvm-profgen's totals, which count each byte that ran. */
static uint64_t total_bytes(Instance *keyed)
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

static void put_position(GString *text, int depth, Position position)
{
    g_string_append_printf(text, "%*s%u", depth, "", position.line);
    if (position.discriminator)
        g_string_append_printf(text, ".%u", position.discriminator);
}

static void put_body(GString *text, const Instance *keyed, int depth, double scale)
{
    for (guint i = 0; i < keyed->lines->len; i++) {
        const LineCount *line = &g_array_index(keyed->lines, LineCount, i);
        put_position(text, depth, line->position);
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
        const Instance *callee = keyed->inlined->pdata[i];
        if (!can_be_written(callee->name))
            continue;
        put_position(text, depth, callee->call);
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
static void forget_entries(Instance *piece)
{
    piece->head = 0;
    unsigned forgotten = 0;
    for (guint i = 0; i < piece->lines->len && forgotten < 2;) {
        Position position = g_array_index(piece->lines, LineCount, i).position;
        if (position.line < piece->decl_line || position.discriminator) {
            i++;
        } else {
            forgotten += position.line == piece->decl_line ? 1 : 2;
            g_array_remove_index(piece->lines, i);
        }
    }
}

/* A piece that was inlined becomes a function, because that inlining came after the split too. */
static void join_coroutine(Instance *instance, Function holder, GArray *functions)
{
    for (guint i = instance->inlined->len; i-- > 0;) {
        Instance *callee = instance->inlined->pdata[i];
        if (resumes_coroutine(instance->name) || name_is_of_coroutine_piece(callee->name)) {
            Function piece = holder;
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

void llvm_join_coroutines(Feedback *feedback)
{
    for (guint i = 0; i < feedback->functions->len; i++) {
        Function function = g_array_index(feedback->functions, Function, i);
        join_coroutine(function.body, function, feedback->functions);
    }
    feedback_sort(feedback);
}

static void put_function(GString *text, const char *name, const Instance *function, double scale)
{
    if (!can_be_written(name))
        return;
    g_autoptr(Instance) keyed = instance_new(name, "", 0);
    rekey(keyed, function);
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
        const Instance *function = functions->pdata[i];
        g_autofree char *cut = g_strndup(function->name, strcspn(function->name, "."));
        const char *name = g_intern_string(cut);
        const Instance *rival = g_hash_table_lookup(hottest, name);
        if (strstr(function->name, ".omp_") || strstr(function->name, ".__uniq."))
            continue;
        if (!rival)
            g_ptr_array_add(names, (void *)name);
        if (!rival || name == function->name ||
            (name != rival->name && instance_total(function) > instance_total(rival)))
            g_hash_table_insert(hottest, (void *)name, (void *)function);
    }
    for (guint i = 0; i < names->len; i++) {
        const Instance *function = g_hash_table_lookup(hottest, names->pdata[i]);
        if (function->name != names->pdata[i])
            put_function(text, names->pdata[i], function, scale);
    }
}

GBytes *llvm_write(const Feedback *feedback, LlvmLookup lookup, GError **error)
{
    if (!feedback_require_functions(feedback, error))
        return NULL;
    g_autoptr(GPtrArray) functions = feedback_by_name(feedback, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < functions->len; i++) {
        const Instance *function = functions->pdata[i];
        put_function(text, function->name, function, feedback->scale);
    }
    if (lookup == LLVM_CUT_NAMES)
        put_cut_names(text, functions, feedback->scale);
    if (text->len > 0)
        return g_string_free_to_bytes(g_steal_pointer(&text));
    fail(error, "no function of %s has a name that LLVM's format can hold", feedback->module->path);
    return NULL;
}
