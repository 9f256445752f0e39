#include "compiler/profile/function_instance.h"

#include <string.h>

#include "base/binary_search.h"
#include "base/compare.h"

static void line_clear(void *data)
{
    LineCount *line = data;
    g_clear_pointer(&line->targets, g_array_unref);
}

FunctionInstance *instance_new(const char *name, const char *file, uint32_t decl_line)
{
    FunctionInstance *instance = g_new(FunctionInstance, 1);
    *instance = (FunctionInstance){
        .name = g_intern_string(name),
        .file = g_intern_string(file),
        .decl_line = decl_line,
        .lines = g_array_new(FALSE, FALSE, sizeof(LineCount)),
        .inlined = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free),
    };
    g_array_set_clear_func(instance->lines, line_clear);
    return instance;
}

void instance_free(FunctionInstance *instance)
{
    if (!instance)
        return;
    g_array_unref(instance->lines);
    g_ptr_array_unref(instance->inlined);
    g_free(instance);
}

static int location_order(LineLocation a, LineLocation b)
{
    return COMPARE(a.line, b.line) ?: COMPARE(a.discriminator, b.discriminator);
}

LineCount *instance_line(FunctionInstance *instance, LineLocation location)
{
    const LineCount *lines = (const LineCount *)instance->lines->data;
    guint count = instance->lines->len;
    guint at = FIRST_INDEX(i, count, location_order(lines[i].location, location) >= 0);
    if (at == count || location_order(lines[at].location, location) != 0)
        g_array_insert_vals(instance->lines, at, &(LineCount){.location = location}, 1);
    return &g_array_index(instance->lines, LineCount, at);
}

static int callee_order(const FunctionInstance *callee, LineLocation call, const char *name)
{
    return location_order(callee->call, call) ?: strcmp(callee->name, name);
}

/* Returns NULL if there is none. `*at` gets the index that it has, or would have. */
static FunctionInstance *find_callee(const GPtrArray *callees, LineLocation call, const char *name,
                                     guint *at)
{
    *at = FIRST_INDEX(i, callees->len, callee_order(callees->pdata[i], call, name) >= 0);
    bool is_found = *at < callees->len && callee_order(callees->pdata[*at], call, name) == 0;
    return is_found ? callees->pdata[*at] : NULL;
}

FunctionInstance *instance_inlined(FunctionInstance *instance, LineLocation call, const char *name,
                                   const char *file, uint32_t decl_line)
{
    guint at = 0;
    FunctionInstance *callee = find_callee(instance->inlined, call, name, &at);
    if (!callee) {
        callee = instance_new(name, file, decl_line);
        callee->call = call;
        g_ptr_array_insert(instance->inlined, (gint)at, callee);
    }
    return callee;
}

void line_add_target(LineCount *line, CallTarget added)
{
    if (!line->targets)
        line->targets = g_array_new(FALSE, TRUE, sizeof(CallTarget));
    guint at = 0;
    while (at < line->targets->len &&
           g_array_index(line->targets, CallTarget, at).name != added.name)
        at++;
    if (at == MAX_CALL_TARGETS) {
        if (added.count <= g_array_index(line->targets, CallTarget, at - 1).count)
            return;
        g_array_set_size(line->targets, --at);
    }
    if (at == line->targets->len)
        g_array_set_size(line->targets, at + 1);
    CallTarget *targets = &g_array_index(line->targets, CallTarget, 0);
    added.count = count_add(added.count, targets[at].count);
    added.indirect |= targets[at].indirect;
    for (; at > 0; at--) {
        const CallTarget *before = &targets[at - 1];
        if (before->count > added.count ||
            (before->count == added.count && strcmp(before->name, added.name) < 0))
            break;
        targets[at] = *before;
    }
    targets[at] = added;
}

void line_add_targets(LineCount *line, const LineCount *from)
{
    for (guint i = 0; from->targets && i < from->targets->len; i++)
        line_add_target(line, g_array_index(from->targets, CallTarget, i));
}

