/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/graph.h"

#include "depprof/runtime/quiet.h"

DependenceGraph pp_graph;

static void use_table(uint32_t slots)
{
    pp_graph.slots = pp_record->edges + slots;
    pp_graph.shift = 64 - __builtin_ctz(slots);
}

void pp_graph_open(void)
{
    use_table(pp_record->edge_slots);
}

static GraphEdge *probe(uint64_t key)
{
    uint64_t slot = graph_slot(key);
    while (pp_graph.slots[slot].key && pp_graph.slots[slot].key != key)
        slot = (slot + 1) & UINT64_MAX >> pp_graph.shift;
    return &pp_graph.slots[slot];
}

/* The record names the new table only once it is complete, in case the process is killed. */
static void grow(void)
{
    GraphEdge *old = pp_graph.slots;
    uint32_t slots = pp_record->edge_slots;
    use_table(2 * slots);
    for (uint32_t i = 0; i < slots; i++)
        if (old[i].key)
            *probe(old[i].key) = old[i];
    __atomic_store_n(&pp_record->edge_slots, 2 * slots, __ATOMIC_RELEASE);
}

/* The best that the analysis might make of the site: it may count as its argument's variable. */
static DependenceEnd end_at_best(const SiteRecord *site, uint32_t loop)
{
    const SiteRecord *argument = &pp_record->sites[site->argument];
    bool is_regular =
        (site->traits & SITE_REGULAR && site->traits & SITE_NAMED && site->home == loop) ||
        (argument->traits & SITE_REGULAR && argument->home == loop);
    return (DependenceEnd){site->traits | (site->argument ? SITE_NAMED : 0),
                           site->traits & SITE_STEP && is_regular};
}

static void note_carried(unsigned kind, const SiteRecord *source, const SiteRecord *sink,
                         uint32_t id)
{
    LoopRecord *loop = &pp_record->loops[id];
    if (!(sink->traits & ACCESS_MAY_READ) && !loop_ignores_slot(loop, sink->traits))
        loop->blocked |=
            dependence_surely_blocks(kind, end_at_best(source, id), end_at_best(sink, id));
    if (kind == DEPENDENCE_OUTPUT && sink->traits & SITE_NAMED)
        pp_quiet_note_reuse(id, sink->region);
    if (kind == DEPENDENCE_OUTPUT && sink->argument)
        pp_quiet_note_reuse(id, pp_record->sites[sink->argument].region);
}

static bool is_around(uint32_t loop, Zone zone)
{
    for (uint32_t level = zone_level(zone); level; level--)
        if (pp_clock.levels[level].frame->loop == loop)
            return true;
    return false;
}

static uint32_t home_of(const SiteRecord *site, bool of_argument)
{
    return of_argument ? pp_record->sites[site->argument].home : site->home;
}

/* An argument is in a caller, so the common loop may lie inside its home, in another function. */
static uint8_t loops_between(const SiteRecord *site, bool of_argument, uint32_t common, Zone zone)
{
    uint8_t count = 0;
    for (uint32_t id = home_of(site, of_argument);
         id && id != common && !(of_argument && is_around(id, zone));
         id = pp_record->loops[id].outer)
        count++;
    return count;
}

static void set_up(GraphEdge *edge, uint64_t key, Zone zone)
{
    unsigned kind = key >> KEY_KIND_SHIFT;
    uint32_t common = edge_key_id(key, KEY_LOOP_SHIFT);
    const SiteRecord *source = &pp_record->sites[edge_key_id(key, 0)];
    const SiteRecord *sink = &pp_record->sites[edge_key_id(key, KEY_SINK_SHIFT)];
    if (zone_is_carried(zone))
        note_carried(kind, source, sink, common);
    for (int of_argument = 0; of_argument < 2; of_argument++) {
        edge->left[of_argument] = loops_between(source, of_argument, common, zone);
        edge->entered[of_argument] = loops_between(sink, of_argument, common, zone);
        if (kind == DEPENDENCE_FLOW)
            edge->always_last[of_argument] = ((uint64_t)1 << edge->left[of_argument]) - 1;
    }
    edge->needs_time = true;
}

GraphEdge *pp_graph_find(uint64_t key, Zone zone)
{
    static GraphEdge overflow;
    GraphEdge *edge = probe(key);
    if (edge->key)
        return edge;
    uint32_t slots = pp_record->edge_slots;
    if (slots < MAX_EDGE_SLOTS && pp_graph.used >= slots / 4) {
        grow();
        edge = probe(key);
    } else if (pp_graph.used >= slots / 4 * 3) {
        pp_record->hit_limit = true;
        return &overflow;
    }
    edge->serial = pp_graph.used++;
    if (edge_key_id(key, KEY_SINK_SHIFT))
        set_up(edge, key, zone);
    edge->key = key;
    return edge;
}

void pp_graph_note_time(GraphEdge *edge, Zone zone, Time time)
{
    bool carried = zone_is_carried(zone);
    if (carried && time && edge->distance != 1) {
        uint32_t distance = pp_level_distance(zone_level(zone), time, edge->distance);
        if (!edge->distance || distance < edge->distance)
            edge->distance = distance;
    }
    for (int of_argument = 0; of_argument < 2; of_argument++) {
        uint16_t *always_last = &edge->always_last[of_argument];
        if (!*always_last)
            continue;
        uint32_t id = home_of(&pp_record->sites[edge_key_id(edge->key, 0)], of_argument);
        for (uint32_t bit = 1; bit <= *always_last; bit <<= 1) {
            const LoopRecord *loop = &pp_record->loops[id];
            if (loop->settled || time < loop->last_start || time > loop->last_end)
                *always_last &= ~bit;
            id = loop->outer;
        }
    }
    edge->needs_time =
        edge->always_last[0] || edge->always_last[1] || (carried && edge->distance != 1);
}
