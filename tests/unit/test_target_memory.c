/* What the stop source sees of an address space, checked on this process. */
#include "tests/support/toolchain.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "collector/process/maps.h"
#include "collector/stop/target_memory.h"
#include "recorder/subprocess.h"
#include "tests/support/skip.h"

static Pipeline *pipeline;
static TargetMemory *memory;

static TargetAccess new_sample(void)
{
    TargetAccess access;
    target_memory_close(memory);
    assert_true(target_memory_open(memory, (TaskId){getpid(), gettid()}, &access));
    return access;
}

static bool find_in_text(const char *text, size_t length, uint64_t address, MapsEntry *entry)
{
    g_auto(Maps) maps = {.fd = -1, .text = g_string_new_len(text, length)};
    return maps_find(&maps, address, entry);
}

static Mapping mapping_at(const void *address)
{
    TargetAccess access = new_sample();
    Mapping mapping = {0};
    access.find_mapping(access.context, (uintptr_t)address, &mapping);
    return mapping;
}

static bool read_word(const void *address, uint64_t *word)
{
    TargetAccess access = new_sample();
    return access.read(access.context, (uintptr_t)address, word, sizeof *word);
}

static char *map_file(const char *path, void *where)
{
    AUTO_FD int fd = open(path, O_RDONLY);
    char *page = mmap(where, BASE_PAGE_BYTES, PROT_READ | PROT_EXEC,
                      MAP_PRIVATE | (where ? MAP_FIXED : 0), fd, 0);
    assert_ptr_not_equal(page, MAP_FAILED);
    return page;
}

static void the_text_of_maps_agrees_with_the_kernel(G_GNUC_UNUSED void **state)
{
    const char *name = "odd name\nwith two lines";
    assert_true(g_file_set_contents(name, "x", 1, NULL));
    const void *addresses[] = {map_file(name, NULL), &state, &memory, new_sample, getpid};
    g_autofree char *text = NULL;
    size_t length;
    assert_true(g_file_get_contents("/proc/self/maps", &text, &length, NULL));
    g_auto(Maps) maps = MAPS_INIT;
    assert_true(maps_open(&maps, (TaskId){getpid(), gettid()}));
    MapsEntry parsed, found;
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        assert_true(find_in_text(text, length, (uintptr_t)addresses[i], &parsed));
        assert_true(maps_find(&maps, (uintptr_t)addresses[i], &found));
        assert_memory_equal(&parsed.file, &found.file, sizeof found.file);
        assert_int_equal(parsed.mapping.flags, found.mapping.flags);
        assert_int_equal(parsed.mapping.offset, found.mapping.offset);
        assert_string_equal(parsed.name, found.name);
        assert_true(i > 0 || g_str_has_suffix(parsed.name, name));
    }
}

static void bisection_finds_what_a_list_does(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        unsigned start_of[100] = {0};
        for (unsigned end = 1, left = g_rand_int_range(random, 0, 12); left > 0; left--) {
            unsigned start = end + g_rand_int_range(random, 0, 3);
            end = start + g_rand_int_range(random, 1, 5);
            g_string_append_printf(text, "%x-%x r-xp 00000000 fe:01 7 %*s\n", start, end,
                                   g_rand_int_range(random, 0, 200), "");
            for (unsigned address = start; address < end; address++)
                start_of[address] = start;
        }
        for (unsigned address = 0; address < G_N_ELEMENTS(start_of); address++) {
            MapsEntry entry;
            bool found = find_in_text(text->str, text->len, address, &entry);
            assert_int_equal(found ? entry.mapping.start : 0, start_of[address]);
        }
    }
}

static void devices_are_flagged(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *name;
        bool device;
    } cases[] = {
        {"/dev/dri/card0", true},           {"/sys/devices/pci0000:00/resource0", true},
        {"anon_inode:[vfio-device]", true}, {"[vvar]", true},
        {"/dev/zero (deleted)", false},     {"/dev/shm/queue", false},
        {"/home/dev/a.out", false},         {"", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf("10-20 rw-s 0 00:05 9   %s\n", cases[i].name);
        MapsEntry entry;
        assert_true(find_in_text(text, strlen(text), 0x10, &entry));
        assert_int_equal(!!(entry.mapping.flags & MAPPING_DEVICE), cases[i].device);
    }
}

static void a_replaced_mapping_is_seen_at_once(G_GNUC_UNUSED void **state)
{
    shell("echo a > a; echo b > b");
    char *page = map_file("a", NULL);
    uint64_t first = mapping_at(page).file;
    assert_int_not_equal(first, 0);
    assert_int_equal(mapping_at(map_file("a", NULL)).file, first);
    assert_int_not_equal(mapping_at(map_file("b", page)).file, first);
    mprotect(page, BASE_PAGE_BYTES, PROT_NONE);
    assert_int_equal(mapping_at(page).flags, 0);
}

static void an_open_file_has_the_key_of_its_mapping(G_GNUC_UNUSED void **state)
{
    shell("echo c > c; echo d > d");
    uint64_t key = mapping_at(map_file("c", NULL)).file;
    AUTO_FD int same = open("c", O_RDONLY), other = open("d", O_RDONLY);
    assert_int_equal(target_memory_file_key(memory, same), key);
    assert_int_not_equal(target_memory_file_key(memory, other), key);
}

