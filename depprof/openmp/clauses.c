#include "depprof/openmp/clauses.h"

#include <inttypes.h>
#include <string.h>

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
static bool is_declared_so(bool (*has)(const SiteFinder *, uint32_t, const char *),
                           const SiteFinder *finder, uint32_t line, const GPtrArray *modules,
                           const char *name)
{
    for (guint i = 0; i < modules->len; i++)
        if (modules->pdata[i] != finder && has(modules->pdata[i], UINT32_MAX, name))
            return true;
    return has(finder, line, name);
}

static const char *fortran_obstacle(const Clause *clause, const SiteFinder *finder, uint32_t line,
                                    const GPtrArray *modules)
{
    if (clause->kind != CLAUSE_REDUCTION &&
        is_declared_so(site_has_in_namelist, finder, line, modules, clause->variable))
        return "OpenMP gives no thread a copy of a variable that is in a namelist";
    if (is_declared_so(site_renames, finder, line, modules, clause->variable))
        return "a use statement renames the variable of one of its clauses";
    return NULL;
}

const char *clauses_obstacle(const Finding *finding, const SiteFinder *finder, const Site *site,
                             const GPtrArray *modules)
{
    const GArray *clauses = finding->verdict->clauses;
    for (guint i = 0; i < clauses->len; i++) {
        const Clause *clause = &g_array_index(clauses, Clause, i);
        const char *obstacle =
            finding->verdict->in_fortran
                ? fortran_obstacle(clause, finder, finding->loop->id.place.line, modules)
                : NULL;
        if (obstacle)
            return obstacle;
        if (is_index(finding->loop, clause)) {
            if (finding->loop->min_trips == 0)
                return "its index is read afterwards, and OpenMP leaves that unset if no iteration "
                       "runs";
        } else if (site_header_mentions(finder, site, clause->variable)) {
            return "its header reads a variable of which each thread would have its own copy";
        }
    }
    return NULL;
}

/* If no iteration runs, lastprivate still copies out, and so needs something copied in. */
static GArray *with_copies_in(const Finding *finding)
{
    GArray *clauses = g_array_copy(finding->verdict->clauses);
    g_autoptr(GHashTable) copied = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < clauses->len; i++)
        if (g_array_index(clauses, Clause, i).kind == CLAUSE_FIRSTPRIVATE)
            g_hash_table_add(copied, (void *)g_array_index(clauses, Clause, i).variable);
    for (guint i = 0; i < finding->verdict->clauses->len; i++) {
        Clause clause = g_array_index(clauses, Clause, i);
        if (clause.kind != CLAUSE_LASTPRIVATE || is_index(finding->loop, &clause) ||
            !g_hash_table_add(copied, (void *)clause.variable))
            continue;
        g_autofree char *text = g_strdup_printf("firstprivate(%s)", clause.variable);
        clause.kind = CLAUSE_FIRSTPRIVATE;
        clause.text = g_intern_string(text);
        g_array_append_val(clauses, clause);
    }
    return clauses;
}

/* The length of "private(" or "reduction(+:", if a list may follow it; otherwise 0. */
static size_t list_start(const Clause *clause)
{
    const char *colon = strchr(clause->text, ':');
    if (clause->kind == CLAUSE_REDUCTION)
        return colon ? colon + 1 - clause->text : 0;
    return colon ? 0 : strcspn(clause->text, "(") + 1;
}

static void append_clauses(GString *text, const GArray *clauses)
{
    g_autofree bool *is_written = g_new0(bool, clauses->len);
    for (ClauseKind kind = 0; kind <= CLAUSE_REDUCTION; kind++)
        for (guint i = 0; i < clauses->len; i++) {
            const Clause *first = &g_array_index(clauses, Clause, i);
            if (first->kind != kind || is_written[i])
                continue;
            g_string_append_printf(text, "%s%s", text->len ? " " : "", first->text);
            size_t start = list_start(first);
            for (guint j = i + 1; start > 0 && j < clauses->len; j++) {
                const Clause *next = &g_array_index(clauses, Clause, j);
                if (list_start(next) != start || strncmp(first->text, next->text, start) != 0)
                    continue;
                is_written[j] = true;
                g_string_append_printf(g_string_truncate(text, text->len - 1), ", %s",
                                       next->text + start);
            }
        }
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

char *clauses_for(const Finding *finding, bool is_uneven)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GArray) clauses = with_copies_in(finding);
    append_clauses(text, clauses);
    if (is_uneven) {
        const Loop *loop = finding->loop;
        uint64_t each = MAX(loop->work / MAX(loop->iterations, 1), 1);
        uint64_t trips = loop->iterations / MAX(loop->entries, 1), chunk = 1;
        while (chunk * each < WORK_PER_CHUNK && 2 * chunk * LEAST_CHUNKS <= trips)
            chunk *= 2;
        /* A dynamic schedule would give each thread another part of the sum in every run. */
        g_autofree char *remark = clauses_remark(finding);
        g_string_append_printf(text, "%sschedule(%s,%" PRIu64 ")", text->len ? " " : "",
                               remark ? "static" : "dynamic", chunk);
    }
    return g_string_free(text, FALSE);
}
