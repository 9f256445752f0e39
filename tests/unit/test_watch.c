/* A watch follows a changing roster, on the real kernel and without samplers. */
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

static void set_only(Roster *roster, Subject *subject)
{
    GPtrArray *subjects = g_ptr_array_new_with_free_func((GDestroyNotify)subject_unref);
    g_ptr_array_add(subjects, subject);
    roster_set(roster, subjects);
}

static void watch_one_process(Watch *watch, Roster *roster)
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
    set_only(roster, subject_new(-1, child, 0));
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

static void rings_and_totals_outlast_subjects(void **state G_GNUC_UNUSED)
{
    Roster *roster = roster_new();
    g_autoptr(GError) error = NULL;
    Watch *watch = watch_open(&(Target){.roster = roster}, NULL, 0, &error);
    bool is_forbidden = error && (error->code == EACCES || error->code == EPERM);
    if (!is_forbidden) {
        assert_non_null(watch);
        watch_set_state(watch, EVENTS_RUNNING);
        watch_one_process(watch, roster);
        Subject *no_cgroup = subject_new(dup(STDERR_FILENO), 0, 0);
        set_only(roster, no_cgroup);
        watch_follow_changes(watch);
        assert_non_null(subject_refusal(no_cgroup));
        watch_one_process(watch, roster);
    }
    watch_close(watch);
    roster_free(roster);
    if (is_forbidden) {
        print_message("%s\n", error->message);
        g_clear_error(&error);
        skip();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rings_and_totals_outlast_subjects)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
