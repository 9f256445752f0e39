/* The page's data about how far the profile can be trusted. */
#include "report/html/page.h"

#include "report/adequacy.h"

static void put_counters(json_object *list, const uint64_t *counters, CounterGroup group)
{
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        if (counter_info[counter].group != group || counters[counter] == 0)
            continue;
        json_object *object = json_append_object(list);
        json_put_text(object, "what", counter_info[counter].description);
        json_put_count(object, "count", counters[counter]);
    }
}

static double weight_with_lines(const CodeMap *map)
{
    double weight = 0;
    for (guint i = 0; i < symbolized_profile(map->symbols)->transfers->len; i++) {
        const Transfer *transfer = symbolized_transfer(map->symbols, i);
        if (transfer_is_edge(transfer) && symbolized_innermost(map->symbols, transfer->from)->line)
            weight += symbolized_tally(map->symbols, i)->weight;
    }
    return weight;
}

static void put_module_shares(json_object *list, const CodeMap *map)
{
    const GPtrArray *modules = symbolized_profile(map->symbols)->modules;
    g_autofree double *weights = g_new0(double, modules->len + 1);
    for (guint i = 0; i < map->functions->len; i++)
        weights[code_module(code_function(map, i)->address)] += code_function(map, i)->weight;
    for (guint i = 0; i < modules->len; i++) {
        const Module *module = modules->pdata[i];
        json_object *object = json_append_object(list);
        json_put_printable(object, "name",
                           symbolized_module_label(map->symbols, code_address(i, 0)));
        json_put_printable(object, "build", module->build_id);
        json_put_number(object, "share", weights[i] / map->weight);
    }
}

void page_add_quality(Page *page, const PathsView *view, const CodeMap *map,
                      const Provenance *provenance)
{
    const uint64_t *counters = provenance->counters;
    json_object *quality = json_put_object(page->data, "quality");
    json_put_printable(quality, "sources", provenance->sources);
    json_put_text(quality, "span", provenance->span);
    json_put_count(quality, "recordings", provenance->recordings);
    json_put_text(quality, "weighting", view->weighting);
    if (view->method)
        json_put_text(quality, "method", view->method);
    if (view->binary)
        json_put_printable(quality, "binary", basename(view->binary));
    json_put_count(quality, "samples", counters[COUNTER_SAMPLES]);
    json_put_count(quality, "edges", counters[COUNTER_EDGES]);
    json_put_number(quality, "sampleEdges", view->sample_edges);
    json_put_number(quality, "overhead",
                    (double)counters[COUNTER_OVERHEAD_NS] / (double)counters[COUNTER_CPU_NS]);
    json_put_number(quality, "withLines", weight_with_lines(map) / map->weight);
    json_put_flag(quality, "tooFew", view->hot->too_few);
    json_put_flag(quality, "cutShort", view->hot->cut_short);
    if (!provenance->adequacy.is_empty)
        adequacy_put_json(json_put_object(quality, "check"), provenance->adequacy);
    put_counters(json_put_list(quality, "ended"), counters, COUNTER_GROUP_ENDED);
    put_counters(json_put_list(quality, "lost"), counters, COUNTER_GROUP_LOST);
    put_counters(json_put_list(quality, "cut"), counters, COUNTER_GROUP_CUT);
    put_module_shares(json_put_list(quality, "modules"), map);
}
