#include "base/loop.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/compare.h"

const char *loop_variable_label(const char *name)
{
    return g_intern_string(name + (*name == '*'));
}

Loop *loop_new(LoopId id)
{
    Loop *loop = g_new0(Loop, 1);
    loop->id = id;
    loop->function = loop->culprit = g_intern_string("");
    loop->parents = g_array_new(false, false, sizeof(LoopId));
    loop->dependences = g_array_new(false, false, sizeof(Dependence));
    loop->variables = g_array_new(false, false, sizeof(LoopVariable));
    return loop;
}

void loop_free(Loop *loop)
{
    if (!loop)
        return;
    g_array_unref(loop->parents);
    g_array_unref(loop->dependences);
    g_array_unref(loop->variables);
    g_free(loop);
}

GPtrArray *loops_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)loop_free);
}

static int compare_places(const SourcePlace *left, const SourcePlace *right)
{
    return strcmp(left->file, right->file)
               ?: COMPARE(left->line, right->line) ?: COMPARE(left->column, right->column);
}

int loop_id_compare(const LoopId *left, const LoopId *right)
{
    return compare_places(&left->place, &right->place) ?: strcmp(left->hash, right->hash);
}

static int compare_loops(const void *left, const void *right)
{
    return loop_id_compare(&(*(Loop *const *)left)->id, &(*(Loop *const *)right)->id);
}

static int compare_dependences(const void *a, const void *b)
{
    const Dependence *left = a, *right = b;
    int order = COMPARE(right->carried, left->carried) ?: strcmp(left->variable, right->variable);
    order = order ?: COMPARE(left->kind, right->kind);
    order = order ?: compare_places(&left->sink, &right->sink);
    return order ?: compare_places(&left->source, &right->source);
}

static int compare_variables(const void *left, const void *right)
{
    return strcmp(((const LoopVariable *)left)->name, ((const LoopVariable *)right)->name);
}

/* A choice that does not depend on the order of the runs. */
static const char *either(const char *left, const char *right)
{
    return !*left || (*right && strcmp(right, left) < 0) ? right : left;
}

static void add_dependence(void *to, const void *from)
{
    Dependence *sum = to;
    const Dependence *more = from;
    sum->count += more->count;
    if (!sum->distance || (more->distance && more->distance < sum->distance))
        sum->distance = more->distance;
}

static void add_variable(void *to, const void *from)
{
    LoopVariable *sum = to;
    const LoopVariable *more = from;
    sum->uses |= more->uses;
    sum->operators |= more->operators;
    if (*sum->operand && *more->operand && strcmp(sum->operand, more->operand) != 0)
        sum->uses |= USE_NO_OPERAND | USE_UNEVEN;
    sum->operand = either(sum->operand, more->operand);
}

/* Sorts the array, and keeps one item for each key. `add` adds the others to it, or is NULL. */
static void fold(GArray *array, GCompareFunc compare, void (*add)(void *, const void *))
{
    g_array_sort(array, compare);
    size_t size = g_array_get_element_size(array), kept = 0;
    for (size_t i = 0; i < array->len; i++) {
        char *item = array->data + i * size;
        if (!kept || compare(array->data + (kept - 1) * size, item) != 0)
            memmove(array->data + kept++ * size, item, size);
        else if (add)
            add(array->data + (kept - 1) * size, item);
    }
    g_array_set_size(array, kept);
}

static void add_loop(Loop *sum, const Loop *more)
{
    sum->function = either(sum->function, more->function);
    sum->culprit = either(sum->culprit, more->culprit);
    if (more->entries)
        sum->min_trips = sum->entries ? MIN(sum->min_trips, more->min_trips) : more->min_trips;
    sum->max_trips = MAX(sum->max_trips, more->max_trips);
    sum->runs += more->runs;
    sum->entries += more->entries;
    sum->iterations += more->iterations;
    sum->unwatched += more->unwatched;
    sum->work += more->work;
    sum->run_work += more->run_work;
    sum->hazards |= more->hazards;
    sum->calls |= more->calls;
    sum->obstacles |= more->obstacles;
    g_array_append_vals(sum->parents, more->parents->data, more->parents->len);
    g_array_append_vals(sum->dependences, more->dependences->data, more->dependences->len);
    g_array_append_vals(sum->variables, more->variables->data, more->variables->len);
}

void loops_normalize(GPtrArray *loops)
{
    g_ptr_array_sort(loops, compare_loops);
    size_t kept = 0;
    for (size_t i = 0; i < loops->len; i++) {
        Loop *loop = g_steal_pointer(&loops->pdata[i]);
        if (kept && compare_loops(&loops->pdata[kept - 1], &loop) == 0) {
            add_loop(loops->pdata[kept - 1], loop);
            loop_free(loop);
        } else {
            loops->pdata[kept++] = loop;
        }
    }
    g_ptr_array_set_size(loops, kept);
    for (size_t i = 0; i < loops->len; i++) {
        Loop *loop = loops->pdata[i];
        fold(loop->parents, (GCompareFunc)loop_id_compare, NULL);
        fold(loop->dependences, compare_dependences, add_dependence);
        fold(loop->variables, compare_variables, add_variable);
    }
}

void loops_add(GPtrArray *sum, const GPtrArray *more)
{
    for (size_t i = 0; i < more->len; i++) {
        const Loop *loop = more->pdata[i];
        Loop *copy = loop_new(loop->id);
        add_loop(copy, loop);
        g_ptr_array_add(sum, copy);
    }
    loops_normalize(sum);
}

Loop *loops_find(const GPtrArray *loops, const LoopId *id)
{
    const Loop wanted = {.id = *id}, *key = &wanted;
    Loop **found =
        loops->len ? bsearch(&key, loops->pdata, loops->len, sizeof(Loop *), compare_loops) : NULL;
    return found ? *found : NULL;
}

/* No variable's name begins with this. */
#define INSTANCE_PREFIX "@"

void loop_note_instance(Loop *loop, const char *function, bool ran)
{
    g_autofree char *name = g_strconcat(INSTANCE_PREFIX, function, NULL);
    LoopVariable entry = {g_intern_string(name), USE_INSTANCE | (ran ? USE_INSTANCE_RAN : 0), 0,
                          g_intern_string("")};
    g_array_append_val(loop->variables, entry);
}

const char *loop_instance_that_never_ran(const Loop *loop)
{
    for (guint i = 0; i < loop->variables->len; i++) {
        const LoopVariable *entry = &g_array_index(loop->variables, LoopVariable, i);
        if ((entry->uses & (USE_INSTANCE | USE_INSTANCE_RAN)) == USE_INSTANCE)
            return entry->name + g_str_has_prefix(entry->name, INSTANCE_PREFIX);
    }
    return NULL;
}

Syntax loop_syntax(const Loop *loop)
{
    for (Syntax syntax = 0; syntax < SYNTAXES; syntax++)
        if (loop->obstacles & SYNTAX_BIT(syntax))
            return syntax;
    return source_syntax(loop->id.place.file);
}

const char *loop_source_hash(const void *contents, size_t size)
{
    char hex[17];
    g_snprintf(hex, sizeof hex, "%016" PRIx64, (uint64_t)XXH3_64bits(contents, size));
    return g_intern_string(hex);
}