static void join_count(uint64_t *count, uint64_t other, CountJoin join)
{
    *count = join == JOIN_SUM ? count_add(*count, other) : MAX(*count, other);
}

void instance_merge(FunctionInstance *instance, const FunctionInstance *from, CountJoin join)
{
    instance->is_context = from->is_context && (instance->is_context || !instance->checksum);
    instance->checksum = instance->checksum ?: from->checksum;
    instance->bytes = count_add(instance->bytes, from->bytes);
    join_count(&instance->head, from->head, join);
    for (guint i = 0; i < from->lines->len; i++) {
        const LineCount *source = &g_array_index(from->lines, LineCount, i);
        LineCount *line = instance_line(instance, source->location);
        join_count(&line->count, source->count, join);
        line_add_targets(line, source);
    }
    for (guint i = 0; i < from->inlined->len; i++) {
        const FunctionInstance *callee = from->inlined->pdata[i];
        instance_merge(
            instance_inlined(instance, callee->call, callee->name, callee->file, callee->decl_line),
            callee, join);
    }
}

FunctionInstance *instance_copy(const FunctionInstance *from)
{
    FunctionInstance *copy = instance_new(from->name, from->file, from->decl_line);
    instance_merge(copy, from, JOIN_SUM);
    return copy;
}

void instance_relocate(FunctionInstance *instance, LocationMap map, CountJoin join)
{
    gsize count = 0;
    g_autofree LineCount *lines = g_array_steal(instance->lines, &count);
    for (gsize i = 0; i < count; i++) {
        uint32_t multiplier = 1;
        LineCount *line = instance_line(instance, map(instance, lines[i].location, &multiplier));
        join_count(&line->count, count_multiply(lines[i].count, multiplier), join);
        line_add_targets(line, &lines[i]);
        line_clear(&lines[i]);
    }
    g_autofree void **callees = g_ptr_array_steal(instance->inlined, &count);
    for (gsize i = 0; i < count; i++) {
        g_autoptr(FunctionInstance) callee = callees[i];
        instance_relocate(callee, map, join);
        callee->call = map(instance, callee->call, &(uint32_t){1});
        guint at = 0;
        FunctionInstance *met = find_callee(instance->inlined, callee->call, callee->name, &at);
        if (met)
            instance_merge(met, callee, join);
        else
            g_ptr_array_insert(instance->inlined, (gint)at, g_steal_pointer(&callee));
    }
}

static void scale(uint64_t *count, double factor)
{
    *count = count_from_weight((double)*count * factor);
}

static void multiply(FunctionInstance *instance, void (*by)(uint64_t *count, double factor),
                     double factor)
{
    by(&instance->head, factor);
    by(&instance->bytes, factor);
    for (guint i = 0; i < instance->lines->len; i++) {
        LineCount *line = &g_array_index(instance->lines, LineCount, i);
        by(&line->count, factor);
        GArray *targets = g_steal_pointer(&line->targets);
        for (guint j = 0; targets && j < targets->len; j++) {
            CallTarget target = g_array_index(targets, CallTarget, j);
            bool never_ran = target.count == 0; /* Clang matches changed code by such calls too */
            by(&target.count, factor);
            if (target.count > 0 || never_ran)
                line_add_target(line, target);
        }
        g_clear_pointer(&targets, g_array_unref);
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        multiply(instance->inlined->pdata[i], by, factor);
}

void instance_scale(FunctionInstance *instance, double factor)
{
    multiply(instance, scale, factor);
}

void instance_weigh(FunctionInstance *instance, double factor)
{
    multiply(instance, count_weigh, factor);
}

uint64_t instance_total(const FunctionInstance *instance)
{
    uint64_t total = 0;
    for (guint i = 0; i < instance->lines->len; i++)
        total = count_add(total, g_array_index(instance->lines, LineCount, i).count);
    for (guint i = 0; i < instance->inlined->len; i++)
        total = count_add(total, instance_total(instance->inlined->pdata[i]));
    return total;
}
