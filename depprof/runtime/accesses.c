/* SPDX-License-Identifier: MIT */
/* The hooks for memory, which lead each access to its tracker. */
#include "depprof/runtime/shadow.h"
#include "depprof/runtime/stack.h"

enum {
    SURVEY_CREDIT = 256,
    MAX_LOANS = 1 << 10,
    LOANS_SEARCHED = 16, /* an access to an older one counts as an alias, which is safe */
    BORROWER_SLOTS = 2 * MAX_SITES,
};

typedef struct {
    uintptr_t start, size;
    uint32_t argument;
} Loan;

uint32_t pp_binding_count;
static Loan loans[MAX_LOANS];

/* A site has an id of its own for each variable that it borrows. */
static uint32_t borrower_id(uint32_t site, uint32_t argument)
{
    static uint32_t *first_of_site, *next_of_borrower;
    if (!first_of_site) {
        first_of_site = pp_reserve(BORROWER_SLOTS * sizeof *first_of_site);
        next_of_borrower = first_of_site + MAX_SITES;
    }
    uint32_t *link = &first_of_site[site];
    while (*link && pp_record->sites[*link].argument != argument)
        link = &next_of_borrower[*link];
    uint32_t id = *link ?: pp_register_borrower(site, argument);
    if (id && id != first_of_site[site]) {
        *link = next_of_borrower[id];
        next_of_borrower[id] = first_of_site[site];
        first_of_site[site] = id;
    }
    return id ?: site;
}

INLINE uint32_t id_at(const AccessSite *site, uintptr_t address)
{
    if (LIKELY(!pp_binding_count) || (site->traits & (SITE_NAMED | SITE_REFERENCE)) == SITE_NAMED)
        return site->id;
    uint32_t oldest = pp_binding_count > LOANS_SEARCHED ? pp_binding_count - LOANS_SEARCHED : 0;
    for (uint32_t i = pp_binding_count; i-- > oldest;)
        if (address - loans[i].start < loans[i].size)
            return borrower_id(site->id, loans[i].argument);
    return site->id;
}

INLINE void survey(AccessSite *site, uintptr_t start, uintptr_t end, uint64_t checks)
{
    SiteRecord *record = &pp_record->sites[site->id];
    __auto_type hull = &record->hulls[region_of(start)];
    record->checks += checks;
    if (start < hull->start || !hull->end)
        hull->start = start;
    if (end > hull->end)
        hull->end = end;
    if (site->skip_size)
        record->checks += SURVEY_CREDIT - site->countdown;
    site->countdown = SURVEY_CREDIT;
    site->skip_start = hull->start;
    site->skip_size = hull->end - (end - start) - hull->start + 1;
}

/* With few loops chosen, we can afford to watch every variable that they may come to reuse. */
static void introduce(AccessSite *site, uintptr_t address)
{
    pp_register_site(site, address);
    const SiteRecord *record = &pp_record->sites[site->id];
    if (!pp_settings.has_choice || !(site->traits & SITE_NAMED) || site->traits & SITE_REFERENCE ||
        (site->traits & SITE_ACCESS && !(site->traits & ACCESS_WRITE)))
        return;
    for (uint32_t id = record->home; id; id = pp_record->loops[id].outer)
        if (pp_record->loops[id].chosen)
            pp_keep_watching(id, record->region);
}

void pp_touch(AccessSite *site, Touch *touch)
{
    if (site->route == ROUTE_NEW)
        introduce(site, touch->start);
    if (site->route == ROUTE_NONE || !touch->size)
        return;
    uintptr_t end = touch->start + (touch->count - 1) * touch->stride + touch->size;
    uint64_t checks = 1 + touch->count / (touch->stride > touch->size ? 4 : 32);
    pp_clock.checks += checks;
    if (site->route == ROUTE_SURVEY) {
        survey(site, touch->start, end, checks);
        return;
    }
    touch->site = id_at(site, touch->start);
    (site->route == ROUTE_TAGS ? pp_tags_touch : pp_hash_touch)(touch);
}

void pp_forget(uintptr_t address, uint64_t size)
{
    Touch touch = {.start = address, .size = size, .count = 1};
    if (pp_settings.tracker != TRACKER_SURVEY)
        (pp_settings.tracker == TRACKER_TAGS ? pp_tags_touch : pp_hash_touch)(&touch);
}

void pathprof_access(uintptr_t address, AccessSite *site, uint64_t size)
{
    if (is_quiet(address) || !begin_hook())
        return;
    pp_touch(site, &(Touch){.access = site->traits & SITE_ACCESS,
                            .start = address,
                            .size = size,
                            .count = 1,
                            .repeats = 1});
    end_hook();
}

INLINE void check_tags(uintptr_t address, AccessSite *site, AccessKind access, unsigned size)
{
    if (!begin_hook())
        return;
    Cell *cell = exact_cell(address, size) ?: pp_tags_carve(address, size);
    if (LIKELY(cell)) {
        pp_clock.checks++;
        *cell = after_access(*cell, access, id_at(site, address), 1, false);
    }
    end_hook();
    if (UNLIKELY(!cell))
        pathprof_access(address, site, size);
}

/* In two steps, so that a site which this slice skips pays for no saved registers. */
#define DEFINE_HOOK(name, access, size)                                                            \
    __attribute__((noinline)) static void tags_##name##size(uintptr_t address, AccessSite *site)   \
    {                                                                                              \
        check_tags(address, site, access, size);                                                   \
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
    if (!is_quiet(address) && begin_hook()) {
        pp_forget(address, size);
        end_hook();
    }
}

void pathprof_unsafe_value(AccessSite *check)
{
    if (check->route == ROUTE_NEW && begin_hook()) {
        pp_register_site(check, 0);
        end_hook();
    }
}

void pathprof_bind_argument(uintptr_t address, AccessSite *site, uint64_t size, LoopFrame *frame)
{
    if (!begin_hook())
        return;
    if (frame == pathprof_top && pp_attention.watched && pp_binding_count < MAX_LOANS) {
        if (site->route == ROUTE_NEW)
            introduce(site, address);
        if (site->id)
            loans[pp_binding_count++] = (Loan){address, size, site->id};
    }
    end_hook();
}

void pathprof_unbind_arguments(LoopFrame *frame)
{
    if (pp_state == THREAD_READY && frame == pathprof_top)
        pp_binding_count = frame->bindings_before;
}

/* Programs that an earlier version built call these hooks by other names. */
#define OLD_NAME(old, hook) extern __typeof__(hook) old __attribute__((alias(#hook)))
OLD_NAME(pathprof_birth, pathprof_lifetime_start);
OLD_NAME(pathprof_misfit, pathprof_unsafe_value);
OLD_NAME(pathprof_lend, pathprof_bind_argument);
OLD_NAME(pathprof_end_loans, pathprof_unbind_arguments);
