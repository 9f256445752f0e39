#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "report/paths/group.h"

static int hotter_first(const void *left, const void *right)
{
    const HotPath *a = left, *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

static HotPath *find(GArray *paths, const HotPath *wanted)
{
    for (guint i = 0; i < paths->len; i++) {
        HotPath *path = &g_array_index(paths, HotPath, i);
        if (memcmp(path->edges, wanted->edges, sizeof path->edges) == 0)
            return path;
    }
    return NULL;
}

/* Counts the windows on a run whose edges are letters. */
static GArray *paths_of_run(const char *run, uint32_t length)
{
    GArray *paths = g_array_new(FALSE, FALSE, sizeof(HotPath));
    for (size_t start = 0; start + length <= strlen(run); start++) {
        HotPath path = {.count = 1, .error = 0.5};
        for (uint32_t i = 0; i < length; i++)
            path.edges[i] = (guchar)run[start + i];
        HotPath *known = find(paths, &path);
        if (known)
            known->count++;
        else
            g_array_append_val(paths, path);
    }
    g_array_sort(paths, hotter_first);
    return paths;
}

static void append_turns(GString *run, const char *body, int turns)
{
    while (turns-- > 0)
        g_string_append(run, body);
}

static void test_rotations_of_a_loop_of_any_size_are_one_group(G_GNUC_UNUSED void **state)
{
    for (uint32_t size = 1; size <= 26; size++) {
        g_autofree char *body = g_strndup("abcdefghijklmnopqrstuvwxyz", size);
        g_autoptr(GString) run = g_string_new(NULL);
        append_turns(run, body, 30);
        g_autoptr(GArray) paths = paths_of_run(run->str, 20);
        g_autoptr(GArray) groups = group_paths(paths, 20);
        assert_int_equal(groups->len, 1);
        const PathGroup *group = &g_array_index(groups, PathGroup, 0);
        assert_true(group->is_loop);
        assert_int_equal(group->edges->len, size);
        assert_int_equal(group->members, size);
        assert_int_equal(group->count, run->len - 19);
        assert_int_equal(2 * group->error, size);
    }
}

static void test_the_way_from_one_loop_to_another_is_one_group(G_GNUC_UNUSED void **state)
{
    g_autoptr(GString) run = g_string_new(NULL);
    append_turns(run, "a", 200);
    append_turns(run, "bc", 50);
    g_autoptr(GArray) paths = paths_of_run(run->str, 8);
    g_autoptr(GArray) groups = group_paths(paths, 8);
    const PathGroup *group = (const PathGroup *)groups->data;
    assert_int_equal(groups->len, 3);
    assert_int_equal(group[0].count, 193);
    assert_int_equal(group[1].count, 93);
    assert_false(group[2].is_loop);
    assert_int_equal(group[2].members, 7);
    assert_int_equal(group[2].edges->len, 14);
}

/* Takes the group's windows out of `paths`, by their counts, and checks that they add up. */
static void claim_windows(const PathGroup *group, GArray *paths, uint32_t length)
{
    guint size = group->edges->len, members = 0;
    double count = 0;
    for (guint start = 0; start < (group->is_loop ? size : size - length + 1); start++) {
        HotPath window = {0};
        for (uint32_t i = 0; i < length; i++)
            window.edges[i] = g_array_index(group->edges, uint32_t, (start + i) % size);
        HotPath *path = find(paths, &window);
        assert_true(path ? path->count > 0 : group->is_loop);
        if (path) {
            members++;
            count += path->count;
            path->count = 0;
        }
    }
    assert_int_equal(members, group->members);
    assert_int_equal(count, group->count);
}

static void test_groups_divide_the_paths_and_invent_none(G_GNUC_UNUSED void **state)
{
    static const char *const bodies[] = {"a", "ab", "aab", "c", "abcde", "aaaaaaab", "edcbaxyz"};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GString) run = g_string_new(NULL);
        while (run->len < 200)
            append_turns(run, bodies[g_rand_int_range(random, 0, G_N_ELEMENTS(bodies))],
                         g_rand_int_range(random, 1, 6));
        uint32_t length = g_rand_int_range(random, 1, round % 4 ? 12 : MAX_PATH_LENGTH + 1);
        g_autoptr(GArray) paths = paths_of_run(run->str, length);
        g_autoptr(GArray) groups = group_paths(paths, length);
        const PathGroup *group = (const PathGroup *)groups->data;
        for (guint i = 0; i < groups->len; i++) {
            assert_true(i == 0 || group[i].count <= group[i - 1].count);
            claim_windows(&group[i], paths, length);
        }
        for (guint i = 0; i < paths->len; i++)
            assert_int_equal(g_array_index(paths, HotPath, i).count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rotations_of_a_loop_of_any_size_are_one_group),
        cmocka_unit_test(test_the_way_from_one_loop_to_another_is_one_group),
        cmocka_unit_test(test_groups_divide_the_paths_and_invent_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
