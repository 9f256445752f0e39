#include "collector/perf/event_set.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/byte_reader.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "collector/perf/attach_point.h"
#include "collector/perf/probe.h"
#include "collector/perf/ring.h"
#include "collector/process/tree.h"

enum {
    RING_PAGES = 64, /* half of what any user may lock for each CPU */
    REPEATED_ENABLES = 4,
};

/* The ring belongs to an idle event of our own, so that it outlasts the targets. */
typedef struct {
    int number, fd;
    Ring *ring;
    const struct perf_event_attr *sampler; /* or NULL */
} Cpu;

/* The events on the target, or on one member of a target set. */
typedef struct {
    TargetMember *member; /* or NULL */
    bool is_inherited;
    GArray *clock_fds, *sampler_fds;
    GArray *tracker_fds; /* in place of a sampler, on a CPU that has none */
    EventTotals closed;  /* what its earlier events counted */
} MemberEvents;

struct EventSet {
    pid_t pid;
    ProcessTree *tree; /* NULL with a target set */
    TargetSet *targets;
    GPtrArray *members; /* as last seen */
    bool waits_for_exec, has_gap, has_forked, has_warned;
    EventState state;
    unsigned enables_left;
    PmuEvent samplers[MAX_PMUS];
    size_t sampler_count;
    GHashTable *tried_cpus;
    GArray *cpus; /* Cpu */
    guint cpu_being_read;
    GHashTable *by_member;  /* MemberEvents; the key is NULL without a target set */
    GHashTable *childless;  /* the pids of members whose children are not sampled */
    EventTotals removed[2]; /* of members that are gone, by is_inherited */
    uint64_t failures;
    double copy_ns;
    EventCost cost;
};

static GArray *descriptor_array(void)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)fd_clear);
    return fds;
}

static MemberEvents *add_member(EventSet *set, TargetMember *member)
{
    MemberEvents *events = g_new(MemberEvents, 1);
    *events = (MemberEvents){
        .member = member,
        .is_inherited = !member || member->cgroup_fd < 0,
        .clock_fds = descriptor_array(),
        .sampler_fds = descriptor_array(),
        .tracker_fds = descriptor_array(),
    };
    g_hash_table_insert(set->by_member, member, events);
    return events;
}

static void member_events_free(void *data)
{
    MemberEvents *events = data;
    g_array_unref(events->sampler_fds);
    g_array_unref(events->tracker_fds);
    g_array_unref(events->clock_fds);
    g_free(events);
}

/*
 * The kernel interrupts a thread for each of its events that is changed, while we spin. So our own
 * time from `start_ns` is at least what the program lost.
 */
