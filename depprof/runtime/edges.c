/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/edges.h"

#include "depprof/runtime/stack.h"

EdgeTable pp_edges;

static uint32_t field(uint64_t key, unsigned shift)
{
    return key >> shift & (MAX_SITES - 1);
}

static void use_table(uint32_t slots)
{
    pp_edges.slots = pp_record->edges + slots;
    pp_edges.shift = 64 - __builtin_ctz(slots);
}

void pp_edges_start(void)
{
    use_table(pp_record->edge_slots);
}

static SiteEdge *probe(uint64_t key)
{
    uint64_t slot = slot_of(key);
    while (pp_edges.slots[slot].key && pp_edges.slots[slot].key != key)
        slot = (slot + 1) & UINT64_MAX >> pp_edges.shift;
    return &pp_edges.slots[slot];
}

static void grow(void)
{
    SiteEdge *old = pp_edges.slots;
    uint32_t slots = pp_record->edge_slots;
    use_table(2 * slots);
    for (uint32_t i = 0; i < slots; i++)
        if (old[i].key)
            *probe(old[i].key) = old[i];
    __atomic_store_n(&pp_record->edge_slots, 2 * slots, __ATOMIC_RELEASE);
    pp_release(old, slots * sizeof *old);
}

static bool may_be_linear(const SiteRecord *site, uint32_t loop)
{
    const SiteRecord *argument = &pp_record->sites[site->argument];
    return site->traits & SITE_STEP &&
           ((site->traits & SITE_REGULAR && site->traits & SITE_NAMED && site->home == loop) ||
            (argument->traits & SITE_REGULAR && argument->home == loop));
}

/* Never true of an edge that the analysis might excuse, or the loop would be dropped too soon. */
static bool surely_blocks(unsigned kind, const SiteRecord *source, const SiteRecord *sink,
                          uint32_t loop)
{
    uint32_t source_operator = site_operator(source->traits);
    uint32_t sink_operator = site_operator(sink->traits);
    bool may_be_excused =
        sink->traits & SITE_SCALAR_SLOT && !needs_slot(&pp_record->loops[loop], sink->traits);
    if (may_be_excused || sink->traits & ACCESS_MAY_READ || may_be_linear(source, loop) ||
        may_be_linear(sink, loop) || (sink_operator && source_operator == sink_operator))
        return false;
    /* No clause gives a thread its own copy of what a pointer leads to. */
    bool is_nameless = !(sink->traits & SITE_NAMED) && !sink->argument;
    return kind == DEPENDENCE_FLOW || kind == EDGE_EXPOSED || is_nameless;
}

/* A argument is in a caller, so the common loop may lie inside its home, in another function. */
static bool is_around(uint32_t loop, uint32_t zone)
{
    for (uint32_t level = level_of(zone); level; level--)
        if (pp_clock.levels[level].frame->loop == loop)
            return true;
    return false;
}

static uint32_t home_of(const SiteRecord *site, bool of_argument)
{
    return of_argument ? pp_record->sites[site->argument].home : site->home;
}

static uint8_t loops_between(const SiteRecord *site, bool of_argument, uint32_t common,
                             uint32_t zone)
{
    uint8_t count = 0;
    for (uint32_t id = home_of(site, of_argument);
         id && id != common && !(of_argument && is_around(id, zone));
         id = pp_record->loops[id].outer)
        count++;
    return count;
}

static void set_up(SiteEdge *edge, uint64_t key, uint32_t zone)
{
    unsigned kind = key >> KEY_KIND_SHIFT;
    uint32_t common = field(key, KEY_LOOP_SHIFT);
    const SiteRecord *source = &pp_record->sites[field(key, 0)];
    const SiteRecord *sink = &pp_record->sites[field(key, KEY_SINK_SHIFT)];
    if (key >> KEY_CARRIED_SHIFT & 1) {
        pp_record->loops[common].blocked |= surely_blocks(kind, source, sink, common);
        if (kind == DEPENDENCE_OUTPUT && sink->traits & SITE_NAMED)
            pp_keep_watching(common, sink->region);
        if (kind == DEPENDENCE_OUTPUT && sink->argument)
            pp_keep_watching(common, pp_record->sites[sink->argument].region);
    }
    for (int view = 0; view < 2; view++) {
        edge->left[view] = loops_between(source, view, common, zone);
        edge->entered[view] = loops_between(sink, view, common, zone);
        if (kind == DEPENDENCE_FLOW)
            edge->maybe_last[view] = ((uint64_t)1 << edge->left[view]) - 1;
    }
    edge->needs_care = true;
}

SiteEdge *pp_edge(uint64_t key, uint32_t zone)
{
    static SiteEdge spare;
    SiteEdge *edge = probe(key);
    if (edge->key)
        return edge;
    uint32_t slots = pp_record->edge_slots;
    if (slots < MAX_EDGE_SLOTS && pp_edges.used >= slots / 4) {
        grow();
        edge = probe(key);
    } else if (pp_edges.used >= slots / 4 * 3) {
        pp_record->hit_limit = true;
        return &spare;
    }
    edge->serial = pp_edges.used++;
    if (field(key, KEY_SINK_SHIFT))
        set_up(edge, key, zone);
    edge->key = key;
    return edge;
}

void pp_edge_care(SiteEdge *edge, uint32_t zone, Time time)
{
    bool carried = zone & 1;
    if (carried && time && edge->distance != 1) {
        uint32_t distance = pp_distance(level_of(zone), time, edge->distance);
        if (!edge->distance || distance < edge->distance)
            edge->distance = distance;
    }
    for (int view = 0; view < 2; view++) {
        if (!edge->maybe_last[view])
            continue;
        uint32_t id = home_of(&pp_record->sites[field(edge->key, 0)], view);
        for (uint32_t bit = 1; bit <= edge->maybe_last[view]; bit <<= 1) {
            const LoopRecord *loop = &pp_record->loops[id];
            if (loop->settled || time < loop->last_start || time > loop->last_end)
                edge->maybe_last[view] &= ~bit;
            id = loop->outer;
        }
    }
    edge->needs_care =
        edge->maybe_last[0] || edge->maybe_last[1] || (carried && edge->distance != 1);
}
