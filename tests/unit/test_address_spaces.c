/* Address spaces and the order of records, each against a naive model. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "collector/perf/address_spaces.h"
#include "collector/perf/ordered_records.h"

enum {
    PROCESSES = 4,
    ADDRESSES = 64,
    CPUS = 3,
};

typedef struct {
    const char *path; /* NULL for no file */
    uint64_t offset;
} Byte;

static PerfEvent random_event(GRand *random, Byte (*model)[ADDRESSES])
{
    static const char *const paths[] = {"/a", "/b", "/c", "//anon"};
    PerfEvent event = {.pid = g_rand_int_range(random, 0, PROCESSES)};
    int choice = g_rand_int_range(random, 0, 20);
    if (choice == 0) {
        event.kind = EVENT_EXEC;
        memset(model[event.pid], 0, sizeof *model);
    } else if (choice == 1) {
        event.kind = EVENT_FORK;
        event.parent_pid = (event.pid + 1) % PROCESSES;
        memcpy(model[event.pid], model[event.parent_pid], sizeof *model);
    } else {
        int start = g_rand_int_range(random, 0, ADDRESSES);
        int size = g_rand_int_range(random, 0, MIN(20, ADDRESSES - start) + 1);
        const char *path = paths[choice % G_N_ELEMENTS(paths)];
        event.kind = EVENT_MAPPING;
        event.mapping = (MappingEvent){start, size, g_rand_int(random), .path = path};
        for (int i = 0; i < size; i++)
            model[event.pid][start + i] =
                (Byte){path[1] == '/' ? NULL : path, event.mapping.offset + i};
    }
    return event;
}

static void spaces_agree_with_a_table_of_bytes(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(AddressSpaces) spaces = address_spaces_new(false);
    Byte model[PROCESSES][ADDRESSES] = {0};
    for (int step = 0; step < 3000; step++) {
        PerfEvent event = random_event(random, model);
        assert_true(address_spaces_apply(spaces, &event, NULL));
        for (uint64_t i = 0; i < (uint64_t)PROCESSES * ADDRESSES; i++) {
            uint64_t pid = i / ADDRESSES, address = i % ADDRESSES;
            const FileMapping *mapping = address_spaces_find(spaces, pid, address);
            assert_int_equal(mapping != NULL, model[pid][address].path != NULL);
            if (!mapping)
                continue;
            assert_string_equal(mapping->file->path, model[pid][address].path);
            assert_int_equal(mapping->offset + address - mapping->start,
                             model[pid][address].offset);
        }
    }
}

static void ended_processes_are_forgotten_unless_a_thread_runs_on(void **state G_GNUC_UNUSED)
{
    g_autoptr(AddressSpaces) spaces = address_spaces_new(false);
    PerfEvent mapping = {.kind = EVENT_MAPPING, .mapping = {.size = 1, .path = "/a"}};
    assert_true(address_spaces_apply(spaces, &mapping, NULL));
    assert_true(address_spaces_apply(spaces, &(PerfEvent){.kind = EVENT_EXIT}, NULL));
    for (uint32_t pid = 1; pid < 300000; pid++) {
        assert_non_null(address_spaces_find(spaces, 0, 0));
        assert_true(
            address_spaces_apply(spaces, &(PerfEvent){.kind = EVENT_EXEC, .pid = pid}, NULL));
        assert_true(
            address_spaces_apply(spaces, &(PerfEvent){.kind = EVENT_EXIT, .pid = pid}, NULL));
    }
}

typedef struct {
    struct perf_event_header header;
    uint64_t time;
} Stamp;

static bool expect_next(const void *record, void *last, GError **error G_GNUC_UNUSED)
{
    assert_int_equal(((const Stamp *)record)->time, ++*(uint64_t *)last);
    return true;
}

/* Time goes on while the rings are read one after another. */
static void rounds_restore_the_order_of_time(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    uint64_t now = 0, last = 0;
    g_autoptr(OrderedRecords) order = ordered_records_new(expect_next, &last);
    GQueue rings[CPUS] = {0};
    for (int turn = 0; turn < 1000 * CPUS; turn++) {
        for (int left = turn < 990 * CPUS ? g_rand_int_range(random, 0, 9) : 0; left > 0; left--)
            g_queue_push_tail(&rings[g_rand_int_range(random, 0, CPUS)], GSIZE_TO_POINTER(++now));
        for (void *time; (time = g_queue_pop_head(&rings[turn % CPUS]));) {
            Stamp stamp = {{.size = sizeof stamp}, GPOINTER_TO_SIZE(time)};
            assert_true(ordered_records_add(order, stamp.time, &stamp, NULL));
        }
        if (turn % CPUS == CPUS - 1)
            assert_true(ordered_records_end_round(order, NULL));
    }
    assert_int_equal(last, now);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spaces_agree_with_a_table_of_bytes),
        cmocka_unit_test(ended_processes_are_forgotten_unless_a_thread_runs_on),
        cmocka_unit_test(rounds_restore_the_order_of_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
