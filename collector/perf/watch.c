#include "collector/perf/watch.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "collector/perf/attach_point.h"
#include "collector/perf/cursor.h"
#include "collector/perf/probe.h"
#include "collector/perf/ring.h"
#include "collector/process/descendants.h"
#include "collector/process/procfs.h"

enum {
    RING_PAGES = 64, /* half of what any user may lock for each CPU */
    REPEATED_ENABLES = 4,
};

/* The ring belongs to an idle event of our own, so that it outlasts what is watched. */
typedef struct {
    int number, fd;
    Ring *ring;
    const struct perf_event_attr *sampler; /* or NULL */
} Cpu;

/* The events on the target, or on one member of a set. */
typedef struct {
    TargetMember *member; /* or NULL */
    bool is_inherited;
    GArray *clock_fds, *sampler_fds;
    GArray *tracker_fds; /* in place of a sampler, on a CPU that has none */
    WatchTotals closed;  /* what its earlier events counted */
} Post;

struct Watch {
    pid_t pid;
    Descendants *tree; /* NULL with a set */
    TargetSet *set;
    GPtrArray *members; /* as last seen */
    bool waits_for_exec, has_gap, has_forked, has_warned;
    EventState state;
    unsigned enables_left;
    PmuEvent samplers[MAX_PMUS];
    size_t sampler_count;
    GHashTable *tried_cpus;
    GArray *cpus;
    GHashTable *posts;       /* by member */
    GHashTable *loners;      /* the pids of members whose children are not watched */
    WatchTotals departed[2]; /* of posts that are gone, by is_inherited */
    uint64_t failures;
    double copy_ns;
    Upkeep upkeep;
};

struct perf_event_attr watch_attributes(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

static GArray *descriptor_array(void)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)fd_clear);
    return fds;
}

static Post *add_post(Watch *watch, TargetMember *member)
{
    Post *post = g_new(Post, 1);
    *post = (Post){
        .member = member ? target_member_ref(member) : NULL,
        .is_inherited = !member || member->cgroup_fd < 0,
        .clock_fds = descriptor_array(),
        .sampler_fds = descriptor_array(),
        .tracker_fds = descriptor_array(),
    };
    g_hash_table_insert(watch->posts, member, post);
    return post;
}

static void post_free(void *data)
{
    Post *post = data;
    g_array_unref(post->sampler_fds);
    g_array_unref(post->tracker_fds);
    g_array_unref(post->clock_fds);
    g_clear_pointer(&post->member, target_member_unref);
    g_free(post);
}

/*
 * The kernel interrupts a thread for each of its events that is changed, while we spin. So our own
 * time from `start_ns` is at least what the program lost.
 */
