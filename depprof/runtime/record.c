/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/record.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compare.h"

enum {
    FIRST_EDGE_SLOTS = 1 << 10,
    FILE_CACHE_SLOTS = 256,
    STACK_REGION_SIZE = 1 << 26,
};

uintptr_t pp_heap_start, pp_stack_floor;

static char folder[PATH_MAX - 32];
static const SliceAssignment *assignments;
static const char *choices;
static bool locked; /* other threads register loops, load libraries and fork */
static Record *copy_for_child;

static void lock(void)
{
    while (__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE))
        sched_yield();
}

static void unlock(void)
{
    __atomic_clear(&locked, __ATOMIC_RELEASE);
}

/* Maps a new file, in place of the old record if there is one. */
static void create_record(void)
{
    char path[PATH_MAX];
    struct stat program;
    uid_t owner = stat("/proc/self/exe", &program) == 0 ? program.st_uid : geteuid();
    snprintf(path, sizeof path, "%s/" RECORD_PREFIX "%u-XXXXXX", folder, owner);
    struct rlimit limit;
    errno = EFBIG;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Record))
        pp_fail("create the profile's sparse file (raise `ulimit -f`)");
    int fd = mkostemp(path, O_CLOEXEC);
    void *record = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, sizeof(Record)) == 0)
        record = mmap(pp_record, sizeof(Record), PROT_READ | PROT_WRITE,
                      MAP_SHARED | (pp_record ? MAP_FIXED : 0), fd, 0);
    if (fd >= 0)
        close(fd);
    if (record != MAP_FAILED) {
        /* Reading ahead would fill the holes, and a core dump has no use for them. */
        madvise(record, sizeof(Record), MADV_RANDOM);
        madvise(record, sizeof(Record), MADV_DONTDUMP);
        pp_record = record;
    } else if (pp_record) {
        /* A child that has lost its rights, or outlived the run, goes on without a file. */
        if (mremap(pp_reserve(sizeof(Record)), sizeof(Record), sizeof(Record),
                   MREMAP_MAYMOVE | MREMAP_FIXED, pp_record) == MAP_FAILED)
            pp_fail("detach a child process from the profile");
    } else {
        pp_fail("create the profile's file");
    }
}

static void copy_record(Record *to, const Record *from)
{
    memcpy(to->loops, from->loops, from->loop_count * sizeof *from->loops);
    memcpy(to->sites, from->sites, from->site_count * sizeof *from->sites);
    memcpy(to->frames, from->frames, (from->depth + 1) * sizeof *from->frames);
    memcpy(to->edges + from->edge_slots, from->edges + from->edge_slots,
           from->edge_slots * sizeof *from->edges);
    for (size_t slot = 0; slot < MAX_SOURCES; slot++)
        if (from->sources[slot])
            to->sources[slot] = from->sources[slot];
    memcpy(to->text, from->text, from->text_size);
    memcpy(to, from, offsetof(Record, loops));
}

/* The record is a shared mapping, which the parent goes on writing. So it is copied beforehand. */
static void before_fork(void)
{
    lock();
    copy_for_child = pp_reserve(sizeof(Record));
    copy_record(copy_for_child, pp_record);
}

static void after_fork(void)
{
    munmap(copy_for_child, sizeof(Record));
    unlock();
}

/* The child keeps the ids and the edges, but counts only what it does itself. */
static void after_fork_in_child(void)
{
    int saved_errno = errno;
    Record *copy = copy_for_child;
    copy->work = copy->checks = pathprof_work = 0;
    for (uint32_t i = 1; i < copy->loop_count; i++)
        memset(&copy->loops[i].entries, 0, sizeof(LoopRecord) - offsetof(LoopRecord, entries));
    for (uint32_t i = 1; i <= copy->depth; i++)
        copy->frames[i].ticks = copy->frames[i].watched_ticks = copy->frames[i].work_before = 0;
    for (uint32_t i = 0; i < copy->edge_slots; i++)
        copy->edges[copy->edge_slots + i].count = 0;
    create_record();
    copy_record(pp_record, copy);
    after_fork();
    errno = saved_errno;
}

static bool read_settings(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SETTINGS_NAME, folder);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    const Settings *settings = MAP_FAILED;
    if (fstat(fd, &status) == 0 && (size_t)status.st_size >= sizeof *settings)
        settings = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    errno = EPROTO;
    if (settings == MAP_FAILED || settings->magic != RECORD_MAGIC)
        pp_fail("read the settings of another version of pathprof (build the program again)");
    pp_settings = *settings;
    assignments = (const SliceAssignment *)(settings + 1);
    choices = (const char *)(assignments + settings->assignments);
    return true;
}

bool pp_record_open(void)
{
    const char *name = secure_getenv(FOLDER_VARIABLE);
    if (!name || (size_t)snprintf(folder, sizeof folder, "%s", name) >= sizeof folder ||
        !read_settings())
        return false;
    pp_heap_start = (uintptr_t)sbrk(0);
    pp_stack_floor = (uintptr_t)__builtin_frame_address(0) - STACK_REGION_SIZE;
    create_record();
    pp_record->slice = pp_settings.slice;
    pp_record->loop_count = pp_record->site_count = pp_record->text_size = 1;
    pp_record->edge_slots = FIRST_EDGE_SLOTS;
    pp_record->magic = RECORD_MAGIC;
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    return true;
}

