#include "depprof/verdict.h"

#include <string.h>

#include "depprof/runtime/blocking.h"

enum {
    MOST_NAMES_IN_REASON = 4,
    /* With fewer statements than this, waiting for another iteration costs more than it gains. */
    DOACROSS_WORK = 200,
};

const char *verdict_name(VerdictKind kind)
{
    return (const char *[]){"parallel", "parallel-with-clauses", "dependent", "unknown"}[kind];
}

const char *clause_name(ClauseKind kind)
{
    return (const char *[]){"private", "firstprivate", "lastprivate", "linear", "reduction"}[kind];
}

const char *dependence_name(DependenceKind kind)
{
    return (const char *[]){"flow", "anti", "output"}[kind];
}

/* Of exactly one ReductionOperator. */
static const char *operator_name(uint32_t operation, bool in_fortran)
{
    static const char *const names[][2] = {
        {"+", "+"},   {"*", "*"},    {"min", "min"},  {"max", "max"}, {"&", "iand"},
        {"|", "ior"}, {"^", "ieor"}, {"&&", ".and."}, {"||", ".or."},
    };
    return names[__builtin_ctz(operation)][in_fortran];
}

static void add_clause(Verdict *verdict, ClauseKind kind, const LoopVariable *variable,
                       bool by_hand)
{
    const char *label = loop_variable_label(variable->name);
    bool reduces = kind == CLAUSE_REDUCTION;
    const char *operation = reduces ? operator_name(variable->operators, verdict->in_fortran) : "";
    bool has_operand = (reduces || kind == CLAUSE_LINEAR) && *variable->operand;
    g_autofree char *text =
        g_strdup_printf("%s(%s%s%s%s)", clause_name(kind), operation, reduces ? ":" : "",
                        has_operand ? variable->operand : label,
                        !has_operand && variable->uses & USE_BEHIND_POINTER ? "[:]" : "");
    Clause clause = {
        .kind = kind,
        .variable = label,
        .operation = g_intern_string(operation),
        .text = g_intern_string(text),
        .reorders_floats = reduces && variable->uses & USE_FLOATING &&
                           variable->operators & (REDUCE_ADD | REDUCE_MULTIPLY),
        .by_hand = by_hand,
    };
    g_array_append_val(verdict->clauses, clause);
}

/* For a variable that neither blocks the loop nor is in doubt. */
static void add_clauses(Verdict *verdict, const LoopVariable *variable, bool needs_rewrite)
{
    uint32_t uses = variable->uses;
    if (uses & USE_STEPPED) {
        if (!(uses & USE_COUNTER))
            add_clause(verdict, CLAUSE_LINEAR, variable, uses & USE_NO_OPERAND);
        else if (uses & USE_COPY_OUT)
            add_clause(verdict, CLAUSE_LASTPRIVATE, variable, false);
    } else if (uses & USE_ACCUMULATED) {
        add_clause(verdict, CLAUSE_REDUCTION, variable, needs_rewrite || uses & USE_NO_OPERAND);
    } else if (uses & USE_REUSED) {
        if (uses & USE_COPY_IN)
            add_clause(verdict, CLAUSE_FIRSTPRIVATE, variable, needs_rewrite);
        if (uses & USE_COPY_OUT)
            add_clause(verdict, CLAUSE_LASTPRIVATE, variable, needs_rewrite);
        if (!(uses & (USE_COPY_IN | USE_COPY_OUT)))
            add_clause(verdict, CLAUSE_PRIVATE, variable, needs_rewrite);
    }
}

static char *describe_hazards(const Loop *loop)
{
    static const char *const texts[] = {
        "it does I/O",
        "it calls a function with hidden state",
        "it calls uninstrumented code",
        "other threads may take part",
        "it has an early exit",
        "it has an early exit: its data decide when it ends",
        "it uses inline assembly",
        "the run passed a limit of the profiler",
    };
    GString *text = g_string_new("");
    uint32_t hazards = loop->hazards;
    if (hazards & HAZARD_EARLY_EXIT)
        hazards &= ~HAZARD_UNCOUNTED;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (hazards & 1u << i)
            g_string_append_printf(text, "%s%s", text->len ? "; " : "", texts[i]);
    if (*loop->culprit)
        g_string_append_printf(text, " (see its call of %s)", loop->culprit);
    return g_string_free(text, false);
}

static char *describe_unsafe_value(const Loop *loop)
{
    for (size_t i = 0; i < loop->variables->len; i++) {
        const LoopVariable *variable = &g_array_index(loop->variables, LoopVariable, i);
        if (variable->uses & USE_UNSAFE_VALUE && variable->uses & USE_ACCUMULATED)
            return g_strdup_printf(variable->uses & USE_FLOATING &&
                                           variable->operators & (REDUCE_MIN | REDUCE_MAX)
                                       ? "%s met a NaN, so its value may depend on the order"
                                       : "%s was neither 0 nor 1, which a reduction would not keep",
                                   loop_variable_label(variable->name));
    }
    return NULL;
}

