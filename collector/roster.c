#include "collector/roster.h"

#include "base/error.h"
#include "base/fd.h"
#include "collector/perf/kernel.h"
#include "collector/process/procfs.h"

struct Roster {
    GMutex lock;
    GPtrArray *subjects;
};

Subject *subject_new(int cgroup_fd, pid_t pid, uint32_t account)
{
    Subject *subject = g_atomic_rc_box_new(Subject);
    *subject = (Subject){cgroup_fd, pid, account, NULL};
    return subject;
}

Subject *subject_ref(Subject *subject)
{
    return g_atomic_rc_box_acquire(subject);
}

static void subject_clear(void *data)
{
    Subject *subject = data;
    fd_clear(&subject->cgroup_fd);
    g_free(subject->refusal);
}

void subject_unref(Subject *subject)
{
    g_atomic_rc_box_release_full(subject, subject_clear);
}

void subject_refuse(Subject *subject, const GError *error)
{
    if (!subject_refusal(subject))
        __atomic_store_n(&subject->refusal, g_strdup(error->message), __ATOMIC_RELEASE);
}

const char *subject_refusal(const Subject *subject)
{
    return __atomic_load_n(&subject->refusal, __ATOMIC_ACQUIRE);
}

GArray *subject_sites(const Subject *subject)
{
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(Site));
    if (subject->cgroup_fd >= 0) {
        g_autoptr(GArray) online = kernel_online_cpus();
        for (guint i = 0; i < online->len; i++)
            g_array_append_vals(
                sites, &(Site){SITE_CGROUP, subject->cgroup_fd, g_array_index(online, int, i)}, 1);
        return sites;
    }
    g_autoptr(GArray) threads = process_list_threads(subject->pid);
    for (guint i = 0; i < threads->len; i++)
        g_array_append_vals(sites, &(Site){SITE_THREADS, g_array_index(threads, pid_t, i), -1}, 1);
    return sites;
}

/* Where it is the site that the kernel refuses, no other event would help. */
static void explain_refusal(int number, const struct perf_event_attr *attributes, Site site,
                            GError **error)
{
    bool is_software = attributes->type == PERF_TYPE_SOFTWARE;
    if (!is_software || (number != ENOENT && number != EINVAL))
        perf_fail(error, number);
    else if (site.kind == SITE_CGROUP)
        g_set_error_literal(error, PATHPROF_ERROR, number,
                            "the cgroup has gone, or takes no perf events; if this lasts, name the "
                            "executable instead");
    else
        g_set_error_literal(error, PATHPROF_ERROR, number,
                            "the kernel lacks a feature of perf events; use Linux 6.1 or later");
}

int perf_open_site(struct perf_event_attr attributes, Site site, int group_fd, GError **error)
{
    attributes.inherit = site.kind != SITE_CGROUP;
    attributes.inherit_thread = site.kind == SITE_THREADS;
    int fd = perf_open_with(attributes, site.id, site.cpu, group_fd,
                            site.kind == SITE_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
    if (fd < 0)
        explain_refusal(errno, &attributes, site, error);
    return fd;
}

Roster *roster_new(void)
{
    Roster *roster = g_new(Roster, 1);
    g_mutex_init(&roster->lock);
    roster->subjects = g_ptr_array_new();
    return roster;
}

void roster_free(Roster *roster)
{
    if (!roster)
        return;
    g_ptr_array_unref(roster->subjects);
    g_mutex_clear(&roster->lock);
    g_free(roster);
}

void roster_set(Roster *roster, GPtrArray *subjects)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roster->lock);
    g_ptr_array_unref(roster->subjects);
    roster->subjects = subjects;
}

GPtrArray *roster_subjects(Roster *roster)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roster->lock);
    return g_ptr_array_ref(roster->subjects);
}
