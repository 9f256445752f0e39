#include "collector/perf/attach_point.h"

#include "base/error.h"
#include "collector/process/procfs.h"

GArray *attach_points_of_threads(AttachKind kind, GArray *threads)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(AttachPoint));
    for (guint i = 0; i < threads->len; i++)
        g_array_append_vals(points, &(AttachPoint){kind, g_array_index(threads, pid_t, i), -1}, 1);
    g_array_unref(threads);
    return points;
}

GArray *attach_points_of_member(const TargetMember *member)
{
    if (member->cgroup_fd < 0)
        return attach_points_of_threads(ATTACH_THREADS, process_list_threads(member->pid));
    GArray *points = g_array_new(FALSE, FALSE, sizeof(AttachPoint));
    g_autoptr(GArray) online = kernel_online_cpus();
    for (guint i = 0; i < online->len; i++)
        g_array_append_vals(
            points, &(AttachPoint){ATTACH_CGROUP, member->cgroup_fd, g_array_index(online, int, i)},
            1);
    return points;
}

/* A software event is always known, so if the kernel refuses one, the attach point is at fault. */
static bool explain_refusal(int number, bool is_software, AttachPoint point, GError **error)
{
    if (!is_software || (number != ENOENT && number != EINVAL))
        return perf_fail(error, number);
    if (point.kind == ATTACH_CGROUP) {
        fail_code(error, number, "the cgroup has gone, or takes no perf events");
        return error_add_remedy(error, "if this lasts, name the executable instead");
    }
    fail_code(error, number, "the kernel lacks a feature of perf events");
    return error_add_remedy(error, "use Linux 6.1 or later");
}

int attach_point_open(struct perf_event_attr attributes, AttachPoint point, GError **error)
{
    attributes.inherit = point.kind != ATTACH_CGROUP;
    attributes.inherit_thread = point.kind == ATTACH_THREADS;
    int fd = perf_open_with(attributes, point.id, point.cpu, -1,
                            point.kind == ATTACH_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
    if (fd < 0)
        explain_refusal(errno, attributes.type == PERF_TYPE_SOFTWARE, point, error);
    return fd;
}
