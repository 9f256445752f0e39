#include "estimator/simple_loops.h"

enum {
    MAX_BODY_SITES = 48,
};

typedef struct {
    uint32_t sites[MAX_BODY_SITES];
    uint32_t count;
} Body;

static bool holds(const Body *body, uint32_t site)
{
    for (uint32_t i = 0; i < body->count; i++)
        if (body->sites[i] == site)
            return true;
    return false;
}

/* Succeeds if every way on from `loop.stay` comes back to the test, and `loop.leave` does not. */
static bool find_body(const FlowGraph *graph, SimpleLoop loop, Body *body)
{
    *body = (Body){{graph->site[loop.stay]}, 1};
    bool comes_back = false;
    for (uint32_t i = 0; i < body->count; i++) {
        const BranchSite *site = &graph->sites[body->sites[i]];
        for (uint32_t j = 0; j < site->count; j++) {
            uint32_t step = graph->outcomes[site->first + j], next = graph->local_site[step];
            if (step == loop.leave)
                continue;
            if (next == NO_SITE || (body->count == MAX_BODY_SITES && !holds(body, next)))
                return false;
            comes_back |= next == body->sites[0];
            if (!holds(body, next))
                body->sites[body->count++] = next;
        }
    }
    return comes_back && !holds(body, graph->local_site[loop.leave]);
}

static void add_entry(StepLoops *effect, uint16_t loop)
{
    for (int i = 0; i < LOOPS_ENTERED_AT_ONCE; i++) {
        if (effect->enters[i] == 0 || effect->enters[i] == loop) {
            effect->enters[i] = loop;
            return;
        }
    }
}

/* A step enters each loop that holds its next `site` but not its `origin`. */
static void note_entries(const GArray *bodies, GSList *const *loops_at, uint32_t origin,
                         uint32_t site, StepLoops *effect)
{
    for (const GSList *each = site == NO_SITE ? NULL : loops_at[site]; each; each = each->next)
        if (!holds(&g_array_index(bodies, Body, GPOINTER_TO_UINT(each->data)), origin))
            add_entry(effect, GPOINTER_TO_UINT(each->data));
}

static void find_entries(const FlowGraph *graph, const GArray *bodies, StepLoops *effects)
{
    const SampleSet *set = graph->set;
    g_autofree GSList **loops_at = g_new0(GSList *, graph->site_count + 1);
    for (guint loop = 1; loop < bodies->len; loop++) {
        const Body *body = &g_array_index(bodies, Body, loop);
        for (uint32_t i = 0; i < body->count; i++)
            loops_at[body->sites[i]] =
                g_slist_prepend(loops_at[body->sites[i]], GUINT_TO_POINTER(loop));
    }
    for (uint32_t step = 0; step < set->transfer_count; step++) {
        const Transfer *transfer = &set->transfers[step];
        uint32_t origin = graph->site[step];
        if (origin == NO_SITE || transfer->kind == TRANSFER_RETURN)
            continue;
        note_entries(bodies, loops_at, origin, graph->next_site[step], &effects[step]);
        /* The return from a call may enter a loop too. Its origin is then the call. */
        if (!transfer_is_call(transfer))
            continue;
        for (uint32_t back = graph->next_return[step]; back != NO_STEP;
             back = graph->next_return[back])
            note_entries(bodies, loops_at, origin, graph->next_site[back], &effects[back]);
    }
    for (uint32_t site = 0; site < graph->site_count; site++)
        g_slist_free(loops_at[site]);
}

GArray *simple_loops_find(const FlowGraph *graph, StepLoops *effects)
{
    GArray *loops = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(SimpleLoop)), 1);
    g_autoptr(GArray) bodies = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Body)), 1);
    for (uint32_t i = 0; i < graph->site_count && loops->len <= UINT16_MAX; i++) {
        const uint32_t *steps = graph->outcomes + graph->sites[i].first;
        if (graph->sites[i].count != 2 || graph->set->transfers[steps[0]].kind > TRANSFER_TAKEN)
            continue;
        for (int side = 0; side < 2; side++) {
            SimpleLoop loop = {steps[side], steps[!side]};
            Body body;
            if (find_body(graph, loop, &body)) {
                effects[loop.stay].tests = effects[loop.leave].tests = loops->len;
                g_array_append_val(loops, loop);
                g_array_append_val(bodies, body);
                break;
            }
        }
    }
    find_entries(graph, bodies, effects);
    return loops;
}
