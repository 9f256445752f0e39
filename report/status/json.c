/* `pathprof status` as JSON. */
#include "base/counter_group.h"
#include "report/status/status.h"
#include "report/symbols/symbolized.h"

static void put_group(json_object *object, const uint64_t *counters, CounterGroup group)
{
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        if (counter_info[counter].group == group)
            json_put_count(object, counter_info[counter].name, counters[counter]);
}

static void put_totals(json_object *object, const uint64_t *counters)
{
    put_group(object, counters, COUNTER_GROUP_TOTAL);
    json_put_count(object, "lost", counters_sum(counters, COUNTER_GROUP_LOST));
    json_put_count(object, "cut", counters_sum(counters, COUNTER_GROUP_CUT));
}

static void put_texts(json_object *object, const char *key, const char *const *texts)
{
    json_object *list = json_put_list(object, key);
    for (; *texts; texts++)
        json_append_text(list, *texts);
}

static void put_recording(json_object *object, const Recording *recording)
{
    json_put_text(object, "id", recording->id);
    json_put_text(object, "host", recording->host);
    json_put_text(object, "source", recording->source);
    json_put_text(object, "weighting", recording->weighting);
    json_put_count(object, "start_ns", MAX(recording->start_ns, 0));
    json_put_count(object, "end_ns", MAX(recording->end_ns, 0));
    put_totals(object, recording->counters);
    json_put_flag(object, "thinned", recording->thinned);
    json_put_flag(object, "complete", recording->complete);
    json_put_count(object, "rolled_up", recording->rolled_up);
}

static void put_ending(json_object *object, const EndingPlace *place)
{
    json_put_text(object, "reason", counter_info[place->reason].name);
    json_put_count(object, "samples", place->count);
    json_put_text(object, "instruction", place->instruction);
    json_put_text(object, "module", place->module->path);
    json_put_text(object, "build_id", place->module->build_id);
    json_put_text(object, "code_hash", place->module->code_hash);
    json_put_address(object, "address", place->location->address);
    const GArray *frames = place->location->frames;
    const Frame *frame = frames->len ? &g_array_index(frames, Frame, 0) : NULL;
    if (frame && *frame->function)
        json_put_text(object, "function", frame->function);
    if (frame && frame_has_line(frame)) {
        json_put_text(object, "file", frame->file);
        json_put_count(object, "line", frame->line);
    }
}

void status_print_json(const Status *status, FILE *stream)
{
    const uint64_t *counters = status->counters;
    g_autofree const char **sources = status_sources(status);
    g_autofree const char **weightings = status_weightings(status);
    g_autoptr(json_object) document = json_document_new("status", 1);
    json_put_text(document, "database", status->database);
    json_put_count(document, "bytes", status->bytes);
    put_totals(document, counters);
    json_put_number(document, "overhead",
                    (double)counters[COUNTER_OVERHEAD_NS] / (double)counters[COUNTER_CPU_NS]);
    put_texts(document, "sources", sources);
    put_texts(document, "weightings", weightings);
    put_group(json_put_object(document, "ended_by"), counters, COUNTER_GROUP_ENDED);
    json_object *endings = json_put_list(document, "ended_at");
    for (guint i = 0; status->endings && i < status->endings->len; i++)
        put_ending(json_append_object(endings), &g_array_index(status->endings, EndingPlace, i));
    put_group(json_put_object(document, "lost_by"), counters, COUNTER_GROUP_LOST);
    put_group(json_put_object(document, "cut_by"), counters, COUNTER_GROUP_CUT);

    if (status->daemon)
        json_object_object_add(document, "daemon", json_object_get(status->daemon));

    json_object *modules = json_put_list(document, "modules");
    for (guint i = 0; i < status->modules->len; i++) {
        const ModuleShare *share = &g_array_index(status->modules, ModuleShare, i);
        json_object *module = json_append_object(modules);
        json_put_module(module, share->module);
        json_put_text(module, "weighting", share->weighting);
        json_put_count(module, "edges", share->edges);
        json_put_number(module, "share", share->share);
    }
    json_object *recordings = json_put_list(document, "recordings");
    for (guint i = 0; i < status->recordings->len; i++)
        put_recording(json_append_object(recordings),
                      &g_array_index(status->recordings, Recording, i));
    if (status->loop_runs)
        loop_runs_put_json(status->loop_runs, json_put_list(document, "loop_runs"));
    json_print(document, stream);
}