static void charge(EventSet *set, int64_t start_ns)
{
    set->cost.cost_ns += (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

static void ioctl_all(EventSet *set, const GArray *fds, unsigned long request,
                      const uint64_t *argument)
{
    int64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (guint i = 0; i < fds->len; i++)
        ioctl(g_array_index(fds, int, i), request, argument);
    charge(set, start_ns);
}

/* A clock has no `cpu`, and never pauses. */
static bool open_event(EventSet *set, struct perf_event_attr attributes, AttachPoint point,
                       const Cpu *cpu, GArray *fds, GError **error)
{
    attributes.disabled = set->waits_for_exec || (cpu && set->state != EVENTS_RUNNING);
    attributes.enable_on_exec = set->waits_for_exec;
    g_autoptr(GError) refusal = NULL;
    int64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    int fd = attach_point_open(attributes, point, &refusal);
    if (!attributes.disabled)
        charge(set, start_ns);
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
    struct perf_event_attr event = cpu->sampler ? *cpu->sampler : perf_dummy_attributes();
    event.mmap = event.mmap2 = event.comm = event.comm_exec = event.task = 1;
    return event;
}

static bool is_closed(const EventSet *set, const MemberEvents *events)
{
    return events->is_inherited &&
           (set->state == EVENTS_CLOSED || set->state == EVENTS_ONLY_CLOCKS);
}

/* On the CPUs from that index on. */
static bool open_events(EventSet *set, MemberEvents *events, guint first_cpu, GError **error)
{
    if (is_closed(set, events))
        return true;
    g_autoptr(GArray) points =
        events->member ? attach_points_of_member(events->member)
                       : attach_points_of_threads(ATTACH_TREE, process_tree_threads(set->tree));
    for (guint i = 0; i < points->len; i++) {
        AttachPoint point = g_array_index(points, AttachPoint, i);
        bool lacks_clock = first_cpu == 0 || !events->is_inherited;
        for (guint j = first_cpu; j < set->cpus->len; j++) {
            const Cpu *cpu = &g_array_index(set->cpus, Cpu, j);
            if (point.cpu >= 0 && point.cpu != cpu->number)
                continue;
            if ((lacks_clock && !open_event(set, perf_dummy_attributes(), point, NULL,
                                            events->clock_fds, error)) ||
                !open_event(set, event_on(cpu), (AttachPoint){point.kind, point.id, cpu->number},
                            cpu, cpu->sampler ? events->sampler_fds : events->tracker_fds, error))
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

static bool add_cpu(EventSet *set, int number, GError **error)
{
    struct perf_event_attr idle = perf_dummy_attributes();
    idle.disabled = 1;
    AUTO_FD int fd = perf_open(idle, 0, number, -1);
    if (fd < 0)
        return perf_fail(error, errno);
    Cpu cpu = {.number = number, .ring = ring_map(fd, RING_PAGES, 0, error)};
    if (!cpu.ring)
        return false;
    cpu.fd = g_steal_fd(&fd);
    for (size_t i = 0; i < set->sampler_count; i++)
        if (pmu_has_cpu(set->samplers[i].pmu, number))
            cpu.sampler = &set->samplers[i].attributes;
    g_array_append_val(set->cpus, cpu);
    return true;
}

static bool open_new_cpus(EventSet *set, GError **error)
{
    g_autoptr(GArray) online = kernel_online_cpus();
    guint first = set->cpus->len;
    for (guint i = 0; i < online->len; i++) {
        int number = g_array_index(online, int, i);
        if (g_hash_table_add(set->tried_cpus, GINT_TO_POINTER(number)) &&
            !add_cpu(set, number, error))
            return false;
    }
    if (set->cpus->len == first)
        return true;
    if (first == 0) {
        const Cpu *cpu = &g_array_index(set->cpus, Cpu, 0);
        set->copy_ns = probe_copy_ns(event_on(cpu), cpu->number);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, set->by_member);
    for (MemberEvents *events; g_hash_table_iter_next(&each, NULL, (void **)&events);)
        if (!open_events(set, events, first, error))
            return false;
    return true;
}

EventSet *event_set_open(const Target *target, const PmuEvent *samplers, size_t count,
                         GError **error)
{
    EventSet *set = g_new(EventSet, 1);
    g_assert(count <= MAX_PMUS);
    *set = (EventSet){
        .pid = target->pid,
        .tree = target->set ? NULL : process_tree_new(target->pid),
        .targets = target->set,
        .state = EVENTS_DISABLED,
        .tried_cpus = g_hash_table_new(NULL, NULL),
        .waits_for_exec = target->before_exec,
        .sampler_count = count,
        .cpus = g_array_new(FALSE, FALSE, sizeof(Cpu)),
        .by_member = g_hash_table_new_full(NULL, NULL, NULL, member_events_free),
        .childless = g_hash_table_new(NULL, NULL),
    };
    g_array_set_clear_func(set->cpus, cpu_clear);
    for (size_t i = 0; i < count; i++)
        set->samplers[i] = samplers[i];
    const MemberEvents *events = target->set ? NULL : add_member(set, NULL);
    if (!open_new_cpus(set, error) || (events && events->clock_fds->len == 0 &&
                                       !fail(error, "process %d has ended", target->pid))) {
        event_set_close(set);
        return NULL;
    }
    set->state = set->waits_for_exec ? EVENTS_RUNNING : EVENTS_DISABLED;
    set->cost.updated_ns = clock_now();
    set->waits_for_exec = false;
    return set;
}

void event_set_close(EventSet *set)
{
    if (!set)
        return;
    g_hash_table_unref(set->by_member);
    g_hash_table_unref(set->childless);
    g_hash_table_unref(set->tried_cpus);
    process_tree_free(set->tree);
    g_clear_pointer(&set->members, g_ptr_array_unref);
    g_array_unref(set->cpus);
    g_free(set);
}

void event_set_set_period(EventSet *set, uint64_t period)
{
    for (size_t i = 0; i < set->sampler_count; i++)
        set->samplers[i].attributes.sample_period = period;
    GHashTableIter each;
    g_hash_table_iter_init(&each, set->by_member);
    for (const MemberEvents *events; g_hash_table_iter_next(&each, NULL, (void **)&events);)
        ioctl_all(set, events->sampler_fds, PERF_EVENT_IOC_PERIOD, &period);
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
    const MemberEvents *events = data;
    EventTotals *totals = (EventTotals *)sums + events->is_inherited;
    totals->cpu_ns += events->closed.cpu_ns;
    totals->sampled_ns += events->closed.sampled_ns;
    totals->events += events->closed.events;
    read_events(events->sampler_fds, &totals->sampled_ns, &totals->events);
    read_events(events->clock_fds, &totals->cpu_ns, &(uint64_t){0});
    totals->descriptors += events->sampler_fds->len + events->clock_fds->len;
}

uint64_t event_set_cost_ns(const EventSet *set)
{
    return (uint64_t)set->cost.cost_ns;
}

EventTotals event_set_totals(EventSet *set)
{
    EventTotals sums[] = {set->removed[false], set->removed[true]};
    sums[false].descriptors = sums[true].descriptors = 0;
    g_hash_table_foreach(set->by_member, add_totals, sums);
    event_cost_update(&set->cost, set->state, sums[true].cpu_ns, clock_now());
    return (EventTotals){
        .cpu_ns = sums[false].cpu_ns + sums[true].cpu_ns + (uint64_t)set->cost.unseen_cpu_ns,
        .sampled_ns = sums[false].sampled_ns + sums[true].sampled_ns,
        .events = sums[false].events + sums[true].events,
        .cost_ns = event_set_cost_ns(set),
        .failures = set->failures,
        .descriptors = sums[false].descriptors + sums[true].descriptors,
        .copy_share = set->cost.copy_share,
    };
}

static void close_events(EventSet *set, MemberEvents *events)
{
    read_events(events->sampler_fds, &events->closed.sampled_ns, &events->closed.events);
    int64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_array_set_size(events->sampler_fds, 0);
    g_array_set_size(events->tracker_fds, 0);
    if (set->state != EVENTS_ONLY_CLOCKS) {
        read_events(events->clock_fds, &events->closed.cpu_ns, &(uint64_t){0});
        g_array_set_size(events->clock_fds, 0);
    }
    charge(set, start_ns);
}

static bool open_or_report(EventSet *set, MemberEvents *events)
{
    g_autoptr(GError) error = NULL;
    if (open_events(set, events, 0, &error))
        return true;
    if (events->member) {
        target_member_refuse(events->member, error);
        close_events(set, events);
    } else if (set->failures == 0) {
        log_line("some threads are not sampled: %s", error->message);
    }
    return false;
}

static void warn_of_orphans(EventSet *set)
{
    if (set->state != EVENTS_CLOSED || !set->has_forked || set->has_warned)
        return;
    log_line("events on %u CPUs make new threads and processes too costly, so they are closed in "
             "pauses; a process that starts and loses its parent within one is not sampled",
             set->cpus->len);
    set->has_warned = true;
}

void event_set_set_state(EventSet *set, EventState state)
{
    EventState before = set->state;
    if (state == before)
        return;
    set->state = state;
    set->has_gap = true;
    set->enables_left = before == EVENTS_DISABLED && state == EVENTS_RUNNING ? REPEATED_ENABLES : 0;
    warn_of_orphans(set);
    unsigned long request =
        state == EVENTS_RUNNING ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    GHashTableIter each;
    g_hash_table_iter_init(&each, set->by_member);
    for (MemberEvents *events; g_hash_table_iter_next(&each, NULL, (void **)&events);) {
        if (is_closed(set, events)) {
            close_events(set, events);
        } else if (events->is_inherited && before == EVENTS_CLOSED) {
            set->failures += !open_or_report(set, events);
        } else {
            ioctl_all(set, events->sampler_fds, request, NULL);
            ioctl_all(set, events->tracker_fds, request, NULL);
        }
    }
}

static void member_added(void *context, TargetMember *member)
{
    EventSet *set = context;
    open_or_report(set, add_member(set, member));
    if (member->cgroup_fd < 0)
        g_hash_table_add(set->childless, GINT_TO_POINTER(member->pid));
}

static void member_removed(void *context, TargetMember *member)
{
    EventSet *set = context;
    add_totals(member, g_hash_table_lookup(set->by_member, member), set->removed);
    g_hash_table_remove(set->by_member, member);
    g_hash_table_remove(set->childless, GINT_TO_POINTER(member->pid));
}

/*
 * A thread that starts while an event is being enabled may get a disabled copy, and hand it on to
 * its parent at a context switch. Enabling again interrupts no other thread.
 */
static void enable_again(void *member G_GNUC_UNUSED, void *data, void *context G_GNUC_UNUSED)
{
    const MemberEvents *events = data;
    const GArray *lists[] = {events->sampler_fds, events->tracker_fds};
    for (size_t list = 0; events->is_inherited && list < G_N_ELEMENTS(lists); list++)
        for (guint i = 0; i < lists[list]->len; i++)
            ioctl(g_array_index(lists[list], int, i), PERF_EVENT_IOC_ENABLE, 0);
}

bool event_set_follow_changes(EventSet *set)
{
    if (set->enables_left > 0) {
        set->enables_left--;
        g_hash_table_foreach(set->by_member, enable_again, NULL);
    }
    g_autoptr(GError) error = NULL;
    if (!open_new_cpus(set, &error))
        log_line("a CPU that came online is not sampled: %s", error->message);
    bool had_gap = set->has_gap || set->state == EVENTS_ONLY_CLOCKS;
    set->has_gap = false;
    return (set->targets &&
            target_set_follow(set->targets, &set->members, member_removed, member_added, set)) ||
           had_gap;
}

bool event_set_sees_children(const EventSet *set, pid_t pid)
{
    return !g_hash_table_contains(set->childless, GINT_TO_POINTER(pid));
}

/* Follows the processes of the tree, and charges for the events that each new thread inherits. */
static void note_fork_or_exit(EventSet *set, const void *record)
{
    struct perf_event_header header = record_header(record);
    if (header.type != PERF_RECORD_FORK && header.type != PERF_RECORD_EXIT)
        return;
    ByteReader body = bytes_reader(record, header.size);
    bytes_take(&body, sizeof header);
    pid_t pid = (pid_t)bytes_fixed(&body, 4), parent = (pid_t)bytes_fixed(&body, 4);
    bool is_process = (pid_t)bytes_fixed(&body, 4) == pid, is_new = header.type == PERF_RECORD_FORK;
    if (is_new && (set->tree || (pid == parent && !event_set_sees_children(set, pid))))
        event_cost_add_copies(&set->cost, set->copy_ns * (set->cpus->len + 1));
    if (set->tree && is_process && pid != set->pid) {
        (is_new ? process_tree_add : process_tree_remove)(set->tree, pid);
        set->has_forked |= is_new;
    }
}

const void *event_set_next_record(EventSet *set)
{
    for (; set->cpu_being_read < set->cpus->len; set->cpu_being_read++) {
        const void *record = ring_next(g_array_index(set->cpus, Cpu, set->cpu_being_read).ring);
        if (record) {
            note_fork_or_exit(set, record);
            return record;
        }
    }
    set->cpu_being_read = 0;
    return NULL;
}