static uint32_t add_text(const char *text)
{
    size_t size = strlen(text) + 1;
    if (size >= MAX_TEXT - pp_record->text_size) {
        pp_record->hit_limit = true;
        return 0;
    }
    memcpy(pp_record->text + pp_record->text_size, text, size);
    pp_record->text_size += size;
    return pp_record->text_size - size;
}

void pathprof_source(const char *listing)
{
    if (!pp_record)
        return;
    lock();
    uint32_t *sources = pp_record->sources, slot = site_key(listing, "") % MAX_SOURCES, tries = 0;
    while (sources[slot] && strcmp(pp_record->text + sources[slot], listing) != 0 &&
           ++tries < MAX_SOURCES)
        slot = (slot + 1) % MAX_SOURCES;
    if (!sources[slot])
        sources[slot] = add_text(listing);
    pp_record->hit_limit |= tries == MAX_SOURCES;
    unlock();
}

/* For texts that many sites share, such as the names of files. */
static uint32_t add_repeated_text(const char *text)
{
    static uint32_t cache[FILE_CACHE_SLOTS];
    uint32_t *cached = &cache[(uintptr_t)text / 8 % FILE_CACHE_SLOTS];
    if (strcmp(pp_record->text + *cached, text) != 0)
        *cached = add_text(text);
    return *cached;
}

uint32_t pp_register_text(const char *text)
{
    lock();
    uint32_t offset = add_repeated_text(text);
    unlock();
    return offset;
}

/* A choice is "LINE:FILE", where FILE may be only the last components of the path. */
static bool is_chosen(const LoopCode *code)
{
    const char *choice = choices;
    for (uint32_t i = 0; i < pp_settings.choices; i++, choice += strlen(choice) + 1) {
        size_t digits = strcspn(choice, ":"), length = strlen(choice + digits + 1);
        if (strncmp(choice, code->description, digits) != 0 || code->description[digits] != '\t' ||
            length >= strlen(code->file))
            continue;
        const char *tail = code->file + strlen(code->file) - length;
        if (strcmp(tail, choice + digits + 1) == 0 && tail[-1] == (*tail == '/' ? '\t' : '/'))
            return true;
    }
    return !pp_settings.has_choice;
}

static uint32_t add_loop(LoopCode *code)
{
    if (!code || code->id)
        return code ? code->id : 0;
    LoopRecord loop = {
        .outer = add_loop(code->outer),
        .file = add_repeated_text(code->file),
        .description = add_text(code->description),
        .has_static_hazard = (code->flags & LOOP_HAS_HAZARD) != 0,
        .slots = code->slots,
        .weight = code->weight,
        .chosen = is_chosen(code),
    };
    if (pp_record->loop_count == MAX_LOOPS || !loop.file || !loop.description) {
        pp_record->hit_limit = true;
        return 0;
    }
    pp_record->loops[pp_record->loop_count] = loop;
    return code->id = pp_record->loop_count++;
}

uint32_t pp_register_loop(LoopCode *code)
{
    lock();
    uint32_t id = add_loop(code);
    unlock();
    return id;
}

static uint32_t add_site(const SiteRecord *site)
{
    if (pp_record->site_count == MAX_SITES || !site->file || !site->description) {
        pp_record->hit_limit = true;
        return 0;
    }
    pp_record->sites[pp_record->site_count] = *site;
    return pp_record->site_count++;
}

static uint32_t slice_traits(const AccessSite *site)
{
    if (!pp_settings.has_plan || !(site->traits & SITE_ACCESS))
        return 0;
    uint64_t key = site_key(site->file, site->description), own = (uint64_t)1 << pp_settings.slice;
    const SliceAssignment *found =
        bsearch(&key, assignments, pp_settings.assignments, sizeof *assignments, by_first_address);
    if (!found)
        pp_record->left_plan = true;
    if (!found || !(found->slices & own))
        return SITE_SKIPPED;
    return found->slices & (own - 1) ? SITE_COUNTED_ELSEWHERE : 0;
}

static uint32_t calling_loop(const AccessSite *site)
{
    uint32_t depth = pp_record->depth;
    for (const LoopCode *code = site->home; code && depth; code = code->outer)
        depth--;
    return pp_record->frames[depth].loop;
}

void pp_register_site(AccessSite *site, uintptr_t address)
{
    static const Route routes[] = {
        [TRACKER_TAGS] = ROUTE_TAGS, [TRACKER_HASH] = ROUTE_HASH, [TRACKER_SURVEY] = ROUTE_SURVEY};
    lock();
    SiteRecord record = {
        .file = add_repeated_text(site->file),
        .description = add_text(site->description),
        .home = add_loop(site->home),
        .traits = site->traits | slice_traits(site),
        .caller = calling_loop(site),
        .region = site->traits & SITE_REFERENCE ? REGION_MAPPED : region_of(address),
    };
    site->id = add_site(&record);
    site->skip_size = record.traits & SITE_SKIPPED ? UINTPTR_MAX : 0;
    site->route =
        !site->id || record.traits & SITE_SKIPPED ? ROUTE_NONE : routes[pp_settings.tracker];
    unlock();
}

uint32_t pp_register_bound_site(uint32_t site, uint32_t argument)
{
    SiteRecord record = pp_record->sites[site];
    record.argument = argument;
    lock();
    uint32_t id = add_site(&record);
    unlock();
    return id;
}
