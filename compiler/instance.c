#include "compiler/instance.h"

#include <string.h>

#include "base/compare.h"

static void line_clear(void *data)
{
    LineCount *line = data;
    g_clear_pointer(&line->targets, g_array_unref);
}

Instance *instance_new(const char *name, const char *file, uint32_t decl_line)
{
    Instance *instance = g_new(Instance, 1);
    *instance = (Instance){
        .name = g_intern_string(name),
        .file = g_intern_string(file),
        .decl_line = decl_line,
        .lines = g_array_new(FALSE, FALSE, sizeof(LineCount)),
        .inlined = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free),
    };
    g_array_set_clear_func(instance->lines, line_clear);
    return instance;
}

void instance_free(Instance *instance)
{
    if (!instance)
        return;
    g_array_unref(instance->lines);
    g_ptr_array_unref(instance->inlined);
    g_free(instance);
}

static int position_compare(Position a, Position b)
{
    return COMPARE(a.line, b.line) ?: COMPARE(a.discriminator, b.discriminator);
}

LineCount *instance_line(Instance *instance, Position position)
{
    guint low = 0, high = instance->lines->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        LineCount *line = &g_array_index(instance->lines, LineCount, middle);
        int order = position_compare(line->position, position);
        if (order == 0)
            return line;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    LineCount line = {.position = position};
    g_array_insert_val(instance->lines, low, line);
    return &g_array_index(instance->lines, LineCount, low);
}

Instance *instance_inlined(Instance *instance, Position call, const char *name, const char *file,
                           uint32_t decl_line)
{
    guint low = 0, high = instance->inlined->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        Instance *callee = instance->inlined->pdata[middle];
        int order = position_compare(callee->call, call) ?: strcmp(callee->name, name);
        if (order == 0)
            return callee;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    Instance *callee = instance_new(name, file, decl_line);
    callee->call = call;
    g_ptr_array_insert(instance->inlined, (gint)low, callee);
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

static uint64_t count_max(uint64_t a, uint64_t b)
{
    return MAX(a, b);
}

static void merge(Instance *instance, const Instance *from, uint64_t (*join)(uint64_t, uint64_t))
{
    instance->bytes = count_add(instance->bytes, from->bytes);
    instance->head = join(instance->head, from->head);
    for (guint i = 0; i < from->lines->len; i++) {
        const LineCount *source = &g_array_index(from->lines, LineCount, i);
        LineCount *line = instance_line(instance, source->position);
        line->count = join(line->count, source->count);
        line_add_targets(line, source);
    }
    for (guint i = 0; i < from->inlined->len; i++) {
        const Instance *callee = from->inlined->pdata[i];
        merge(
            instance_inlined(instance, callee->call, callee->name, callee->file, callee->decl_line),
            callee, join);
    }
}

void instance_add(Instance *instance, const Instance *from)
{
    merge(instance, from, count_add);
}

void instance_cover(Instance *instance, const Instance *from)
{
    merge(instance, from, count_max);
}

static void scale(uint64_t *count, double factor)
{
    *count = count_from_weight((double)*count * factor);
}

void instance_scale(Instance *instance, double factor)
{
    scale(&instance->head, factor);
    scale(&instance->bytes, factor);
    for (guint i = 0; i < instance->lines->len; i++) {
        LineCount *line = &g_array_index(instance->lines, LineCount, i);
        scale(&line->count, factor);
        GArray *targets = g_steal_pointer(&line->targets);
        for (guint j = 0; targets && j < targets->len; j++) {
            CallTarget target = g_array_index(targets, CallTarget, j);
            scale(&target.count, factor);
            if (target.count > 0)
                line_add_target(line, target);
        }
        g_clear_pointer(&targets, g_array_unref);
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        instance_scale(instance->inlined->pdata[i], factor);
}

uint64_t instance_total(const Instance *instance)
{
    uint64_t total = 0;
    for (guint i = 0; i < instance->lines->len; i++)
        total = count_add(total, g_array_index(instance->lines, LineCount, i).count);
    for (guint i = 0; i < instance->inlined->len; i++)
        total = count_add(total, instance_total(instance->inlined->pdata[i]));
    return total;
}
