/* A mapped file on an overlay is found by what the real kernel's perf and /proc say of it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "collector/perf/ring.h"
#include "collector/perf/watch.h"
#include "collector/process/files.h"

enum {
    PAGE_BYTES = 4096,
};

static bool note_mapping(const PerfEvent *event, void *found, GError **error G_GNUC_UNUSED)
{
    if (event->kind == EVENT_MAPPING && g_str_has_suffix(event->mapping.path, "/code"))
        *(MappedFile *)found = (MappedFile){.path = "/tmp/merged/code",
                                            .device = event->mapping.device,
                                            .inode = event->mapping.inode};
    return true;
}

static bool note_record(const void *record, void *found, GError **error)
{
    struct perf_event_attr attributes = watch_attributes();
    RecordLayout layout = record_layout(&attributes);
    PerfEvent event;
    record_parse(&layout, record, &event);
    return note_mapping(&event, found, error);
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
    struct perf_event_attr tracker = watch_attributes();
    tracker.mmap = tracker.mmap2 = 1;
    AUTO_FD int event = perf_open(tracker, 0, -1, -1);
    g_autoptr(Ring) ring = ring_map(event, 2, 0, NULL);
    assert_non_null(ring);
    AUTO_FD int fd = open("/tmp/merged/code", O_RDONLY | O_CLOEXEC);
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    MappedFile reports[2] = {0};
    ring_drain(ring, note_record, &reports[0], NULL);
    process_list_mappings(getpid(), gettid(), note_mapping, &reports[1]);

    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++) {
        assert_non_null(reports[i].path);
        FileUse use = {.file = &reports[i],
                       .tid = gettid(),
                       .start = (uintptr_t)page,
                       .end = (uintptr_t)page + PAGE_BYTES};
        AUTO_FD int found = process_open_file(&use);
        char text[8] = "";
        assert_int_equal(read(found, text, sizeof text - 1), 4);
        assert_string_equal(text, "code");

        reports[i].path = "/tmp/merged/other";
        use.start = use.end = 0;
        assert_int_equal(process_open_file(&use), -1);
    }
    munmap(page, PAGE_BYTES);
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
