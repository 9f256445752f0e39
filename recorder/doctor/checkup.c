#include "recorder/doctor/checkup.h"

#include "base/log.h"
#include "recorder/child.h"
#include "recorder/recorder.h"

#define USUAL_OVERHEAD 0.05

static void state_clear(void *data)
{
    g_free(((SourceState *)data)->detail);
    g_free(((SourceState *)data)->test_problem);
}

static bool try_source(const SourceType *type, const Target *target, SourceState *state,
                       GError **error)
{
    Pipeline *pipeline = pipeline_new(error);
    if (!pipeline)
        return false;
    g_autoptr(GError) refusal = NULL;
    Source *source = type->open(target, pipeline, &refusal);
    pipeline_free(pipeline);
    *state = (SourceState){.name = type->name, .works = source != NULL};
    if (!source) {
        state->detail = g_strdup(refusal->message);
        return true;
    }
    state->detail = g_strdup(source->description);
    state->verified_instructions = source->verified_instructions;
    type->close(source);
    return true;
}

Checkup *checkup_run(const SourceType *only, const char *event, GError **error)
{
    g_autoptr(Child) child = child_fork(false, error);
    if (!child)
        return NULL;
    g_autoptr(Checkup) checkup = g_new0(Checkup, 1);
    checkup->sources = g_array_new(FALSE, FALSE, sizeof(SourceState));
    g_array_set_clear_func(checkup->sources, state_clear);
    checkup->event = event;
    Target target = {child_pid(child), true, .overhead = USUAL_OVERHEAD, .event = event};
    for (int i = 0; recorder_sources[i]; i++) {
        if (only && recorder_sources[i] != only)
            continue;
        SourceState state;
        if (!try_source(recorder_sources[i], &target, &state, error))
            return NULL;
        g_array_append_val(checkup->sources, state);
        if (state.works && !only && !checkup->automatic && i < AUTOMATIC_SOURCES)
            checkup->automatic = state.name;
    }
    return g_steal_pointer(&checkup);
}

bool checkup_self_test(Checkup *checkup)
{
    bool have_passed = true;
    for (guint i = 0; i < checkup->sources->len; i++) {
        SourceState *state = &g_array_index(checkup->sources, SourceState, i);
        if (!state->works)
            continue;
        log_progress("testing %s", state->name);
        g_autoptr(GError) error = NULL;
        state->was_tested = true;
        if (!self_test_run(state->name, checkup->event, &state->test, &error))
            state->test_problem = g_strdup(error->message);
        have_passed &= state->test.has_passed;
    }
    log_progress_clear();
    return have_passed;
}

void checkup_free(Checkup *checkup)
{
    if (!checkup)
        return;
    g_array_unref(checkup->sources);
    g_free(checkup);
}