/* NULL if nothing stands against a loop that no variable blocks. */
static char *describe_doubt(const Loop *loop, VariableEffect worst)
{
    if (loop->hazards)
        return describe_hazards(loop);
    if (worst == EFFECT_DOUBTFUL || loop->unwatched)
        return g_strdup_printf("%s; profile it with --exhaustive, into a new database",
                               loop->unwatched
                                   ? "not all of its iterations were watched"
                                   : "it reuses a variable whose later reads were not all watched");
    if (loop->max_trips < 2)
        return g_strdup("too few iterations: it never ran twice in a row");
    const char *function = loop_instance_that_never_ran(loop);
    if (function)
        return g_strdup_printf("it is also compiled into %s, where it never ran twice in a row",
                               function);
    return describe_unsafe_value(loop);
}

static char *describe_names(const char *start, const GPtrArray *names)
{
    GString *text = g_string_new(start);
    for (size_t i = 0; i < MIN(names->len, MOST_NAMES_IN_REASON); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (names->len > MOST_NAMES_IN_REASON)
        g_string_append_printf(text, " and %u more", names->len - MOST_NAMES_IN_REASON);
    return g_string_free(text, false);
}

/* Doacross: all distances are above 1, or there is much work for each value that is waited for. */
static bool could_overlap(const Loop *loop, const GPtrArray *blockers)
{
    uint64_t nearest = UINT64_MAX, waits = 0;
    for (size_t i = 0; i < blockers->len; i++) {
        const Dependence *dependence = blockers->pdata[i];
        nearest = MIN(nearest, dependence->distance);
        if (dependence->kind == DEPENDENCE_FLOW)
            waits += dependence->count;
    }
    if (loop->hazards || !blockers->len || loop->iterations <= loop->unwatched)
        return false;
    double watched_work =
        (double)loop->work / loop->iterations * (loop->iterations - loop->unwatched);
    return nearest > 1 || (loop->work / loop->iterations >= DOACROSS_WORK &&
                           watched_work >= (double)waits * DOACROSS_WORK);
}

static const char *why_no_pragma(const Loop *loop, const GArray *clauses, bool in_fortran)
{
    if (loop->obstacles & OBSTACLE_PRIVATE_SOURCE)
        return "its source is withheld, because the program's owner may not read it";
    if (loop->obstacles & OBSTACLE_NOT_CANONICAL)
        return in_fortran ? "it is not a counted DO loop"
                          : "it does not have the form for (i = a; i < b; i += c)";
    for (size_t i = 0; i < clauses->len; i++)
        if (g_array_index(clauses, Clause, i).by_hand)
            return "OpenMP cannot name the memory of one of its clauses";
    for (size_t i = 0; i < loop->variables->len; i++)
        if (g_array_index(loop->variables, LoopVariable, i).uses & USE_LARGE)
            return "a thread's copy of one of its variables may not fit on that thread's stack";
    return NULL;
}

Verdict *verdict_new(const Loop *loop)
{
    Verdict *verdict = g_new0(Verdict, 1);
    verdict->clauses = g_array_new(false, false, sizeof(Clause));
    verdict->blockers = g_ptr_array_new();
    verdict->in_fortran = loop_syntax(loop) != SYNTAX_C;

    g_autoptr(GPtrArray) blocking = g_ptr_array_new();
    g_autoptr(GHashTable) is_blocking = g_hash_table_new(g_str_hash, g_str_equal);
    VariableEffect worst = EFFECT_HARMLESS;
    for (size_t i = 0; i < loop->variables->len; i++) {
        const LoopVariable *variable = &g_array_index(loop->variables, LoopVariable, i);
        VariableEffect effect = uses_effect(variable->uses, variable->operators);
        /* What was not watched might have called for other clauses, or for none. */
        if (!loop->unwatched && (effect == EFFECT_HARMLESS || effect == EFFECT_NEEDS_REWRITE))
            add_clauses(verdict, variable, effect == EFFECT_NEEDS_REWRITE);
        worst = MAX(worst, effect);
        char *label = (char *)loop_variable_label(variable->name);
        if (effect > EFFECT_DOUBTFUL && g_hash_table_add(is_blocking, label))
            g_ptr_array_add(blocking, label);
    }
    for (size_t i = 0; i < loop->dependences->len; i++) {
        Dependence *dependence = &g_array_index(loop->dependences, Dependence, i);
        if (dependence->carried && g_hash_table_contains(is_blocking, dependence->variable))
            g_ptr_array_add(verdict->blockers, dependence);
    }

    if (worst > EFFECT_DOUBTFUL && !(loop->hazards & HAZARDS_THAT_HIDE_ACCESSES)) {
        verdict->kind = VERDICT_DEPENDENT;
        verdict->reason = describe_names(
            worst == EFFECT_BLOCKS ? "iterations depend on each other through "
                                   : "no clause can give each thread the copy that it needs of ",
            blocking);
        verdict->doacross = could_overlap(loop, verdict->blockers);
    } else if ((verdict->reason = describe_doubt(loop, worst))) {
        verdict->kind = VERDICT_UNKNOWN;
    } else {
        verdict->kind = verdict->clauses->len ? VERDICT_WITH_CLAUSES : VERDICT_PARALLEL;
        verdict->reason = g_strdup("");
    }
    verdict->no_pragma = why_no_pragma(loop, verdict->clauses, verdict->in_fortran);
    return verdict;
}

void verdict_free(Verdict *verdict)
{
    if (!verdict)
        return;
    g_free(verdict->reason);
    g_array_unref(verdict->clauses);
    g_ptr_array_unref(verdict->blockers);
    g_free(verdict);
}
