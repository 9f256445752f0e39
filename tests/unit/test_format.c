/* Every released format opens, and gives the figures that were put into it. */
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "db/drafts.h"
#include "db/schema.h"
#include "tests/support/loop_runs.h"
#include "tests/support/numbered_batches.h"
#include "tests/support/toolchain.h"

#define RECORDING(number) "00000000-0000-4000-8000-00000000000" #number

static char *read_data(const char *name)
{
    return shell_output("cat \"$PROGRAMS/../data/%s\"", name);
}

static void restore_format(const char *path, int format)
{
    g_autofree char *name = g_strdup_printf("format-%d.sql", format), *dump = read_data(name);
    shell("rm -f %s %s-*", path, path);
    sqlite3 *db = NULL;
    sqlite3_open(path, &db);
    assert_int_equal(sqlite3_exec(db, dump, NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static void restore(const char *path)
{
    restore_format(path, 1);
}

static void assert_holds_the_sample(const char *path)
{
    g_autofree char *expected = read_data("format-1.txt"), *found = describe_database(path);
    assert_string_equal(g_strchomp(found), g_strchomp(expected));
    g_autofree char *runs = read_data("format-1-loops.txt"), *found_runs = describe_loop_runs(path);
    assert_string_equal(g_strchomp(found_runs), g_strchomp(runs));
}

static void format_1_gives_its_figures(void **state G_GNUC_UNUSED)
{
    restore("read.db");
    assert_holds_the_sample("read.db");

    /* The later state of a recording, which the roll-up kept from counting. */
    g_autoptr(Store) store = must_open_store("read.db", STORE_WRITE);
    assert_true(store_remove_segment(store, "39bf5098-fa4a-88cb-a249-07171ae19b96", NULL));
    g_autofree char *rest = describe_database("read.db");
    static const char *const facts[] = {
        ("segment " RECORDING(2) " east lookahead time 30000000000-45000000000 of 1, steps 16 16 0"
                                 " samples=2 edges=10 cpu_ns=10000000000 no_file=2\nset aside 0\n"),
        "transfer 0: kind 1, length 2, 4 300,",
        "transfer 6: kind 6, length 1, 2 150,",
        "range 0:8-10 6 450\nsample 1 50: 0 0 1 2 3 4 6 5\nsample 1 100: 0 0 1 2 3 4 6 5\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        assert_non_null(strstr(rest, facts[i]));
}

static char *rows_of(const char *path, const char *query)
{
    g_autoptr(Store) store = must_open_store(path, STORE_READ);
    sqlite3_stmt *row = sql_query(store, query);
    assert_true(sql_next(store, row));
    return g_strdup(sql_text(row, 0));
}

static void assert_rows(const char *path, const char *query, const char *expected)
{
    g_autofree char *rows = rows_of(path, query);
    assert_string_equal(rows, expected);
}

static void format_1_merges_with_all_that_queries_do_not_show(void **state G_GNUC_UNUSED)
{
    restore("old.db");
    assert_int_equal(must_merge("new.db", "old.db").added, 4);
    assert_int_equal(must_merge("old.db", "new.db").known, 4);
    assert_holds_the_sample("new.db");
    assert_rows("new.db", "SELECT group_concat(revision) FROM segment", "17,12,6,6");
    assert_rows("new.db", "SELECT group_concat(uuid || ' ' || revision) FROM rolled_up",
                RECORDING(1) " 11," RECORDING(2) " 6");
    assert_rows("new.db", "SELECT value FROM counter WHERE name = 'from_a_later_release'", "9");
    assert_rows("new.db", "SELECT min(last_ns) FROM module", "70000000000");
}

static void format_1_takes_new_recordings(void **state G_GNUC_UNUSED)
{
    restore("added.db");
    g_autoptr(Store) store = must_open_store("added.db", STORE_WRITE);
    add_numbered(store, "new", "west", MONDAY_NS, 1);
    assert_int_equal(
        must_maintain(store, (Retention){.max_age_ns = DAY_NS}, NULL, MONDAY_NS).removed, 4);
    assert_int_equal(read_batches("added.db").total, 1);
}

/* When this fails, a released step has changed, or a new format lacks its sample. */
static void every_format_gets_the_tables_of_a_new_file(void **state G_GNUC_UNUSED)
{
    static const char query[] =
        "SELECT group_concat(sql) FROM (SELECT sql FROM sqlite_schema ORDER BY name)";
    store_close(must_open_store("fresh.db", STORE_WRITE));
    g_autofree char *fresh = rows_of("fresh.db", query);
    for (int format = 1; format <= SCHEMA_VERSION; format++) {
        restore_format("released.db", format);
        store_close(must_open_store("released.db", STORE_WRITE));
        assert_rows("released.db", query, fresh);
        assert_holds_the_sample("released.db");
    }
}

static void every_format_is_read_without_a_change(void **state G_GNUC_UNUSED)
{
    enum {
        NOBODY = 65534
    };
    for (int format = 1; format <= SCHEMA_VERSION; format++) {
        shell("rm -rf locked; mkdir locked; chmod 755 .");
        restore_format("locked/a.db", format);
        shell("cp locked/a.db locked/bare.db");
        assert_holds_the_sample("locked/a.db");
        shell("cmp locked/a.db locked/bare.db; test ! -s locked/a.db-wal");
        g_autofree char *expected = describe_database("locked/a.db");
        shell("chmod 444 locked/*; chmod 555 locked");
        /* Root may write anywhere, but not under another identity. */
        int user = setfsuid(NOBODY);
        g_autofree char *with_log = describe_database("locked/a.db");
        g_autofree char *bare = describe_database("locked/bare.db");
        setfsuid(user);
        shell("chmod 755 locked");
        assert_string_equal(with_log, expected);
        assert_string_equal(bare, expected);
    }
}

static void impossible_rows_stop_an_upgrade(void **state G_GNUC_UNUSED)
{
    static const char *const faults[] = {
        "UPDATE transfer SET kind = 7 WHERE id = 3",
        "UPDATE transfer SET to_address = -1 WHERE id = 3",
        "UPDATE code_range SET id = 0",
        "UPDATE location SET address = -address",
        "DROP TABLE frame",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        restore_format("bad.db", 2);
        sqlite3 *db = NULL;
        sqlite3_open("bad.db", &db);
        assert_int_equal(sqlite3_exec(db, faults[i], NULL, NULL, NULL), SQLITE_OK);
        sqlite3_close(db);
        for (StoreMode mode = STORE_READ; mode <= STORE_WRITE; mode++) {
            GError *error = NULL;
            assert_null(store_open("bad.db", mode, &error));
            assert_error_says(&error, "bad.db is damaged");
        }
    }
}

static int writes_left;
static bool kills;

static ssize_t failing_write(int fd, const void *data, size_t size, off_t offset)
{
    if (--writes_left >= 0)
        return pwrite(fd, data, size, offset);
    if (kills && pwrite(fd, data, size / 2, offset) >= 0)
        (void)raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

/* In a child, whose disk fills or who is killed after so many writes. It exits 0 if neither came.
 */
static pid_t start_upgrade(const char *path, int writes)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    writes_left = writes;
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    files->xSetSystemCall(files, "pwrite64", (sqlite3_syscall_ptr)failing_write);
    GError *error = NULL;
    store_close(store_open(path, STORE_WRITE, &error));
    if (error && !strstr(error->message, "the disk is full")) {
        g_printerr("%s\n", error->message);
        _exit(2);
    }
    _exit(error || writes_left < 0);
}

static int wait_for_upgrade(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) ? WEXITSTATUS(status) < 2 : WTERMSIG(status) == SIGKILL);
    return status;
}

static void a_kill_or_a_full_disk_during_an_upgrade_loses_nothing(void **state G_GNUC_UNUSED)
{
    restore("start.db");
    g_autofree char *expected = describe_database("start.db");
    for (int kind = 0; kind < 4; kind++) {
        kills = kind & 1;
        int writes = kind;
        for (int status = 1; status != 0; writes += 5) {
            shell("rm -rf cut.db*; cp start.db cut.db; %s", kind & 2 ? "mkdir cut.db-lock" : "");
            status = wait_for_upgrade(start_upgrade("cut.db", writes));
            g_autofree char *before = describe_database("cut.db");
            assert_string_equal(before, expected);
            store_close(must_open_store("cut.db", STORE_WRITE));
            g_autofree char *after = describe_database("cut.db");
            assert_string_equal(after, expected);
        }
        assert_true(writes > 10);
    }
    assert_holds_the_sample("cut.db");
}

static void several_may_upgrade_at_once(void **state G_GNUC_UNUSED)
{
    for (int round = 0; round < 3; round++) {
        restore("race.db");
        pid_t children[6];
        for (size_t i = 0; i < G_N_ELEMENTS(children); i++)
            children[i] = start_upgrade("race.db", INT32_MAX);
        assert_holds_the_sample("race.db");
        for (size_t i = 0; i < G_N_ELEMENTS(children); i++)
            assert_int_equal(wait_for_upgrade(children[i]), 0);
        assert_rows("race.db", "SELECT count(*) FROM main.clock", "1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_1_gives_its_figures),
        cmocka_unit_test(format_1_merges_with_all_that_queries_do_not_show),
        cmocka_unit_test(format_1_takes_new_recordings),
        cmocka_unit_test(every_format_gets_the_tables_of_a_new_file),
        cmocka_unit_test(every_format_is_read_without_a_change),
        cmocka_unit_test(impossible_rows_stop_an_upgrade),
        cmocka_unit_test(a_kill_or_a_full_disk_during_an_upgrade_loses_nothing),
        cmocka_unit_test(several_may_upgrade_at_once),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
