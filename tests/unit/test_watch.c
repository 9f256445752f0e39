/* A watch follows a changing set, on the real kernel and without samplers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "collector/perf/watch.h"

static bool note_exec(const void *record, void *pid, GError **error G_GNUC_UNUSED)
{
    struct perf_event_attr attributes = watch_attributes();
    RecordLayout layout = record_layout(&attributes);
    PerfEvent event;
    record_parse(&layout, record, &event);
    if (event.kind == EVENT_EXEC)
        *(pid_t *)pid = (pid_t)event.pid;
    return true;
}

static void set_only(TargetSet *set, TargetMember *member)
{
    GPtrArray *members = g_ptr_array_new_with_free_func((GDestroyNotify)target_member_unref);
    g_ptr_array_add(members, member);
    target_set_replace(set, members);
}

static void watch_one_process(Watch *watch, TargetSet *set)
{
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    pid_t child = fork(), seen = 0;
    if (child == 0) {
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) == 0)
            execl("/bin/true", "true", NULL);
        _exit(1);
    }
    uint64_t before_ns = watch_totals(watch).cpu_ns;
    set_only(set, target_member_new(-1, child, 0));
    assert_true(watch_follow_changes(watch));
    assert_false(watch_follow_changes(watch));
    assert_true(watch_totals(watch).cpu_ns >= before_ns);
    assert_false(watch_sees_children(watch, child));

    fd_clear(&gate[0]);
    fd_clear(&gate[1]);
    waitpid(child, NULL, 0);
    assert_true(watch_drain(watch, note_exec, &seen, NULL));
    assert_int_equal(seen, child);
    assert_true(watch_totals(watch).cpu_ns > before_ns);
}

static void rings_and_totals_outlast_members(void **state G_GNUC_UNUSED)
{
    TargetSet *set = target_set_new();
    g_autoptr(GError) error = NULL;
    Watch *watch = watch_open(&(Target){.set = set}, NULL, 0, &error);
    bool is_forbidden = error && (error->code == EACCES || error->code == EPERM);
    if (!is_forbidden) {
        assert_non_null(watch);
        watch_set_state(watch, EVENTS_RUNNING);
        watch_one_process(watch, set);
        TargetMember *no_cgroup = target_member_new(dup(STDERR_FILENO), 0, 0);
        set_only(set, no_cgroup);
        watch_follow_changes(watch);
        assert_non_null(target_member_refusal(no_cgroup));
        watch_one_process(watch, set);
    }
    watch_close(watch);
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
