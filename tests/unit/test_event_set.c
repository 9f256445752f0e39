/* An EventSet follows a changing TargetSet, on the real kernel and without samplers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "collector/perf/event_set.h"

static pid_t last_exec(EventSet *events)
{
    struct perf_event_attr attributes = perf_dummy_attributes();
    RecordLayout layout = record_layout(&attributes);
    pid_t pid = 0;
    for (const void *record; (record = event_set_next_record(events));) {
        PerfEvent event;
        record_parse(&layout, record, &event);
        if (event.kind == EVENT_EXEC)
            pid = (pid_t)event.pid;
    }
    return pid;
}

static void set_only(TargetSet *set, TargetMember *member)
{
    GPtrArray *members = g_ptr_array_new_with_free_func((GDestroyNotify)target_member_unref);
    g_ptr_array_add(members, member);
    target_set_replace(set, members);
}

static void follow_one_process(EventSet *events, TargetSet *set)
{
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) == 0)
            execl("/bin/true", "true", NULL);
        _exit(1);
    }
    uint64_t before_ns = event_set_totals(events).cpu_ns;
    set_only(set, target_member_new(-1, child, -1, 0));
    assert_true(event_set_follow_changes(events));
    assert_false(event_set_follow_changes(events));
    assert_true(event_set_totals(events).cpu_ns >= before_ns);
    assert_false(event_set_sees_children(events, child));

    fd_clear(&gate[0]);
    fd_clear(&gate[1]);
    waitpid(child, NULL, 0);
    assert_int_equal(last_exec(events), child);
    assert_true(event_set_totals(events).cpu_ns > before_ns);
}

static void rings_and_totals_outlast_members(void **state G_GNUC_UNUSED)
{
    TargetSet *set = target_set_new();
    g_autoptr(GError) error = NULL;
    EventSet *events = event_set_open(&(Target){.set = set}, NULL, 0, &error);
    bool is_forbidden = error && (error->code == EACCES || error->code == EPERM);
    if (!is_forbidden) {
        assert_non_null(events);
        event_set_set_state(events, EVENTS_RUNNING);
        follow_one_process(events, set);
        TargetMember *no_cgroup = target_member_new(dup(STDERR_FILENO), 0, -1, 0);
        set_only(set, no_cgroup);
        event_set_follow_changes(events);
        assert_non_null(target_member_refusal(no_cgroup));
        follow_one_process(events, set);
    }
    event_set_close(events);
    target_set_free(set);
    if (is_forbidden) {
        print_message("%s\n", error->message);
        g_clear_error(&error);
        skip();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rings_and_totals_outlast_members)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
