#include "compiler/lines/discriminators.h"

enum {
    SHORT_BITS = 7,
    LONG_BITS = 14,
    LONG_FLAG = 0x40,
    FLOW_SENSITIVE_BASE_MASK = 0xff,
    PROBE_TAG = 7,
    PROBE_TYPE_SHIFT = 26,
    PROBE_HAS_BASE = 1 << 28,
    PROBE_BASE_SHIFT = 16,
    PROBE_BASE_MASK = 7,
};

static LineLocation gcc_base(const FunctionInstance *instance G_GNUC_UNUSED, LineLocation location,
                             uint32_t *multiplier)
{
    *multiplier = gcc_discriminator_multiplicity(location.discriminator);
    return (LineLocation){location.line, gcc_discriminator_base(location.discriminator)};
}

void gcc_discriminators_reduce(FunctionInstance *instance)
{
    instance_relocate(instance, gcc_base, JOIN_SUM);
}

/*
 * Clang packs its three numbers from the low end, and leaves out zeros at the end. A set bit is the
 * number 0. Otherwise five bits follow, and then a flag that seven higher ones do too.
 */
static uint32_t take_component(uint32_t *bits)
{
    uint32_t all = *bits;
    if (all & 1) {
        *bits >>= 1;
        return 0;
    }
    bool is_long = all & LONG_FLAG;
    *bits >>= is_long ? LONG_BITS : SHORT_BITS;
    return (all >> 1 & 0x1f) | (is_long ? all >> 2 & 0xfe0 : 0);
}

/* Puts it below the components that follow it. */
static uint64_t put_component(uint32_t number, uint64_t rest)
{
    if (number == 0)
        return rest ? rest << 1 | 1 : 0;
    if (number <= 0x1f)
        return rest << SHORT_BITS | number << 1;
    return rest << LONG_BITS | (number & 0xfe0) << 2 | LONG_FLAG | (number & 0x1f) << 1;
}

LlvmDiscriminator llvm_discriminator_decode(uint32_t discriminator)
{
    LlvmDiscriminator parts;
    parts.base = take_component(&discriminator);
    parts.repeats = take_component(&discriminator);
    parts.copy = take_component(&discriminator);
    return parts;
}

static bool is_probe(uint32_t discriminator)
{
    return (discriminator & PROBE_TAG) == PROBE_TAG && discriminator >> PROBE_TYPE_SHIFT;
}

/*
 * DWARF does not say which units had -enable-fs-discriminator. But those have discriminators that
 * the usual encoding would never give.
 */
static bool is_flow_sensitive(uint32_t discriminator)
{
    LlvmDiscriminator parts = llvm_discriminator_decode(discriminator);
    uint64_t packed =
        put_component(parts.base, put_component(parts.repeats, put_component(parts.copy, 0)));
    return packed != discriminator && !is_probe(discriminator);
}

static bool has_any(const FunctionInstance *instance, bool (*test)(uint32_t discriminator))
{
    for (guint i = 0; i < instance->lines->len; i++)
        if (test(g_array_index(instance->lines, LineCount, i).location.discriminator))
            return true;
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        if (test(callee->call.discriminator) || has_any(callee, test))
            return true;
    }
    return false;
}

static LineLocation flow_sensitive_base(const FunctionInstance *instance G_GNUC_UNUSED,
                                        LineLocation location, uint32_t *multiplier)
{
    *multiplier = 1;
    return (LineLocation){location.line,
                          put_component(location.discriminator & FLOW_SENSITIVE_BASE_MASK, 0)};
}

/* A call has its probe in place of a discriminator. From Clang 19 a small base fits beside it. */
static LineLocation without_probe(const FunctionInstance *instance G_GNUC_UNUSED,
                                  LineLocation location, uint32_t *multiplier)
{
    *multiplier = 1;
    uint32_t bits = location.discriminator;
    uint32_t base = bits & PROBE_HAS_BASE ? bits >> PROBE_BASE_SHIFT & PROBE_BASE_MASK : 0;
    return is_probe(bits) ? (LineLocation){location.line, put_component(base, 0)} : location;
}

static uint64_t runs_of(const LineCount *line, Producer producer)
{
    uint32_t repeats = llvm_discriminator_decode(line->location.discriminator).repeats;
    return producer == PRODUCER_OTHER && repeats ? count_multiply(line->count, repeats)
                                                 : line->count;
}

/* Takes the lines whose blocks all have one count, and which therefore need no discriminator. */
static void add_plain_lines(FunctionInstance *sum, const FunctionInstance *from, Producer producer)
{
    sum->head = count_add(sum->head, from->head);
    sum->bytes = count_add(sum->bytes, from->bytes);
    const LineCount *lines = (const LineCount *)from->lines->data;
    for (guint first = 0, end = 0; first < from->lines->len; first = end) {
        uint64_t runs = runs_of(&lines[first], producer);
        bool has_one_count = true;
        for (; end < from->lines->len && lines[end].location.line == lines[first].location.line;
             end++)
            has_one_count &= runs_of(&lines[end], producer) == runs;
        if (!has_one_count)
            continue;
        LineCount *line = instance_line(sum, (LineLocation){lines[first].location.line, 0});
        line->count = count_add(line->count, runs);
        for (guint i = first; i < end; i++)
            line_add_targets(line, &lines[i]);
    }
    for (guint i = 0; i < from->inlined->len; i++) {
        const FunctionInstance *callee = from->inlined->pdata[i];
        add_plain_lines(instance_inlined(sum, (LineLocation){callee->call.line, 0}, callee->name,
                                         callee->file, callee->decl_line),
                        callee, producer);
    }
}

static void restore_bases(ModuleProfile *profile)
{
    ProfiledFunction *functions = (ProfiledFunction *)profile->functions->data;
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->functions->len; i++)
        if (functions[i].producer == PRODUCER_OTHER &&
            has_any(functions[i].body, is_flow_sensitive))
            g_hash_table_add(units, (void *)functions[i].unit);
    for (guint i = 0; i < profile->functions->len; i++) {
        if (functions[i].producer != PRODUCER_GCC && has_any(functions[i].body, is_probe))
            instance_relocate(functions[i].body, without_probe, JOIN_MAX);
        if (g_hash_table_contains(units, functions[i].unit))
            instance_relocate(functions[i].body, flow_sensitive_base, JOIN_SUM);
    }
}

bool discriminators_fit(ModuleProfile *profile, Producer reader, GError **error G_GNUC_UNUSED)
{
    restore_bases(profile);
    for (guint i = 0; i < profile->functions->len; i++) {
        ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        if (producer_differs(module_profile_producer(profile, function), reader)) {
            g_autoptr(FunctionInstance) old = function->body;
            function->body = instance_new(old->name, old->file, old->decl_line);
            add_plain_lines(function->body, old, function->producer);
        }
    }
    return true;
}

double discriminators_share_of_other(const ModuleProfile *profile, Producer reader)
{
    double all = 0, of_other = 0;
    for (guint i = 0; i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        double weight = (double)instance_total(function->body);
        all += weight;
        of_other +=
            producer_differs(module_profile_producer(profile, function), reader) ? weight : 0;
    }
    return of_other / (all ?: 1);
}
