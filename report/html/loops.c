/* The page's data about loops. */
#include "report/loops/loops.h"

#include "base/path.h"
#include "report/html/page.h"

enum {
    DRAWN_LOOPS = 100, /* the smaller ones have their verdict and its reasons only */
    MOST_ARROWS = 30,
    MOST_DEPENDENCES = 100,
    MOST_UNDRAWN_DEPENDENCES = 3,
    BODY_LINES = 4, /* below the keyword, around which the source is quoted too */
};

static void put_line(Page *page, json_object *object, const char *key, const Finding *finding,
                     const SourcePlace *place)
{
    if (place->line == 0)
        return;
    guint file = page_quote(page, cite_loop(finding, place), place->line);
    g_autofree char *line = g_strdup_printf("%u:%u", file, place->line);
    json_put_text(object, key, line);
}

static void put_dependences(Page *page, json_object *object, const Finding *finding, bool draws)
{
    g_autoptr(GArray) listed = finding_list_dependences(finding);
    g_autoptr(GArray) arrows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (draws && listed->len > 0)
        json_put_count(object, "graph",
                       page_graph(page, dot_loop(finding, page->sources, MOST_ARROWS, arrows)));
    json_put_count(object, "dependenceCount", listed->len);
    json_object *list = json_put_list(object, "dependences");
    for (guint i = 0; i < MIN(listed->len, draws ? MOST_DEPENDENCES : MOST_UNDRAWN_DEPENDENCES);
         i++) {
        const ListedDependence *each = &g_array_index(listed, ListedDependence, i);
        const Dependence *dependence = each->dependence;
        json_object *item = json_append_object(list);
        json_put_text(item, "kind", dependence_name(dependence->kind));
        json_put_text(item, "effect",
                      each->blocks ? "blocks" : (dependence->carried ? "carried" : "within"));
        json_put_printable(item, "variable", dependence->variable);
        json_put_count(item, "distance", dependence->distance);
        json_put_count(item, "count", dependence->count);
        put_line(page, item, "source", finding, &dependence->source);
        put_line(page, item, "sink", finding, &dependence->sink);
        json_put_count(item, "sourceColumn", dependence->source.column);
        json_put_count(item, "sinkColumn", dependence->sink.column);
        if (draws && g_array_index(arrows, uint32_t, i) != UINT32_MAX)
            json_put_count(item, "arrow", g_array_index(arrows, uint32_t, i));
    }
}

static void put_verdict(json_object *object, const Finding *finding)
{
    const Verdict *verdict = finding->verdict;
    json_put_text(object, "verdict", verdict_name(verdict->kind));
    json_put_printable(object, "reason", verdict->reason);
    json_put_flag(object, "doacross", verdict->kind == VERDICT_DEPENDENT && verdict->doacross);
    if (finding_is_parallel(finding) && verdict->no_pragma)
        json_put_printable(object, "noPragma", verdict->no_pragma);
    json_object *clauses = json_put_list(object, "clauses");
    for (guint i = 0; i < verdict->clauses->len; i++) {
        const Clause *clause = &g_array_index(verdict->clauses, Clause, i);
        json_object *item = json_append_object(clauses);
        json_put_printable(item, "text", clause->text);
        json_put_printable(item, "variable", clause->variable);
        json_put_flag(item, "byHand", clause->by_hand);
        json_put_flag(item, "reordersFloats", clause->reorders_floats);
    }
}

static void put_loop(Page *page, json_object *object, const Finding *finding, bool draws)
{
    const Loop *loop = finding->loop;
    SourcePlace body = loop->id.place;
    body.line += BODY_LINES;
    g_autofree char *function = finding_function(finding);
    put_line(page, object, "line", finding, &loop->id.place);
    if (draws)
        put_line(page, object, "body", finding, &body);
    json_put_printable(object, "function", function);
    json_put_number(object, "share", finding->share);
    json_put_count(object, "entries", loop->entries);
    json_put_count(object, "minTrips", loop->min_trips);
    json_put_count(object, "maxTrips", loop->max_trips);
    put_verdict(object, finding);
    put_dependences(page, object, finding, draws);
}

static void put_parents(json_object *list, const Findings *findings, GHashTable *ranks,
                        const Loop *loop)
{
    for (guint i = 0; i < loop->parents->len; i++) {
        const Loop *parent = loops_find(findings->loops, &g_array_index(loop->parents, LoopId, i));
        void *rank = NULL;
        if (g_hash_table_lookup_extended(ranks, parent, NULL, &rank))
            json_append_count(list, GPOINTER_TO_UINT(rank));
    }
}

void page_add_loops(Page *page, const Findings *findings)
{
    json_object *data = page->data, *loops = json_put_list(data, "loops");
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < findings->ranked->len; i++)
        g_hash_table_insert(ranks, (void *)finding_at(findings, i)->loop, GUINT_TO_POINTER(i));
    for (guint i = 0; i < findings->ranked->len; i++) {
        json_object *object = json_append_object(loops);
        put_loop(page, object, finding_at(findings, i), i < DRAWN_LOOPS);
        put_parents(json_put_list(object, "parents"), findings, ranks,
                    finding_at(findings, i)->loop);
    }
    json_put_count(data, "loopRuns", findings->runs);
    json_object *outdated = json_put_list(data, "outdatedFiles");
    for (guint i = 0; i < findings->changed->len; i++)
        json_put_printable(json_append_object(outdated), "path",
                           path_shown(findings->changed->pdata[i]));
}
