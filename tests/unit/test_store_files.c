/* The database as a file: other files in its place, rights, damage, full disks and rivals. */
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "db/maintain.h"
#include "tests/support/profiles.h"
#include "tests/support/toolchain.h"

enum {
    SAMPLES = 20,
    NOBODY = 65534,
};

static Toy *toy;
static Batch *batch;

static int set_up(void **state)
{
    toy = toy_mixed_program(2000);
    batch = random_batch(toy, SAMPLES, 50);
    g_array_index(batch->paths, PartialPath, 0).thread = 1;
    RangeTally range = {0x100, 0x110, {1, 1}};
    g_array_append_val(batch->ranges, range);
    return scratch_enter(state) || chmod(".", 0755);
}

static int tear_down(void **state)
{
    batch_free(batch);
    toy_free(toy);
    return scratch_leave(state);
}

static void run_sql(const char *path, const char *text)
{
    sqlite3 *db = NULL;
    sqlite3_open(path, &db);
    assert_int_equal(sqlite3_exec(db, text, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static void assert_refused_untouched(const char *path, const char *text)
{
    g_autofree char *before = shell_output("cksum %s*", path);
    for (StoreMode mode = STORE_READ; mode <= STORE_WRITE; mode++) {
        GError *error = NULL;
        assert_null(store_open(path, mode, &error));
        assert_error_says(&error, text);
    }
    g_autofree char *after = shell_output("cksum %s*", path);
    assert_string_equal(before, after);
}

static void other_files_are_refused_untouched(void **state G_GNUC_UNUSED)
{
    shell("echo hello >short; seq 1000 >long; mkfifo pipe; touch empty");
    assert_refused_untouched("short", "not a pathprof database");
    assert_refused_untouched("long", "not a pathprof database");
    run_sql("foreign", "PRAGMA journal_mode = WAL; CREATE TABLE t (a)");
    assert_refused_untouched("foreign", "another program's");
    must_record("newer", TOY_SEGMENT("a"), batch);
    run_sql("newer", "PRAGMA user_version = 1000");
    assert_refused_untouched("newer", "upgrade pathprof");

    GError *error = NULL;
    assert_null(store_open("pipe", STORE_READ, &error));
    assert_error_says(&error, "not a regular file");
    assert_null(store_open("empty", STORE_READ, &error));
    assert_error_says(&error, "is empty");
    assert_null(store_open("missing", STORE_READ, &error));
    assert_error_says(&error, "pathprof record");
    assert_int_equal(access("missing", F_OK), -1);
    assert_null(store_open("missing/folder", STORE_WRITE, &error));
    assert_error_says(&error, "No such file");
}

static void any_name_is_a_private_file(void **state G_GNUC_UNUSED)
{
    static const char *const names[] = {":memory:", "file:a?mode=memory", "%41 #\n\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        must_record(names[i], TOY_SEGMENT("a"), batch);
        assert_int_equal(must_read(names[i]).samples, SAMPLES);
        for (const char *const *end = (const char *[]){"", "-wal", "-shm", NULL}; *end; end++) {
            g_autofree char *name = g_strconcat(names[i], *end, NULL);
            struct stat status;
            assert_int_equal(stat(name, &status), 0);
            assert_int_equal(status.st_mode & 0777, 0600);
        }
    }
}

static void the_bare_file_is_whole_and_stale_logs_do_no_harm(void **state G_GNUC_UNUSED)
{
    Store *store = must_open_store("old.db", STORE_WRITE);
    must_add(store, TOY_SEGMENT("a"), batch);
    shell("cp old.db-wal new.db-wal; cp old.db-shm new.db-shm; test -s new.db-wal");
    must_add(store, TOY_SEGMENT("a"), batch);
    store_close(store);
    shell("cp old.db copy.db");
    assert_int_equal(must_read("copy.db").samples, 2 * SAMPLES);
    must_record("new.db", TOY_SEGMENT("b"), batch);
    assert_int_equal(must_read("new.db").samples, SAMPLES);
    shell("cp new.db old.db");
    assert_int_equal(must_read("old.db").samples, SAMPLES);
}

static void reading_needs_no_write_access(void **state G_GNUC_UNUSED)
{
    shell("mkdir locked");
    must_record("locked/a.db", TOY_SEGMENT("a"), batch);
    shell("cp locked/a.db locked/bare.db; cp locked/a.db locked/open.db; chmod 444 locked/*;"
          "chmod 666 locked/open.db; chmod 555 locked");
    /* Root may write anywhere, but not under another identity. For others this does nothing. */
    int user = setfsuid(NOBODY);
    Contents with_log, bare;
    bool read = read_contents("locked/a.db", &with_log, NULL) &
                read_contents("locked/bare.db", &bare, NULL);
    GError *errors[3] = {0};
    store_close(store_open("locked/a.db", STORE_WRITE, &errors[0]));
    store_close(store_open("locked/new.db", STORE_WRITE, &errors[1]));
    store_close(store_open("locked/open.db", STORE_WRITE, &errors[2]));
    setfsuid(user);
    shell("chmod 755 locked");
    assert_true(read);
    assert_int_equal(with_log.samples + bare.samples, 2 * SAMPLES);
    assert_error_says(&errors[0], "Permission denied");
    assert_error_says(&errors[1], "Permission denied");
    assert_error_says(&errors[2], "read-only");
}

static void limit_file_size(rlim_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
}

static void a_failed_write_loses_nothing_and_can_be_repeated(void **state G_GNUC_UNUSED)
{
    must_record("full.db", TOY_SEGMENT("a"), batch);
    g_autoptr(Batch) large = random_batch(toy, 300, 1000);
    g_ptr_array_insert(large->modules, 0, module_new("new", "", "new"));
    g_autoptr(Store) store = must_open_store("full.db", STORE_WRITE);
    limit_file_size(40000);
    GError *error = NULL;
    bool added = store_add(store, TOY_SEGMENT("a"), large, &error);
    limit_file_size(RLIM_INFINITY);
    assert_false(added);
    assert_error_says(&error, "full.db");
    assert_int_equal(must_read("full.db").samples, SAMPLES);

    must_add(store, TOY_SEGMENT("a"), large);
    Contents contents = must_read("full.db");
    assert_int_equal(contents.samples, SAMPLES + 300);
    assert_near(contents.sampled, contents.tallied, 1e-9);
}

/* The log has room for the batch, but the main file does not. */
static void a_full_disk_leaves_the_main_file_whole(void **state G_GNUC_UNUSED)
{
    g_autoptr(Batch) large = random_batch(toy, 300, 1000);
    for (int i = 0; i < 8; i++)
        must_record("tight.db", TOY_SEGMENT(((char[]){'a' + i, 0})), large);
    struct stat status;
    assert_int_equal(stat("tight.db", &status), 0);
    Store *store = must_open_store("tight.db", STORE_WRITE);
    limit_file_size(status.st_size);
    GError *error = NULL;
    store_add(store, TOY_SEGMENT("z"), large, &error);
    store_close(store);
    limit_file_size(RLIM_INFINITY);
    assert_error_says(&error, "the disk is full");
    shell("rm tight.db-wal tight.db-shm");
    assert_int_equal(must_read("tight.db").samples, 8 * 300);
}

static void damaged_rows_are_reported(void **state G_GNUC_UNUSED)
{
    static const char *const damages[] = {
        "DROP TABLE tally",
        "DELETE FROM tally",
        "DELETE FROM module",
        "DELETE FROM key_chunk WHERE NOT of_ranges",
        "DELETE FROM key_chunk WHERE of_ranges",
        "DELETE FROM run_piece",
        "UPDATE key_chunk SET first_id = first_id + 1000000000",
        "UPDATE key_chunk SET keys = (SELECT transfers FROM tally)",
        "INSERT INTO tally_addition SELECT NULL, segment, 0, x'00', x'00' FROM tally",
        "UPDATE tally SET transfers = ranges",
        "UPDATE tally SET transfers = x''",
        "UPDATE path_chunk SET steps = substr(steps, 1, length(steps) - 1)",
        "UPDATE path_chunk SET heads = steps",
        "UPDATE path_chunk SET steps = (SELECT steps FROM run_piece)",
        "UPDATE path_chunk SET level = 5000",
        "UPDATE segment SET weighting = 'mass'",
        "UPDATE segment SET path_mass = -1",
        "UPDATE counter SET value = -1",
        "ALTER TABLE counter RENAME TO c; CREATE VIEW counter AS SELECT * FROM c",
    };
    must_record("sound.db", TOY_SEGMENT("a"), batch);
    for (size_t i = 0; i < G_N_ELEMENTS(damages); i++) {
        shell("cp sound.db damaged.db");
        run_sql("damaged.db", damages[i]);
        GError *error = NULL;
        if (read_contents("damaged.db", &(Contents){0}, &error))
            fail_msg("unnoticed: %s", damages[i]);
        assert_error_says(&error, "is damaged");
    }
}

static void damaged_bytes_never_crash(void **state G_GNUC_UNUSED)
{
    must_record("whole.db", TOY_SEGMENT("a"), batch);
    g_autofree char *whole = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents("whole.db", &whole, &size, NULL));
    int refused = 0;
    for (int trial = 0; trial < 150; trial++) {
        g_autofree char *bytes = g_memdup2(whole, size);
        for (int changed = 0; changed < 3;) {
            char *byte = &bytes[g_rand_int_range(toy->random, 0, size)];
            changed += *byte != 0;
            *byte ^= *byte ? 1 << g_rand_int_range(toy->random, 0, 8) : 0;
        }
        g_autofree char *path = g_strdup_printf("flipped%d.db", trial);
        g_file_set_contents_full(path, bytes, trial % 10 ? size : size / 2, 0, 0600, NULL);
        g_autoptr(GError) error = NULL;
        bool read = read_contents(path, &(Contents){0}, &error);
        assert_int_equal(read, error == NULL);
        refused += !read;
        g_autoptr(Store) store = trial % 5 == 1 ? store_open(path, STORE_WRITE, NULL) : NULL;
        if (store)
            store_add(store, TOY_SEGMENT("a"), batch, NULL);
    }
    assert_true(refused > 50);
}

static void a_snapshot_does_not_see_later_writes(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) writer = must_open_store("moving.db", STORE_WRITE);
    must_add(writer, TOY_SEGMENT("a"), batch);
    g_autoptr(Store) reader = must_open_store("moving.db", STORE_READ);
    g_autoptr(Snapshot) snapshot = snapshot_open(reader, NULL, NULL);
    must_add(writer, TOY_SEGMENT("a"), batch);
    g_autoptr(GArray) ranges = snapshot_ranges(snapshot, NULL);
    assert_int_equal(g_array_index(ranges, RangeTally, 0).tally.count, 1);
}

/* In a child: adds the batch `times` times, reading in between, and writes a byte for each. */
static pid_t start_writer(const char *path, int times, int progress_fd)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    g_autofree char *id = g_strdup_printf("%d", getpid());
    GError *error = NULL;
    for (int i = 0; i < times && !error; i++) {
        g_autoptr(Store) store = store_open(path, STORE_WRITE, &error);
        if (store && store_add(store, TOY_SEGMENT(id), batch, &error) &&
            write(progress_fd, "", 1) == 1)
            read_contents(path, &(Contents){0}, &error);
    }
    if (error)
        g_printerr("%s\n", error->message);
    _exit(error != NULL);
}

