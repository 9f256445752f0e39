#include "depprof/openmp/clauses.h"

#include <inttypes.h>
#include <string.h>

#include "depprof/openmp/c_header.h"

enum {
    /* Taking a chunk costs a contended atomic operation. */
    WORK_PER_CHUNK = 10000,
    LEAST_CHUNKS = 32,
};

static bool is_index(const Loop *loop, const Clause *clause)
{
    for (guint i = 0; i < loop->variables->len; i++) {
        const LoopVariable *variable = &g_array_index(loop->variables, LoopVariable, i);
        if (variable->uses & USE_COUNTER && variable->name == clause->variable)
            return true;
    }
    return false;
}

/* A module of any file may have declared the variable, or passed it on under another name. */
static bool is_declared(const FortranText *text, uint32_t line, const GPtrArray *modules,
                        FortranDeclaration kind, const char *name)
{
    for (guint i = 0; i < modules->len; i++)
        if (modules->pdata[i] != text &&
            fortran_declares(modules->pdata[i], UINT32_MAX, kind, name))
            return true;
    return fortran_declares(text, line, kind, name);
}

const char *clauses_obstacle(const Finding *finding, const ParsedSource *source,
                             const DirectiveSite *site, const GPtrArray *modules)
{
    const GArray *clauses = finding->verdict->clauses;
    uint32_t line = finding->loop->id.place.line;
    for (guint i = 0; i < clauses->len; i++) {
        const Clause *clause = &g_array_index(clauses, Clause, i);
        const char *name = clause->variable;
        if (source->fortran && clause->kind != CLAUSE_REDUCTION &&
            is_declared(source->fortran, line, modules, FORTRAN_NAMELIST, name))
            return "OpenMP gives no thread a copy of a variable that is in a namelist";
        if (source->fortran && is_declared(source->fortran, line, modules, FORTRAN_RENAME, name))
            return "a use statement renames the variable of one of its clauses";
        if (is_index(finding->loop, clause) && finding->loop->min_trips == 0)
            return "its index is read afterwards, and OpenMP leaves that unset if no iteration "
                   "runs";
        /* Fortran reads a loop's bounds before it makes any copy. */
        if (source->c && !is_index(finding->loop, clause) &&
            c_header_mentions(source->c, c_token_from(source->c, site->offset), name))
            return "its header reads a variable of which each thread would have its own copy";
    }
    return NULL;
}

/* If no iteration runs, lastprivate still copies out, and so needs something copied in. */
static bool lacks_copy_in(const Finding *finding, const Clause *clause)
{
    const GArray *clauses = finding->verdict->clauses;
    for (guint i = 0; i < clauses->len; i++)
        if (g_array_index(clauses, Clause, i).kind == CLAUSE_FIRSTPRIVATE &&
            g_array_index(clauses, Clause, i).variable == clause->variable)
            return false;
    return clause->kind == CLAUSE_LASTPRIVATE && !is_index(finding->loop, clause);
}

/* Joins the list of an earlier clause that opens alike, as with "private(" or "reduction(+:". */
static void add_clause(GPtrArray *texts, ClauseKind kind, const char *text)
{
    size_t opening = strcspn(text, kind == CLAUSE_REDUCTION ? ":" : "(") + 1;
    for (guint i = 0; i < texts->len; i++) {
        bool has_step =
            kind == CLAUSE_LINEAR && (strchr(text, ':') || strchr(texts->pdata[i], ':'));
        if (has_step || strncmp(texts->pdata[i], text, opening) != 0)
            continue;
        g_autofree char *earlier = texts->pdata[i];
        texts->pdata[i] =
            g_strdup_printf("%.*s, %s", (int)strlen(earlier) - 1, earlier, text + opening);
        return;
    }
    g_ptr_array_add(texts, g_strdup(text));
}

char *clauses_remark(const Finding *finding)
{
    const GArray *clauses = finding->verdict->clauses;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < clauses->len; i++)
        if (g_array_index(clauses, Clause, i).reorders_floats)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   g_array_index(clauses, Clause, i).variable);
    if (names->len == 0)
        return NULL;
    return g_strdup_printf(
        "Threads reorder the floating-point reduction of %s: rounding may differ.", names->str);
}

static char *schedule_for(const Finding *finding)
{
    const Loop *loop = finding->loop;
    uint64_t each = MAX(loop->work / MAX(loop->iterations, 1), 1);
    uint64_t trips = loop->iterations / MAX(loop->entries, 1), chunk = 1;
    while (chunk * each < WORK_PER_CHUNK && 2 * chunk * LEAST_CHUNKS <= trips)
        chunk *= 2;
    /* A dynamic schedule would give each thread another part of a sum in every run. */
    g_autofree char *reorders_floats = clauses_remark(finding);
    return g_strdup_printf("schedule(%s,%" PRIu64 ")", reorders_floats ? "static" : "dynamic",
                           chunk);
}

char *clauses_text(const Finding *finding, bool is_uneven)
{
    const GArray *clauses = finding->verdict->clauses;
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (ClauseKind kind = 0; kind <= CLAUSE_REDUCTION; kind++) {
        for (guint i = 0; i < clauses->len; i++)
            if (g_array_index(clauses, Clause, i).kind == kind)
                add_clause(texts, kind, g_array_index(clauses, Clause, i).text);
        for (guint i = 0; kind == CLAUSE_FIRSTPRIVATE && i < clauses->len; i++) {
            const Clause *clause = &g_array_index(clauses, Clause, i);
            g_autofree char *text = g_strdup_printf("firstprivate(%s)", clause->variable);
            if (lacks_copy_in(finding, clause))
                add_clause(texts, kind, text);
        }
    }
    if (is_uneven)
        g_ptr_array_add(texts, schedule_for(finding));
    g_ptr_array_add(texts, NULL);
    return g_strjoinv(" ", (char **)texts->pdata);
}