/* By being written in place, after the pipeline has taken it or refused it. */
static bool gets_a_new_key(const char *path, bool is_taken)
{
    assert_true(g_file_set_contents(path, "code", -1, NULL));
    char *page = map_file(path, NULL);
    AUTO_FD int fd = open(path, O_RDWR | O_APPEND);
    uint64_t key = target_memory_file_key(memory, fd);
    pipeline_add_file(pipeline, key, is_taken ? dup(fd) : -1, path);
    assert_int_equal(mapping_at(page).file, key);
    assert_int_equal(write(fd, "more", 4), 4);
    return mapping_at(page).file != key;
}

static void only_a_file_that_is_in_use_has_versions(G_GNUC_UNUSED void **state)
{
    assert_true(gets_a_new_key("taken", true));
    assert_false(gets_a_new_key("refused", false));
}

static void steps_and_the_list_agree(G_GNUC_UNUSED void **state)
{
    const char *text =
        "10-20 r-xp 0 00:05 1 /a\\012b\n20-30 r--p 0 00:00 0\n50-60 rw-p 0 00:05 2 /c\n";
    g_auto(Maps) maps = {.fd = -1, .text = g_string_new(text)};
    MapsEntry listed, stepped;
    size_t position = 0;
    assert_true(maps_next(&maps, &position, &stepped));
    assert_string_equal(stepped.name, "/a\nb");
    while (maps_next(&maps, &position, &listed)) {
        assert_true(maps_step(&maps, true, &stepped));
        assert_int_equal(stepped.mapping.start, listed.mapping.start);
    }
    assert_int_equal(position, strlen(text));
    assert_true(maps_find(&maps, 0x50, &stepped));
    for (uint64_t start = 0x20; start > 0; start -= 0x10) {
        assert_true(maps_step(&maps, false, &stepped));
        assert_int_equal(stepped.mapping.start, start);
    }
    assert_false(maps_step(&maps, false, &stepped));
}

static void patched_code_is_flagged(G_GNUC_UNUSED void **state)
{
    shell("echo code > code");
    char *page = map_file("code", NULL);
    assert_int_equal(page[0], 'c');
    assert_int_equal(mapping_at(page).flags, MAPPING_READ | MAPPING_EXECUTE);
    mprotect(page, BASE_PAGE_BYTES, PROT_READ | PROT_WRITE);
    page[0] = 'n';
    mprotect(page, BASE_PAGE_BYTES, PROT_READ | PROT_EXEC);
    assert_int_equal(mapping_at(page).flags, MAPPING_READ | MAPPING_EXECUTE | MAPPING_MODIFIED);
}

static void memory_is_read_afresh_but_never_faulted_in(G_GNUC_UNUSED void **state)
{
    uint64_t *page =
        mmap(NULL, BASE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t word;
    unsigned char resident;
    assert_false(read_word(page, &word));
    assert_int_equal(mincore(page, BASE_PAGE_BYTES, &resident), 0);
    assert_int_equal(resident, 0);
    for (page[9] = 1; page[9] < 3; page[9]++) {
        assert_true(read_word(&page[9], &word));
        assert_int_equal(word, page[9]);
    }
}

static void an_unserved_userfault_page_does_not_hang(G_GNUC_UNUSED void **state)
{
    AUTO_FD int fd = syscall(SYS_userfaultfd, O_CLOEXEC);
    if (fd < 0 && errno == ENOSYS)
        skip_for_missing_feature("userfaultfd");
    if (fd < 0) {
        print_message("this user may not use userfaultfd\n");
        skip();
    }
    void *page =
        mmap(NULL, BASE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register range = {
        {(uintptr_t)page, BASE_PAGE_BYTES}, UFFDIO_REGISTER_MODE_MISSING, 0};
    assert_int_equal(ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}), 0);
    assert_int_equal(ioctl(fd, UFFDIO_REGISTER, &range), 0);
    uint64_t word;
    assert_false(read_word(page, &word));
}

static int set_up(void **state)
{
    pipeline = pipeline_new(NULL);
    memory = target_memory_new(pipeline);
    return scratch_enter(state);
}

static int tear_down(void **state)
{
    target_memory_close(memory);
    target_memory_free(memory);
    pipeline_free(pipeline);
    return scratch_leave(state);
}

int main(int argc, char **argv)
{
    subprocess_dispatch(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_of_maps_agrees_with_the_kernel),
        cmocka_unit_test(bisection_finds_what_a_list_does),
        cmocka_unit_test(devices_are_flagged),
        cmocka_unit_test(a_replaced_mapping_is_seen_at_once),
        cmocka_unit_test(an_open_file_has_the_key_of_its_mapping),
        cmocka_unit_test(only_a_file_that_is_in_use_has_versions),
        cmocka_unit_test(steps_and_the_list_agree),
        cmocka_unit_test(patched_code_is_flagged),
        cmocka_unit_test(memory_is_read_afresh_but_never_faulted_in),
        cmocka_unit_test(an_unserved_userfault_page_does_not_hang),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