static void race_to_create(const char *path)
{
    enum {
        WRITERS = 6,
        TIMES = 2
    };
    int progress[2];
    assert_int_equal(pipe(progress), 0);
    pid_t writers[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        writers[i] = start_writer(path, TIMES, progress[1]);
    for (int i = 0; i < WRITERS; i++) {
        int status = -1;
        waitpid(writers[i], &status, 0);
        assert_int_equal(status, 0);
    }
    close(progress[0]);
    close(progress[1]);
    assert_int_equal(must_read(path).samples, WRITERS * TIMES * SAMPLES);
}

static void rivals_wait_for_each_other(void **state G_GNUC_UNUSED)
{
    for (char name[] = "shared0.db"; name[6] < '5'; name[6]++)
        race_to_create(name);
}

static void a_killed_writer_loses_no_committed_batch(void **state G_GNUC_UNUSED)
{
    uint64_t committed = 0;
    for (int trial = 0; trial < 15; trial++) {
        int progress[2];
        char byte;
        assert_int_equal(pipe(progress), 0);
        pid_t writer = start_writer("killed.db", 1000, progress[1]);
        close(progress[1]);
        assert_int_equal(read(progress[0], &byte, 1), 1);
        g_usleep(g_rand_int_range(toy->random, 0, 20000));
        kill(writer, SIGKILL);
        waitpid(writer, NULL, 0);
        do
            committed += SAMPLES;
        while (read(progress[0], &byte, 1) == 1);
        close(progress[0]);
        Contents contents = must_read("killed.db");
        assert_in_range(contents.samples, committed, committed + SAMPLES);
        assert_near(contents.sampled, contents.tallied, 1e-9);
        committed = contents.samples;
    }
}

static void a_local_writer_gives_up_its_log_when_another_host_comes(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("served.db", STORE_WRITE);
    must_add(store, TOY_SEGMENT("a"), batch);
    shell("mkdir served.db-lock");
    must_add(store, TOY_SEGMENT("a"), batch);
    shell("test ! -e served.db-wal; test ! -e served.db-shm");
    assert_int_equal(must_read("served.db").samples, 2 * SAMPLES);

    shell("printf 'far\\nmachine\\nboot\\nspace\\n7\\n' >served.db-lock/holder");
    store_set_lock_wait(store, 0);
    GError *error = NULL;
    assert_false(store_add(store, TOY_SEGMENT("a"), batch, &error));
    assert_error_says(&error, "process 7 on the host far");
    /* As if the holder was killed before it wrote its name. */
    shell(": >served.db-lock/holder");
    store_set_lock_wait(store, 20000);
    must_add(store, TOY_SEGMENT("a"), batch);
    assert_int_equal(must_read("served.db").samples, 3 * SAMPLES);
}

static void a_log_without_its_index_needs_no_write_access(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("live.db", STORE_WRITE);
    must_add(store, TOY_SEGMENT("a"), batch);
    shell("mkdir sealed; cp live.db live.db-wal sealed; chmod 444 sealed/*; chmod 555 sealed");
    int user = setfsuid(NOBODY);
    Contents contents = {0};
    read_contents("sealed/live.db", &contents, NULL);
    setfsuid(user);
    shell("chmod 755 sealed");
    assert_int_equal(contents.samples, SAMPLES);
}

static int rival_fd, checkpoints, commits_within;

/* In a child: tries one commit for each byte that it reads, and answers whether it succeeded. */
static pid_t start_rival(const char *path)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t pid = fork();
    rival_fd = ends[pid == 0];
    close(ends[pid != 0]);
    bool added = false;
    if (pid != 0) {
        assert_int_equal(read(rival_fd, &added, 1), 1);
        return pid;
    }
    Store *store = must_open_store(path, STORE_WRITE);
    store_set_lock_wait(store, 0);
    while (write(rival_fd, &added, 1) == 1 && read(rival_fd, &added, 1) == 1)
        added = store_add(store, TOY_SEGMENT("rival"), batch, NULL);
    _exit(0);
}

