/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/accesses.h"

#include "depprof/runtime/quiet.h"
#include "depprof/runtime/record.h"
#include "depprof/runtime/settling.h"
#include "depprof/runtime/shadow.h"

enum {
    SURVEY_COUNTDOWN = 256,
    MAX_BINDINGS = 1 << 10,
    BINDINGS_SEARCHED = 16, /* an access to an older one counts as an alias, which is safe */
};

/* A variable whose address was passed to a call in progress: see pathprof_bind_argument(). */
typedef struct {
    uintptr_t start, size;
    uint32_t argument;
} ArgumentBinding;

static ArgumentBinding bindings[MAX_BINDINGS];

/* A site gets a further id for each argument that it reaches, in a move-to-front list. */
static uint32_t bound_id(uint32_t site, uint32_t argument)
{
    static uint32_t *next; /* by id; a site's own id begins its list */
    if (!next)
        next = pp_reserve(MAX_SITES * sizeof *next);
    uint32_t *link = &next[site];
    while (*link && pp_record->sites[*link].argument != argument)
        link = &next[*link];
    uint32_t id = *link ?: pp_register_bound_site(site, argument);
    if (id && id != next[site]) {
        *link = next[id];
        next[id] = next[site];
        next[site] = id;
    }
    return id ?: site;
}

INLINE uint32_t id_at(const AccessSite *site, uintptr_t address)
{
    if (LIKELY(!pp_binding_count) || (site->traits & (SITE_NAMED | SITE_REFERENCE)) == SITE_NAMED)
        return site->id;
    uint32_t oldest =
        pp_binding_count > BINDINGS_SEARCHED ? pp_binding_count - BINDINGS_SEARCHED : 0;
    for (uint32_t i = pp_binding_count; i-- > oldest;)
        if (address - bindings[i].start < bindings[i].size)
            return bound_id(site->id, bindings[i].argument);
    return site->id;
}

/*
 * Widens the span of addresses that the site has touched. The code then skips the hook inside that
 * span, but for one time in SURVEY_COUNTDOWN, which keeps the count of checks.
 */
INLINE void survey(AccessSite *site, uintptr_t start, uintptr_t end, uint64_t checks)
{
    SiteRecord *record = &pp_record->sites[site->id];
    __auto_type span = &record->spans[region_of(start)];
    record->checks += checks;
    if (start < span->start || !span->end)
        span->start = start;
    if (end > span->end)
        span->end = end;
    if (site->skip_size)
        record->checks += SURVEY_COUNTDOWN - site->countdown;
    site->countdown = SURVEY_COUNTDOWN;
    site->skip_start = span->start;
    site->skip_size = span->end - (end - start) - span->start + 1;
}

/* The user chooses few loops, so we can afford to treat each variable that they write as reused. */
static void register_site(AccessSite *site, uintptr_t address)
{
    pp_register_site(site, address);
    const SiteRecord *record = &pp_record->sites[site->id];
    if (!pp_settings.has_choice || !(site->traits & SITE_NAMED) || site->traits & SITE_REFERENCE ||
        (site->traits & SITE_ACCESS && !(site->traits & ACCESS_WRITE)))
        return;
    for (uint32_t id = record->home; id; id = pp_record->loops[id].outer)
        if (pp_record->loops[id].chosen)
            pp_quiet_note_reuse(id, record->region);
}

void pp_track(AccessSite *site, StridedAccess *access)
{
    if (site->route == ROUTE_NEW)
        register_site(site, access->start);
    if (site->route == ROUTE_NONE || !access->size)
        return;
    uintptr_t end = access->start + (access->count - 1) * access->stride + access->size;
    /* A check costs about as much as 32 items in a row do, or 4 that have gaps between them. */
    uint64_t checks = 1 + access->count / (access->stride > access->size ? 4 : 32);
    pp_clock.checks += checks;
    if (site->route == ROUTE_SURVEY) {
        survey(site, access->start, end, checks);
        return;
    }
    access->site = id_at(site, access->start);
    (site->route == ROUTE_TAGS ? pp_shadow_track : pp_hash_track)(access);
}

void pp_forget(uintptr_t address, uint64_t size)
{
    StridedAccess access = {.start = address, .size = size, .count = 1};
    if (pp_settings.tracker != TRACKER_SURVEY)
        (pp_settings.tracker == TRACKER_TAGS ? pp_shadow_track : pp_hash_track)(&access);
}

void pathprof_access(uintptr_t address, AccessSite *site, uint64_t size)
{
    if (is_quiet(address) || !hook_begin())
        return;
    track_bytes(site, site->traits & SITE_ACCESS, address, size);
    hook_end();
}

INLINE void check_tags(uintptr_t address, AccessSite *site, AccessKind kind, unsigned size)
{
    if (!hook_begin())
        return;
    Tag *tag = shadow_find(address, size) ?: pp_shadow_split(address, size);
    if (LIKELY(tag)) {
        pp_clock.checks++;
        *tag = tag_after_access(*tag, kind, id_at(site, address), 1, false);
    }
    hook_end();
    if (UNLIKELY(!tag))
        pathprof_access(address, site, size);
}

/* Each hook is two functions, so that only the route to the tags pays for saving registers. */
#define DEFINE_HOOK(name, kind, size)                                                              \
    __attribute__((noinline)) static void tags_##name##size(uintptr_t address, AccessSite *site)   \
    {                                                                                              \
        check_tags(address, site, kind, size);                                                     \
    }                                                                                              \
    void pathprof_##name##size(uintptr_t address, AccessSite *site)                                \
    {                                                                                              \
        if (site->route == ROUTE_TAGS)                                                             \
            tags_##name##size(address, site);                                                      \
        else if (site->route == ROUTE_SURVEY)                                                      \
            survey(site, address, address + (size), 1);                                            \
        else if (site->route != ROUTE_NONE)                                                        \
            pathprof_access(address, site, size);                                                  \
    }
#define DEFINE_HOOKS(size)                                                                         \
    DEFINE_HOOK(read, ACCESS_READ, size)                                                           \
    DEFINE_HOOK(write, ACCESS_WRITE, size)                                                         \
    DEFINE_HOOK(update, ACCESS_UPDATE, size)
DEFINE_HOOKS(1)
DEFINE_HOOKS(2)
DEFINE_HOOKS(4)
DEFINE_HOOKS(8)

void pathprof_lifetime_start(uintptr_t address, uint64_t size)
{
    if (!is_quiet(address) && hook_begin()) {
        pp_forget(address, size);
        hook_end();
    }
}

void pathprof_unsafe_value(AccessSite *site)
{
    if (site->route == ROUTE_NEW && hook_begin()) {
        pp_register_site(site, 0);
        hook_end();
    }
}

void pathprof_bind_argument(uintptr_t address, AccessSite *site, uint64_t size, LoopFrame *frame)
{
    if (!hook_begin())
        return;
    if (frame == pathprof_top && pp_settling.watched && pp_binding_count < MAX_BINDINGS) {
        if (site->route == ROUTE_NEW)
            register_site(site, address);
        if (site->id)
            bindings[pp_binding_count++] = (ArgumentBinding){address, size, site->id};
    }
    hook_end();
}

void pathprof_unbind_arguments(LoopFrame *frame)
{
    if (pp_state == THREAD_READY && frame == pathprof_top)
        pp_binding_count = frame->bindings_before;
}