static void charge(Watch *watch, int64_t start_ns)
{
    watch->upkeep.cost_ns += (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

static void tell_events(Watch *watch, const GArray *fds, unsigned long request,
                        const uint64_t *argument)
{
    int64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (guint i = 0; i < fds->len; i++)
        ioctl(g_array_index(fds, int, i), request, argument);
    charge(watch, start_ns);
}

/* A clock has no `cpu`, and never pauses. */
static bool open_event(Watch *watch, struct perf_event_attr attributes, AttachPoint point,
                       const Cpu *cpu, GArray *fds, GError **error)
{
    attributes.disabled = watch->waits_for_exec || (cpu && watch->state != EVENTS_RUNNING);
    attributes.enable_on_exec = watch->waits_for_exec;
    g_autoptr(GError) refusal = NULL;
    int64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    int fd = attach_point_open(attributes, point, -1, &refusal);
    if (!attributes.disabled)
        charge(watch, start_ns);
    if (fd < 0 && refusal->code == ESRCH)
        return true;
    if (fd < 0) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    g_array_append_val(fds, fd);
    if (cpu && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) != 0 && errno != ESRCH)
        return fail_errno(error, errno, "cannot share a buffer between perf events");
    return true;
}

static struct perf_event_attr event_on(const Cpu *cpu)
{
    struct perf_event_attr event = cpu->sampler ? *cpu->sampler : watch_attributes();
    event.mmap = event.mmap2 = event.comm = event.comm_exec = event.task = 1;
    return event;
}

static GArray *list_points(const Watch *watch, const Post *post)
{
    if (post->member)
        return attach_points_of_member(post->member);
    g_autoptr(GArray) threads =
        watch->waits_for_exec ? process_list_threads(watch->pid) : descendants_threads(watch->tree);
    GArray *points = g_array_new(FALSE, FALSE, sizeof(AttachPoint));
    for (guint i = 0; i < threads->len; i++)
        g_array_append_vals(points,
                            &(AttachPoint){ATTACH_TREE, g_array_index(threads, pid_t, i), -1}, 1);
    return points;
}

static bool is_closed(const Watch *watch, const Post *post)
{
    return post->is_inherited &&
           (watch->state == EVENTS_CLOSED || watch->state == EVENTS_ONLY_CLOCKS);
}

/* On the CPUs from that index on. */
static bool open_post(Watch *watch, Post *post, guint first_cpu, GError **error)
{
    if (is_closed(watch, post))
        return true;
    /* Listed before the events exist, or a thread that inherited one would get a second. */
    g_autoptr(GArray) points = list_points(watch, post);
    for (guint i = 0; i < points->len; i++) {
        AttachPoint point = g_array_index(points, AttachPoint, i);
        bool lacks_clock = first_cpu == 0 || !post->is_inherited;
        for (guint j = first_cpu; j < watch->cpus->len; j++) {
            const Cpu *cpu = &g_array_index(watch->cpus, Cpu, j);
            if (point.cpu >= 0 && point.cpu != cpu->number)
                continue;
            if ((lacks_clock &&
                 !open_event(watch, watch_attributes(), point, NULL, post->clock_fds, error)) ||
                !open_event(watch, event_on(cpu), (AttachPoint){point.kind, point.id, cpu->number},
                            cpu, cpu->sampler ? post->sampler_fds : post->tracker_fds, error))
                return false;
            lacks_clock = false;
        }
    }
    return true;
}

static void cpu_clear(void *data)
{
    Cpu *cpu = data;
    ring_unmap(cpu->ring);
    fd_clear(&cpu->fd);
}

static bool add_cpu(Watch *watch, int number, GError **error)
{
    struct perf_event_attr idle = watch_attributes();
    idle.disabled = 1;
    AUTO_FD int fd = perf_open(idle, 0, number, -1);
    if (fd < 0)
        return perf_fail(error, errno);
    Cpu cpu = {.number = number, .ring = ring_map(fd, RING_PAGES, 0, error)};
    if (!cpu.ring)
        return false;
    cpu.fd = g_steal_fd(&fd);
    for (size_t i = 0; i < watch->sampler_count; i++)
        if (pmu_has_cpu(watch->samplers[i].pmu, number))
            cpu.sampler = &watch->samplers[i].attributes;
    g_array_append_val(watch->cpus, cpu);
    return true;
}

static bool open_new_cpus(Watch *watch, GError **error)
{
    g_autoptr(GArray) online = kernel_online_cpus();
    guint first = watch->cpus->len;
    for (guint i = 0; i < online->len; i++) {
        int number = g_array_index(online, int, i);
        if (g_hash_table_add(watch->tried_cpus, GINT_TO_POINTER(number)) &&
            !add_cpu(watch, number, error))
            return false;
    }
    if (watch->cpus->len == first)
        return true;
    if (first == 0) {
        const Cpu *cpu = &g_array_index(watch->cpus, Cpu, 0);
        watch->copy_ns = probe_copy_ns(event_on(cpu), cpu->number);
    }
    GHashTableIter posts;
    g_hash_table_iter_init(&posts, watch->posts);
    for (Post *post; g_hash_table_iter_next(&posts, NULL, (void **)&post);)
        if (!open_post(watch, post, first, error))
            return false;
    return true;
}

Watch *watch_open(const Target *target, const PmuEvent *samplers, size_t count, GError **error)
{
    Watch *watch = g_new(Watch, 1);
    *watch = (Watch){
        .pid = target->pid,
        .tree = target->set ? NULL : descendants_new(target->pid),
        .set = target->set,
        .state = EVENTS_DISABLED,
        .tried_cpus = g_hash_table_new(NULL, NULL),
        .waits_for_exec = target->before_exec,
        .sampler_count = count,
        .cpus = g_array_new(FALSE, FALSE, sizeof(Cpu)),
        .posts = g_hash_table_new_full(NULL, NULL, NULL, post_free),
        .loners = g_hash_table_new(NULL, NULL),
    };
    g_array_set_clear_func(watch->cpus, cpu_clear);
    for (size_t i = 0; i < count; i++)
        watch->samplers[i] = samplers[i];
    const Post *post = target->set ? NULL : add_post(watch, NULL);
    if (!open_new_cpus(watch, error) ||
        (post && post->clock_fds->len == 0 && !fail(error, "process %d has ended", target->pid))) {
        watch_close(watch);
        return NULL;
    }
    watch->state = watch->waits_for_exec ? EVENTS_RUNNING : EVENTS_DISABLED;
    watch->upkeep.updated_ns = clock_now();
    watch->waits_for_exec = false;
    return watch;
}

void watch_close(Watch *watch)
{
    if (!watch)
        return;
    g_hash_table_unref(watch->posts);
    g_hash_table_unref(watch->loners);
    g_hash_table_unref(watch->tried_cpus);
    descendants_free(watch->tree);
    g_clear_pointer(&watch->members, g_ptr_array_unref);
    g_array_unref(watch->cpus);
    g_free(watch);
}

void watch_set_period(Watch *watch, uint64_t period)
{
    for (size_t i = 0; i < watch->sampler_count; i++)
        watch->samplers[i].attributes.sample_period = period;
    GHashTableIter posts;
    g_hash_table_iter_init(&posts, watch->posts);
    for (const Post *post; g_hash_table_iter_next(&posts, NULL, (void **)&post);)
        tell_events(watch, post->sampler_fds, PERF_EVENT_IOC_PERIOD, &period);
}

static void read_events(const GArray *fds, uint64_t *running_ns, uint64_t *count)
{
    for (guint i = 0; i < fds->len; i++) {
        struct {
            uint64_t count, running_ns;
        } totals;
        if (read(g_array_index(fds, int, i), &totals, sizeof totals) == sizeof totals) {
            *count += totals.count;
            *running_ns += totals.running_ns;
        }
    }
}

/* `sums` has one for cgroups, and then one for inherited events. */
static void add_totals(void *member G_GNUC_UNUSED, void *data, void *sums)
{
    const Post *post = data;
    WatchTotals *totals = (WatchTotals *)sums + post->is_inherited;
    totals->cpu_ns += post->closed.cpu_ns;
    totals->sampled_ns += post->closed.sampled_ns;
    totals->events += post->closed.events;
    read_events(post->sampler_fds, &totals->sampled_ns, &totals->events);
    read_events(post->clock_fds, &totals->cpu_ns, &(uint64_t){0});
    totals->descriptors += post->sampler_fds->len + post->clock_fds->len;
}

uint64_t watch_upkeep_ns(const Watch *watch)
{
    return (uint64_t)watch->upkeep.cost_ns;
}

WatchTotals watch_totals(Watch *watch)
{
    WatchTotals sums[] = {watch->departed[false], watch->departed[true]};
    sums[false].descriptors = sums[true].descriptors = 0;
    g_hash_table_foreach(watch->posts, add_totals, sums);
    upkeep_update(&watch->upkeep, watch->state, sums[true].cpu_ns, clock_now());
    return (WatchTotals){
        .cpu_ns = sums[false].cpu_ns + sums[true].cpu_ns + (uint64_t)watch->upkeep.unseen_cpu_ns,
        .sampled_ns = sums[false].sampled_ns + sums[true].sampled_ns,
        .events = sums[false].events + sums[true].events,
        .upkeep_ns = watch_upkeep_ns(watch),
        .failures = watch->failures,
        .descriptors = sums[false].descriptors + sums[true].descriptors,
        .copy_share = watch->upkeep.copy_share,
    };
}

static void close_post(Watch *watch, Post *post)
{
    read_events(post->sampler_fds, &post->closed.sampled_ns, &post->closed.events);
    int64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_array_set_size(post->sampler_fds, 0);
    g_array_set_size(post->tracker_fds, 0);
    if (watch->state != EVENTS_ONLY_CLOCKS) {
        read_events(post->clock_fds, &post->closed.cpu_ns, &(uint64_t){0});
        g_array_set_size(post->clock_fds, 0);
    }
    charge(watch, start_ns);
}

static bool admit(Watch *watch, Post *post)
{
    g_autoptr(GError) error = NULL;
    if (open_post(watch, post, 0, &error))
        return true;
    if (post->member) {
        target_member_refuse(post->member, error);
        close_post(watch, post);
    } else if (watch->failures == 0) {
        log_line("some threads are not sampled: %s", error->message);
    }
    return false;
}

static void warn_of_orphans(Watch *watch)
{
    if (watch->state != EVENTS_CLOSED || !watch->has_forked || watch->has_warned)
        return;
    log_line("events on %u CPUs make new threads and processes too costly, so they are closed in "
             "pauses; a process that starts and loses its parent within one is not sampled",
             watch->cpus->len);
    watch->has_warned = true;
}

void watch_set_state(Watch *watch, EventState state)
{
    EventState before = watch->state;
    if (state == before)
        return;
    watch->state = state;
    watch->has_gap = true;
    watch->enables_left =
        before == EVENTS_DISABLED && state == EVENTS_RUNNING ? REPEATED_ENABLES : 0;
    warn_of_orphans(watch);
    unsigned long request =
        state == EVENTS_RUNNING ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    GHashTableIter posts;
    g_hash_table_iter_init(&posts, watch->posts);
    for (Post *post; g_hash_table_iter_next(&posts, NULL, (void **)&post);) {
        if (is_closed(watch, post)) {
            close_post(watch, post);
        } else if (post->is_inherited && before == EVENTS_CLOSED) {
            watch->failures += !admit(watch, post);
        } else {
            tell_events(watch, post->sampler_fds, request, NULL);
            tell_events(watch, post->tracker_fds, request, NULL);
        }
    }
}

static bool follow_target_set(Watch *watch)
{
    g_autoptr(GPtrArray) before = watch->members;
    GPtrArray *members = watch->members = target_set_members(watch->set);
    if (members == before)
        return false;
    g_autoptr(GHashTable) leaving = watch->posts;
    watch->posts = g_hash_table_new_full(NULL, NULL, NULL, post_free);
    g_hash_table_remove_all(watch->loners);
    for (guint i = 0; i < members->len; i++) {
        TargetMember *member = members->pdata[i];
        void *post = NULL;
        if (g_hash_table_steal_extended(leaving, member, NULL, &post))
            g_hash_table_insert(watch->posts, member, post);
        else
            admit(watch, add_post(watch, member));
        if (member->cgroup_fd < 0)
            g_hash_table_add(watch->loners, GINT_TO_POINTER(member->pid));
    }
    g_hash_table_foreach(leaving, add_totals, watch->departed);
    return true;
}

/*
 * A thread that starts while an event is being enabled may get a disabled copy, and hand it on to
 * its parent at a context switch. Enabling again interrupts no other thread.
 */
static void enable_again(void *member G_GNUC_UNUSED, void *data, void *context G_GNUC_UNUSED)
{
    const Post *post = data;
    const GArray *lists[] = {post->sampler_fds, post->tracker_fds};
    for (size_t list = 0; post->is_inherited && list < G_N_ELEMENTS(lists); list++)
        for (guint i = 0; i < lists[list]->len; i++)
            ioctl(g_array_index(lists[list], int, i), PERF_EVENT_IOC_ENABLE, 0);
}

bool watch_follow_changes(Watch *watch)
{
    if (watch->enables_left > 0) {
        watch->enables_left--;
        g_hash_table_foreach(watch->posts, enable_again, NULL);
    }
    g_autoptr(GError) error = NULL;
    if (!open_new_cpus(watch, &error))
        log_line("a CPU that came online is not sampled: %s", error->message);
    bool had_gap = watch->has_gap || watch->state == EVENTS_ONLY_CLOCKS;
    watch->has_gap = false;
    return (watch->set && follow_target_set(watch)) || had_gap;
}

bool watch_sees_children(const Watch *watch, pid_t pid)
{
    return !g_hash_table_contains(watch->loners, GINT_TO_POINTER(pid));
}

typedef struct {
    Watch *watch;
    RecordVisitor visit;
    void *context;
} Draining;

static void note_task(Watch *watch, bool is_new, Cursor body)
{
    pid_t pid = (pid_t)cursor_u32(&body), parent = (pid_t)cursor_u32(&body);
    bool is_process = (pid_t)cursor_u32(&body) == pid;
    if (is_new && (watch->tree || (pid == parent && !watch_sees_children(watch, pid))))
        upkeep_add_copies(&watch->upkeep, watch->copy_ns * (watch->cpus->len + 1));
    if (watch->tree && is_process) {
        (is_new ? descendants_add : descendants_remove)(watch->tree, pid);
        watch->has_forked |= is_new;
    }
}

static bool pass_on(const void *record, void *context, GError **error)
{
    const Draining *draining = context;
    struct perf_event_header header = record_header(record);
    if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT)
        note_task(
            draining->watch, header.type == PERF_RECORD_FORK,
            cursor_over((const uint8_t *)record + sizeof header, header.size - sizeof header));
    return draining->visit(record, draining->context, error);
}

bool watch_drain(Watch *watch, RecordVisitor visit, void *context, GError **error)
{
    Draining draining = {watch, visit, context};
    for (guint i = 0; i < watch->cpus->len; i++)
        if (!ring_drain(g_array_index(watch->cpus, Cpu, i).ring, pass_on, &draining, error))
            return false;
    return true;
}
