/* `pathprof loops` as JSON, and the loops of a JSON profile. */
#include "base/path.h"
#include "report/loops/loops.h"

static void put_place(json_object *object, const SourcePlace *place, LoopAudience audience)
{
    json_put_text(object, "file",
                  audience == LOOP_FOR_USER ? path_shown(place->file) : place->file);
    json_put_count(object, "line", place->line);
    json_put_count(object, "column", place->column);
}

static void put_clauses(json_object *object, const GArray *clauses)
{
    json_object *texts = json_put_list(object, "clauses"),
                *details = json_put_list(object, "variables");
    for (guint i = 0; i < clauses->len; i++) {
        const Clause *clause = &g_array_index(clauses, Clause, i);
        json_append_text(texts, clause->text);
        json_object *detail = json_append_object(details);
        json_put_text(detail, "name", clause->variable);
        json_put_text(detail, "clause", clause_name(clause->kind));
        if (clause->kind == CLAUSE_REDUCTION) {
            json_put_text(detail, "operator", clause->operation);
            json_put_flag(detail, "reorders_floats", clause->reorders_floats);
        }
        json_put_flag(detail, "by_hand", clause->by_hand);
    }
}

static void put_dependences(json_object *list, const Finding *finding, LoopAudience audience)
{
    g_autoptr(GArray) listed = finding_list_dependences(finding);
    for (guint i = 0; i < listed->len; i++) {
        const ListedDependence *each = &g_array_index(listed, ListedDependence, i);
        const Dependence *dependence = each->dependence;
        if (!dependence->carried && audience == LOOP_FOR_PROFILE)
            break;
        json_object *object = json_append_object(list);
        json_put_text(object, "kind", dependence_name(dependence->kind));
        json_put_text(object, "variable", dependence->variable);
        json_put_flag(object, "carried", dependence->carried);
        json_put_flag(object, "blocks", each->blocks);
        json_put_count(object, "distance", dependence->distance);
        json_put_count(object, "count", dependence->count);
        put_place(json_put_object(object, "source"), &dependence->source, audience);
        put_place(json_put_object(object, "sink"), &dependence->sink, audience);
    }
}

static bool has_clause(const Verdict *verdict, const char *variable)
{
    for (guint i = 0; i < verdict->clauses->len; i++)
        if (g_array_index(verdict->clauses, Clause, i).variable == variable)
            return true;
    return false;
}

static bool reuses_own_writes(const Finding *finding)
{
    const Loop *loop = finding->loop;
    for (guint i = 0; i < loop->dependences->len; i++) {
        const Dependence *dependence = &g_array_index(loop->dependences, Dependence, i);
        if (!dependence->carried && dependence->kind != DEPENDENCE_ANTI &&
            !has_clause(finding->verdict, dependence->variable))
            return true;
    }
    return false;
}

json_object *finding_to_json(const Finding *finding, LoopAudience audience)
{
    const Loop *loop = finding->loop;
    const Verdict *verdict = finding->verdict;
    json_object *object = json_object_new_object();
    put_place(object, &loop->id.place, audience);
    json_put_text(object, "path", loop->id.place.file);
    json_put_text(object, "source_hash", loop->id.hash);
    json_put_text(object, "language", syntax_names[loop_syntax(loop)]);
    json_put_text(object, "function", loop->function);
    json_put_text(object, "verdict", verdict_name(verdict->kind));
    json_put_text(object, "holds_for", "the inputs profiled");
    if (*verdict->reason)
        json_put_text(object, "reason", verdict->reason);
    if (verdict->kind == VERDICT_DEPENDENT)
        json_put_flag(object, "doacross", verdict->doacross);
    if (finding_is_parallel(finding) && verdict->no_pragma)
        json_put_text(object, "no_pragma", verdict->no_pragma);
    json_put_flag(object, "reuses_own_writes", reuses_own_writes(finding));
    json_put_number(object, "share", finding->share);
    json_put_count(object, "work", loop->work);
    json_put_count(object, "runs", loop->runs);
    json_put_count(object, "entries", loop->entries);
    json_put_count(object, "iterations", loop->iterations);
    json_put_count(object, "min_trips", loop->min_trips);
    json_put_count(object, "max_trips", loop->max_trips);
    json_put_count(object, "unwatched", loop->unwatched);
    json_object *parents = json_put_list(object, "parents");
    for (guint i = 0; i < loop->parents->len; i++)
        put_place(json_append_object(parents), &g_array_index(loop->parents, LoopId, i).place,
                  audience);
    put_clauses(object, verdict->clauses);
    put_dependences(json_put_list(object, "dependences"), finding, audience);
    return object;
}

static json_object *list_item(void *shown, size_t index)
{
    return finding_to_json(((const GPtrArray *)shown)->pdata[index], LOOP_FOR_USER);
}

void loops_print_json(const Findings *findings, const GPtrArray *shown, FILE *stream)
{
    g_autoptr(json_object) document = json_document_new("loops", 1);
    json_put_count(document, "runs", findings->runs);
    json_object *changed = json_put_list(document, "changed_files");
    for (guint i = 0; i < findings->changed->len; i++)
        json_append_text(changed, path_shown(findings->changed->pdata[i]));
    json_print_with_list(document, "loops", shown->len, list_item, (void *)shown, stream);
}
