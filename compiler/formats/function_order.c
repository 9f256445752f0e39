/*
 * Call-chain clustering, after Ottoni and Maher. From the hottest function down, each one's cluster
 * is appended to that of its commonest caller, unless they would no longer fit a few pages. The
 * clusters are then laid out by their heat for each byte.
 */
#include "compiler/formats/function_order.h"

#include "base/compare.h"

enum {
    MAX_FUNCTIONS = 4000, /* a linker tries each pattern on each section */
    /* A profile has no sizes, so the lines of a function stand for its bytes. */
    MAX_CLUSTER_LINES = 1000,
};

typedef struct Placed {
    const char *name;
    double heat, lines; /* of the whole cluster, if it leads one */
    struct Placed *caller, *leader, *next, *last;
    uint64_t calls; /* by that caller */
} Placed;

static void measure(Placed *function, const FunctionInstance *instance)
{
    function->heat += (double)instance->bytes;
    function->lines += instance->lines->len;
    for (guint i = 0; i < instance->inlined->len; i++)
        measure(function, instance->inlined->pdata[i]);
}

static void note_calls(Placed *caller, const FunctionInstance *instance, GHashTable *by_name)
{
    for (guint i = 0; i < instance->lines->len; i++) {
        const GArray *targets = g_array_index(instance->lines, LineCount, i).targets;
        for (guint j = 0; targets && j < targets->len; j++) {
            const CallTarget *target = &g_array_index(targets, CallTarget, j);
            Placed *callee = g_hash_table_lookup(by_name, target->name);
            if (callee && callee != caller && target->count > callee->calls) {
                callee->caller = caller;
                callee->calls = target->count;
            }
        }
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        note_calls(caller, instance->inlined->pdata[i], by_name);
}

static void join_caller(Placed *function)
{
    Placed *first = function->caller ? function->caller->leader : NULL, *second = function->leader;
    if (!first || first == second || first->lines + second->lines > MAX_CLUSTER_LINES)
        return;
    first->heat += second->heat;
    first->lines += second->lines;
    first->last->next = second;
    first->last = second->last;
    for (Placed *member = second; member; member = member->next)
        member->leader = first;
}

static int densest_first(const void *left, const void *right)
{
    const Placed *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->heat / b->lines, a->heat / a->lines);
}

/* Any other character might mean something in a script. */
static bool is_plain(const char *name)
{
    return g_regex_match_simple("^[A-Za-z0-9_]+$", name, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

GBytes *function_order_write(const ModuleProfile *profile, GError **error)
{
    if (!module_profile_require_functions(profile, error))
        return NULL;
    g_autoptr(GPtrArray) bodies = module_profile_by_name(profile), order = g_ptr_array_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    g_autofree Placed *functions = g_new(Placed, bodies->len);
    for (guint i = 0; i < bodies->len; i++) {
        const FunctionInstance *body = bodies->pdata[i];
        functions[i] =
            (Placed){body->name, .lines = 1, .leader = &functions[i], .last = &functions[i]};
        measure(&functions[i], body);
        g_hash_table_insert(by_name, (void *)body->name, &functions[i]);
        g_ptr_array_add(order, &functions[i]);
    }
    for (guint i = 0; i < bodies->len; i++)
        note_calls(&functions[i], bodies->pdata[i], by_name);
    g_ptr_array_sort(order, densest_first);
    for (guint i = 0; i < order->len; i++)
        join_caller(order->pdata[i]);
    g_ptr_array_sort(order, densest_first);

    GString *script = g_string_new("SECTIONS {\n  .text.sampled : {\n");
    for (guint i = 0, listed = 0; i < order->len; i++) {
        const Placed *leader = order->pdata[i];
        for (const Placed *each = leader; each && each->leader == leader; each = each->next)
            if (is_plain(each->name) && listed++ < MAX_FUNCTIONS)
                g_string_append_printf(script,
                                       "    *(.text.%s .text.%s.* .text.hot.%s .text.hot.%s.*)\n",
                                       each->name, each->name, each->name, each->name);
    }
    return g_string_free_to_bytes(g_string_append(script, "  }\n} INSERT BEFORE .text;\n"));
}
