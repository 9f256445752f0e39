#include "compiler/copies.h"

static Position base_of(Position position)
{
    return (Position){position.line, discriminator_base(position.discriminator)};
}

static void join_lines(Instance *instance)
{
    g_autoptr(Instance) joined = instance_new("", "", 0);
    for (guint i = 0; i < instance->lines->len; i++) {
        const LineCount *copy = &g_array_index(instance->lines, LineCount, i);
        LineCount *line = instance_line(joined, base_of(copy->position));
        uint32_t multiplicity = discriminator_multiplicity(copy->position.discriminator);
        line->count = count_add(line->count, count_multiply(copy->count, multiplicity));
        line_add_targets(line, copy);
    }
    GArray *copies = instance->lines;
    instance->lines = joined->lines;
    joined->lines = copies;
}

void instance_join_copies(Instance *instance)
{
    join_lines(instance);
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    for (guint i = instance->inlined->len; i-- > 0;) {
        Instance *callee = instance->inlined->pdata[i];
        instance_join_copies(callee);
        if (callee->call.discriminator != base_of(callee->call).discriminator)
            g_ptr_array_add(copies, g_ptr_array_steal_index(instance->inlined, i));
    }
    for (guint i = 0; i < copies->len; i++) {
        const Instance *copy = copies->pdata[i];
        instance_add(instance_inlined(instance, base_of(copy->call), copy->name, copy->file,
                                      copy->decl_line),
                     copy);
    }
}
