/* `pathprof diff` as JSON. */
#include "report/format/json.h"
#include "report/diff/diff.h"

static const char *const side_names[SIDES] = {"a", "b"};
static const char *const trend_names[] = {
    [TREND_NOISE] = "noise", [TREND_ROSE] = "rose", [TREND_FELL] = "fell"};
static const char *const match_names[MATCH_KINDS] = {
    [MATCH_BY_ADDRESS] = "by_address",   [MATCH_BY_SOURCE] = "by_source",
    [UNMATCHED_NO_LINE] = "no_line",     [UNMATCHED_BRANCH] = "no_branch",
    [UNMATCHED_TARGET] = "other_target",
};

static void put_unmatched(json_object *list, const Diff *diff, int side)
{
    SymbolizedProfile *symbols = diff->sides[side].view.symbols;
    for (guint i = 0; i < diff->unmatched->len; i++) {
        const Unmatched *each = &g_array_index(diff->unmatched, Unmatched, i);
        if (each->side != side)
            continue;
        const Frame *frame = symbolized_innermost(symbols, each->address);
        json_object *object = json_append_object(list);
        json_put_text(object, "module", symbolized_module(symbols, each->address)->path);
        json_put_count(object, "module_index", code_module(each->address));
        json_put_text(object, "function", frame->function);
        json_put_text(object, "file", frame->file);
        json_put_count(object, "line", frame->line);
        json_put_text(object, "reason", match_names[each->reason]);
        json_put_number(object, "share", MIN(each->share, 1));
    }
}

static void put_side(json_object *object, const Diff *diff, int index)
{
    const DiffSide *side = &diff->sides[index];
    json_put_text(object, "database", side->database);
    json_put_count(object, "start_ns", side->start_ns);
    json_put_count(object, "end_ns", side->end_ns);
    json_put_count(object, "recordings", side->recordings);
    json_put_count(object, "partly_outside", side->partly_outside);
    json_put_text(object, "method", side->view.method ?: "exact");
    json_put_count(object, "samples", side->view.hot->samples);
    json_put_flag(object, "too_few_samples", side->view.hot->too_few);
    json_put_flag(object, "cut_short", side->view.hot->cut_short);
    json_put_number(object, "compared", MIN(diff->compared[index], 1));
    json_put_number(object, "skipped", MIN(diff->skipped[index], 1));
    json_put_modules(object, symbolized_profile(side->view.symbols));
    json_object *edges = json_put_object(object, "edges");
    for (int kind = 0; kind < MATCH_KINDS; kind++)
        json_put_number(edges, match_names[kind], diff->edge_shares[index][kind]);
    put_unmatched(json_put_list(object, "unmatched"), diff, index);
}

static json_object *change_to_json(void *context, size_t rank)
{
    const Diff *diff = context;
    const PathChange *change = diff->changes->pdata[rank];
    json_object *object = json_object_new_object();
    json_put_text(object, "verdict", trend_names[change->trend]);
    json_put_number(object, "change", CLAMP(change->change, -1, 1));
    json_put_number(object, "error", change->error);
    for (int side = 0; side < SIDES; side++) {
        json_object *part = json_put_object(object, side_names[side]);
        const PathsView *view = &diff->sides[side].view;
        json_put_number(part, "share", MIN(change->shares[side], 1));
        json_put_flag(part, "listed", change->paths[side] != NULL);
        if (!change->paths[side])
            continue;
        json_put_number(part, "error", change->errors[side]);
        json_object *edges = json_put_list(part, "edges");
        for (uint32_t i = 0; i < view->length; i++)
            json_object_array_add(edges,
                                  transfer_to_json(view->symbols, change->paths[side]->edges[i]));
    }
    return object;
}

void diff_print_json(const Diff *diff, FILE *stream)
{
    const PathsView *view = &diff->sides[SIDE_A].view;
    g_autoptr(json_object) document = json_document_new("diff", 1);
    json_put_text(document, "scope", scope_name(view->scope));
    json_put_count(document, "length", view->length);
    json_put_text(document, "weighting", view->weighting);
    json_put_number(document, "errors_to_move", DIFF_ERRORS_TO_MOVE);
    for (size_t i = 0; i < G_N_ELEMENTS(trend_names); i++)
        json_put_count(document, trend_names[i], diff->trends[i]);
    for (int side = 0; side < SIDES; side++)
        put_side(json_put_object(document, side_names[side]), diff, side);
    json_print_with_list(document, "paths", MIN(view->top, diff->changes->len), change_to_json,
                         (void *)diff, stream);
}
