#include "compiler/discriminators.h"

#include "base/error.h"

enum {
    SHORT_BITS = 7,
    LONG_BITS = 14,
    LONG_FLAG = 0x40,
    FLOW_SENSITIVE_BASE_MASK = 0xff,
    PROBE_TAG = 7,
    PROBE_TYPE_SHIFT = 26,
};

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

/* Nothing else tells which files of a program had -enable-fs-discriminator. */
static bool is_flow_sensitive(uint32_t discriminator)
{
    LlvmDiscriminator parts = llvm_discriminator_decode(discriminator);
    uint64_t packed =
        put_component(parts.base, put_component(parts.repeats, put_component(parts.copy, 0)));
    return packed != discriminator && !is_probe(discriminator);
}

static bool has_any(const Instance *instance, bool (*test)(uint32_t discriminator))
{
    for (guint i = 0; i < instance->lines->len; i++)
        if (test(g_array_index(instance->lines, LineCount, i).position.discriminator))
            return true;
    for (guint i = 0; i < instance->inlined->len; i++) {
        const Instance *callee = instance->inlined->pdata[i];
        if (test(callee->call.discriminator) || has_any(callee, test))
            return true;
    }
    return false;
}

static Position packed_base(Position position)
{
    return (Position){position.line,
                      put_component(position.discriminator & FLOW_SENSITIVE_BASE_MASK, 0)};
}

static void add_copies(Instance *sum, const Instance *from)
{
    sum->head = count_add(sum->head, from->head);
    sum->bytes = count_add(sum->bytes, from->bytes);
    for (guint i = 0; i < from->lines->len; i++) {
        const LineCount *copy = &g_array_index(from->lines, LineCount, i);
        LineCount *line = instance_line(sum, packed_base(copy->position));
        line->count = count_add(line->count, copy->count);
        line_add_targets(line, copy);
    }
    for (guint i = 0; i < from->inlined->len; i++) {
        const Instance *callee = from->inlined->pdata[i];
        add_copies(instance_inlined(sum, packed_base(callee->call), callee->name, callee->file,
                                    callee->decl_line),
                   callee);
    }
}

static uint64_t runs_of(const LineCount *line, Producer producer)
{
    uint32_t repeats = llvm_discriminator_decode(line->position.discriminator).repeats;
    return producer == PRODUCER_OTHER && repeats ? count_multiply(line->count, repeats)
                                                 : line->count;
}

static void add_plain_lines(Instance *sum, const Instance *from, Producer producer)
{
    sum->head = count_add(sum->head, from->head);
    sum->bytes = count_add(sum->bytes, from->bytes);
    const LineCount *lines = (const LineCount *)from->lines->data;
    for (guint first = 0, end = 0; first < from->lines->len; first = end) {
        uint64_t runs = runs_of(&lines[first], producer);
        bool has_one_count = true;
        for (; end < from->lines->len && lines[end].position.line == lines[first].position.line;
             end++)
            has_one_count &= runs_of(&lines[end], producer) == runs;
        if (!has_one_count)
            continue;
        LineCount *line = instance_line(sum, (Position){lines[first].position.line, 0});
        line->count = count_add(line->count, runs);
        for (guint i = first; i < end; i++)
            line_add_targets(line, &lines[i]);
    }
    for (guint i = 0; i < from->inlined->len; i++) {
        const Instance *callee = from->inlined->pdata[i];
        add_plain_lines(instance_inlined(sum, (Position){callee->call.line, 0}, callee->name,
                                         callee->file, callee->decl_line),
                        callee, producer);
    }
}

/* Puts an empty body in its place. */
static Instance *take_body(Function *function)
{
    Instance *body = function->body;
    function->body = instance_new(body->name, body->file, body->decl_line);
    return body;
}

static bool add_flow_sensitive_copies(Feedback *feedback, GError **error)
{
    Function *functions = (Function *)feedback->functions->data;
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < feedback->functions->len; i++)
        if (functions[i].producer == PRODUCER_OTHER &&
            has_any(functions[i].body, is_flow_sensitive))
            g_hash_table_add(units, (void *)functions[i].unit);
    for (guint i = 0; i < feedback->functions->len; i++) {
        if (g_hash_table_contains(units, functions[i].unit)) {
            g_autoptr(Instance) copies = take_body(&functions[i]);
            add_copies(functions[i].body, copies);
        } else if (has_any(functions[i].body, is_probe)) {
            return fail(
                error,
                "%s was built with pseudo-probes, which hide how often a line ran; build it "
                "without -fpseudo-probe-for-profiling, and record again",
                functions[i].unit);
        }
    }
    return true;
}

bool feedback_fit_discriminators(Feedback *feedback, Producer reader, GError **error)
{
    if (!add_flow_sensitive_copies(feedback, error))
        return false;
    for (guint i = 0; i < feedback->functions->len; i++) {
        Function *function = &g_array_index(feedback->functions, Function, i);
        if (producer_differs(feedback_producer(feedback, function), reader)) {
            g_autoptr(Instance) foreign = take_body(function);
            add_plain_lines(function->body, foreign, function->producer);
        }
    }
    return true;
}

double feedback_share_of_other(const Feedback *feedback, Producer reader)
{
    double all = 0, of_other = 0;
    for (guint i = 0; i < feedback->functions->len; i++) {
        const Function *function = &g_array_index(feedback->functions, Function, i);
        double weight = (double)instance_total(function->body);
        all += weight;
        of_other += producer_differs(feedback_producer(feedback, function), reader) ? weight : 0;
    }
    return of_other / (all ?: 1);
}
