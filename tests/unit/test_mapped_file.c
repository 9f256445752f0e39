/* A mapped file on an overlay is found by what the real kernel's perf and /proc say of it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/fd.h"
#include "collector/perf/event_set.h"
#include "collector/perf/file_proof.h"
#include "collector/perf/kernel.h"
#include "collector/perf/ring.h"

static FileId id_from_perf(Ring *ring, RecordLayout layout)
{
    FileId id = {0};
    for (const void *record; (record = ring_next(ring));) {
        PerfEvent event;
        record_parse(&layout, record, &event);
        if (event.kind == EVENT_MAPPING && g_str_has_suffix(event.mapping.path, "/code"))
            id = (FileId){event.mapping.device, event.mapping.inode};
    }
    return id;
}

static FileId id_from_proc(void)
{
    g_auto(Maps) maps = MAPS_INIT;
    assert_true(maps_open(&maps, (TaskId){getpid(), gettid()}));
    MapsEntry entry;
    for (size_t position = 0; maps_next(&maps, &position, &entry);)
        if (g_str_has_suffix(entry.name, "/code"))
            return entry.file;
    return (FileId){0};
}

static void check_only_code_opens(uintptr_t page, FileProof proves, FileId id)
{
    assert_int_not_equal(id.inode, 0);
    AUTO_FD int found =
        mapped_file_open(gettid(), page, page + BASE_PAGE_BYTES, "/tmp/merged/code", proves, &id);
    char text[8] = "";
    assert_int_equal(read(found, text, sizeof text - 1), 4);
    assert_string_equal(text, "code");
    assert_int_equal(mapped_file_open(gettid(), 0, 0, "/tmp/merged/other", proves, &id), -1);

    /* The same inode number on another device is another file. */
    struct stat status;
    assert_int_equal(fstat(found, &status), 0);
    assert_false(proves(found, &(FileId){makedev(511, 7), status.st_ino}));
}

static void mount_new(const char *folder, const char *type, const char *options)
{
    assert_int_equal(mkdir(folder, 0700), 0);
    assert_int_equal(mount("none", folder, type, 0, options), 0);
}

/* The layers are on two file systems, and the file has another inode number in each. */
static void make_overlay(const char *xino)
{
    assert_int_equal(mount("none", "/tmp", "tmpfs", 0, NULL), 0);
    mount_new("/tmp/lower", "tmpfs", NULL);
    mount_new("/tmp/top", "tmpfs", NULL);
    assert_int_equal(mkdir("/tmp/top/upper", 0700) | mkdir("/tmp/top/work", 0700), 0);
    assert_true(g_file_set_contents("/tmp/lower/code", "code", -1, NULL));
    assert_true(g_file_set_contents("/tmp/lower/other", "other", -1, NULL));
    g_autofree char *options = g_strconcat(
        "lowerdir=/tmp/lower,upperdir=/tmp/top/upper,workdir=/tmp/top/work,xino=", xino, NULL);
    mount_new("/tmp/merged", "overlay", options);
}

static void check_overlay(const char *xino, bool is_copied_up)
{
    make_overlay(xino);
    if (is_copied_up)
        assert_int_equal(chmod("/tmp/merged/code", 0755), 0);
    struct perf_event_attr tracker = perf_dummy_attributes();
    tracker.mmap = tracker.mmap2 = 1;
    AUTO_FD int event = perf_open(tracker, 0, -1, -1);
    g_autoptr(Ring) ring = ring_map(event, 2, 0, NULL);
    assert_non_null(ring);
    AUTO_FD int fd = open("/tmp/merged/code", O_RDONLY | O_CLOEXEC);
    void *page = mmap(NULL, BASE_PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    check_only_code_opens((uintptr_t)page, perf_file_has_id,
                          id_from_perf(ring, record_layout(&tracker)));
    check_only_code_opens((uintptr_t)page, perf_file_has_id, id_from_proc());
    check_only_code_opens((uintptr_t)page, mapped_file_has_id, id_from_proc());
    munmap(page, BASE_PAGE_BYTES);
}

static void only_the_mapped_file_is_opened(void **state G_GNUC_UNUSED)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0) {
        print_message("it needs a mount namespace\n");
        skip();
    }
    for (int is_copied_up = 0; is_copied_up <= 1; is_copied_up++) {
        check_overlay("off", is_copied_up);
        check_overlay("on", is_copied_up);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_mapped_file_is_opened)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