/* SQLite's checkpoint begins by locking this byte of the -shm file. */
static int watch_locks(int fd, int command, void *argument)
{
    const struct flock *lock = argument;
    int result = fcntl(fd, command, argument);
    bool added = false;
    if (command == F_SETLK && lock->l_type == F_WRLCK && lock->l_start == 121 && !commits_within &&
        write(rival_fd, &added, 1) == 1 && read(rival_fd, &added, 1) == 1) {
        checkpoints++;
        commits_within += added;
    }
    return result;
}

/* Before SQLite 3.51.3, such a commit can be lost. */
static void no_one_commits_during_a_checkpoint(void **state G_GNUC_UNUSED)
{
    pid_t rival = start_rival("reset.db");
    Store *store = must_open_store("reset.db", STORE_WRITE);
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    files->xSetSystemCall(files, "fcntl", (sqlite3_syscall_ptr)watch_locks);
    for (int i = 0; i < 1000 && checkpoints == 0; i++)
        must_add(store, TOY_SEGMENT("a"), batch);
    assert_true(
        store_maintain(store, &(Retention){.max_bytes = 1}, NULL, 0, &(Maintenance){0}, NULL));
    store_close(store);
    files->xSetSystemCall(files, "fcntl", NULL);
    close(rival_fd);
    waitpid(rival, NULL, 0);
    assert_int_equal(commits_within, 0);
    assert_true(checkpoints >= 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_files_are_refused_untouched),
        cmocka_unit_test(any_name_is_a_private_file),
        cmocka_unit_test(the_bare_file_is_whole_and_stale_logs_do_no_harm),
        cmocka_unit_test(reading_needs_no_write_access),
        cmocka_unit_test(a_failed_write_loses_nothing_and_can_be_repeated),
        cmocka_unit_test(a_full_disk_leaves_the_main_file_whole),
        cmocka_unit_test(damaged_rows_are_reported),
        cmocka_unit_test(damaged_bytes_never_crash),
        cmocka_unit_test(a_snapshot_does_not_see_later_writes),
        cmocka_unit_test(rivals_wait_for_each_other),
        cmocka_unit_test(a_killed_writer_loses_no_committed_batch),
        cmocka_unit_test(a_local_writer_gives_up_its_log_when_another_host_comes),
        cmocka_unit_test(a_log_without_its_index_needs_no_write_access),
        cmocka_unit_test(no_one_commits_during_a_checkpoint),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
