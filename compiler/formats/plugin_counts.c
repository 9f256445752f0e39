#include "compiler/formats/plugin_counts.h"

#include <math.h>

#include "base/compare.h"
#include "binary/marks/name_hash.h"

/* GCC multiplies counts by sizes and times in 64 bits. */
#define MOST_COUNT 0x1p40

static void add_line(GArray *lines, const FunctionInstance *instance, FunctionKey function,
                     uint32_t line, const char *callee, uint64_t count)
{
    MarkCount record = {function, COUNT_OF_LINE, line - instance->decl_line,
                        callee ? name_hash(callee, "") : 0, .count = count};
    if (line >= instance->decl_line)
        g_array_append_val(lines, record);
}

/* The count of a line is that of its hottest part, which may be the entry of an inlined call. */
static void add_own_lines(GArray *counts, const FunctionInstance *instance, FunctionKey function)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(MarkCount));
    add_line(parts, instance, function, instance->decl_line, NULL, instance->head);
    for (guint i = 0; i < instance->lines->len; i++) {
        const LineCount *line = &g_array_index(instance->lines, LineCount, i);
        add_line(parts, instance, function, line->location.line, NULL, line->count);
        for (guint j = 0; line->targets && j < line->targets->len; j++)
            add_line(counts, instance, function, line->location.line,
                     g_array_index(line->targets, CallTarget, j).name, 0);
    }
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        add_line(parts, instance, function, callee->call.line, NULL, callee->head);
        add_line(counts, instance, function, callee->call.line, callee->name, 0);
    }
    g_array_sort(parts, mark_count_order);
    MarkCounts all = mark_counts_in(parts);
    FOR_EACH_GROUP (line, all) {
        MarkCount hottest = *line.begin;
        for (const MarkCount *part = line.begin; part < line.end; part++)
            hottest.count = MAX(hottest.count, part->count);
        g_array_append_val(counts, hottest);
    }
}

/* Counts by line do not say whether a function is static, but the marks have only one of its
 * hashes. */
static void add_lines(GArray *counts, MarkCounts marked, const FunctionInstance *instance,
                      const char *unit)
{
    for (int is_static = 1; is_static >= 0; is_static--) {
        uint32_t hash = name_hash(instance->name, is_static ? unit : "");
        if (mark_counts_show_a_run(mark_counts_of_hash(marked, hash))) {
            add_own_lines(counts, instance, function_key(hash, 0));
            break;
        }
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        add_lines(counts, marked, instance->inlined->pdata[i], unit);
}

static void add_index(GArray *counts, MarkCounts marked)
{
    for (const MarkCount *each = marked.begin; each < marked.end; each++) {
        uint32_t checksum = (uint32_t)each->function, hashes[] = {each->from, each->to, checksum};
        for (size_t i = 0; each->kind == SIGNATURE_NAMES && i < G_N_ELEMENTS(hashes); i++)
            g_array_append_vals(counts,
                                &(MarkCount){index_key(hashes[i]), INDEX_ENTRY,
                                             key_name_hash(each->function), checksum, 0, 0},
                                1);
    }
}

GBytes *plugin_counts_write(const ModuleProfile *profile)
{
    GArray *counts = g_array_copy(profile->mark_counts);
    MarkCounts marked = mark_counts_in(profile->mark_counts);
    for (guint i = 0; i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        add_lines(counts, marked, function->body, function->unit);
    }
    add_index(counts, marked);
    mark_counts_sort(counts);

    double peak = 1, highest = 1;
    for (guint i = 0; i < counts->len; i++) {
        const MarkCount *each = &g_array_index(counts, MarkCount, i);
        highest = fmax(highest, (double)each->count);
        peak = each->kind == COUNT_OF_LINE ? peak : fmax(peak, (double)each->count);
    }
    double factor = fmin(OBSERVATION / profile->scale, MOST_COUNT / highest);
    for (guint i = 0; i < counts->len; i++) {
        uint64_t *count = &g_array_index(counts, MarkCount, i).count;
        *count = (uint64_t)ceil((double)*count * factor);
    }
    MarkCount header = {.function = count_from_weight(mark_counts_weight(marked) * factor),
                        .count = (uint64_t)ceil(peak * factor)};
    g_array_prepend_val(counts, header);
    size_t size = counts->len * sizeof header;
    return g_bytes_new_take(g_array_free(counts, FALSE), size);
}

static int by_first_place(const void *left, const void *right)
{
    return COMPARE(((const Hint *)left)->places[0], ((const Hint *)right)->places[0]);
}

GBytes *plugin_hints_write(const ModuleProfile *profile)
{
    GArray *hints = g_array_new(FALSE, FALSE, sizeof(Hint));
    for (guint i = 0; i < profile->instructions->len; i++) {
        const PlacedInstruction *each = &g_array_index(profile->instructions, PlacedInstruction, i);
        Hint hint = {.profile = each->profile};
        for (int depth = 0; depth < HINT_PLACES && each->places[depth].function; depth++)
            hint.places[depth] =
                hint_place(each->places[depth].function, each->places[depth].offset);
        if (hint.places[0])
            g_array_append_val(hints, hint);
    }
    g_array_sort(hints, by_first_place);
    size_t size = hints->len * sizeof(Hint);
    return g_bytes_new_take(g_array_free(hints, FALSE), size);
}
