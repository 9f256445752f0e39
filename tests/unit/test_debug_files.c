/* Debug information that is compressed, elsewhere, wrong or damaged, and workers that fail. */
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "binary/symbols/debug_search.h"
#include "tests/support/locations.h"

/* Workers have no environment, so a file in the scratch folder tells them how to go wrong. */
#define CRASH_MARK "workers-crash-on-dwarf"
#define BABBLE_MARK "workers-babble"

static char *take_text(GPtrArray *locations)
{
    GString *all = g_string_new(NULL);
    for (size_t i = 0; i < locations->len; i++) {
        g_autofree char *text = location_text(locations->pdata[i]);
        g_string_append_printf(all, "%s\n", text);
    }
    g_ptr_array_unref(locations);
    return g_string_free(all, FALSE);
}

/* Builds `full`, and returns what is known of it with its DWARF in place. */
static char *build(const char *flags)
{
    shell("rm -rf ./* .debug; gcc -O2 -g %s $PROGRAMS/inlining.c -o full", flags);
    list_instructions("full");
    char *truth = take_text(locate_afresh("full", NULL));
    assert_non_null(strstr(truth, "inlining.c:11:"));
    return truth;
}

static void assert_gives(const char *path, const char *truth)
{
    g_autofree char *text = take_text(locate_afresh(path, NULL));
    assert_string_equal(text, truth);
}

static void assert_no_lines(const char *path)
{
    g_autofree char *text = take_text(locate_afresh(path, NULL));
    assert_null(strstr(text, "inlining.c"));
}

static void compressed_sections_are_read(void **state G_GNUC_UNUSED)
{
    g_autofree char *truth = build("");
    const char *methods[] = {"zlib", "zlib-gnu", "zstd"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        shell("objcopy --compress-debug-sections=%s full packed", methods[i]);
        assert_gives("packed", truth);
    }
}

static void separate_files_are_found_and_verified(void **state G_GNUC_UNUSED)
{
    const char *identities[] = {"-Wl,--build-id=0xabcdef0123456789", "-Wl,--build-id=none"};
    const char *places[] = {"bare.debug", ".debug/bare.debug", "debug/$PWD/bare.debug",
                            "debug/.build-id/ab/cdef0123456789.debug"};
    for (size_t identity = 0; identity < 2; identity++) {
        g_autofree char *truth = build(identities[identity]);
        shell("objcopy --only-keep-debug full bare.debug; strip full -o bare;"
              "objcopy --add-gnu-debuglink=bare.debug bare; mv bare.debug right;"
              "gcc -O1 -g $PROGRAMS/inlining.c -o wrong");
        for (size_t i = 0; i < G_N_ELEMENTS(places) - identity; i++) {
            shell("install -D right %s", places[i]);
            assert_gives("bare", truth);
            shell("install wrong %s", places[i]);
            assert_no_lines("bare");
        }
    }
}

static void assert_fails_once_and_keeps_symbols(const char *path, const char *reason)
{
    g_autoptr(Symbolizer) symbolizer = symbolizer_new("/nonexistent");
    g_autoptr(GError) error = NULL;
    g_autofree char *first = take_text(locate_listed(symbolizer, path, &error));
    assert_true(error && strstr(error->message, path) && strstr(error->message, reason));
    assert_non_null(strstr(first, "\nouter\n??:0:0"));
    g_autofree char *second = take_text(locate_listed(symbolizer, path, NULL));
    assert_string_equal(first, second);
}

static void files_that_dwz_shares_are_found(void **state G_GNUC_UNUSED)
{
    g_autofree char *truth = build("");
    shell("cp full one; cp full two; dwz -m shared -M /usr/lib/debug/.dwz/all/shared one two");
    assert_gives("one", truth);
    shell("mkdir -p debug/.dwz/all; mv shared debug/.dwz/all");
    assert_gives("two", truth);
    assert_fails_once_and_keeps_symbols("one", "was not found");
}

static void damaged_dwarf_leaves_the_symbols(void **state G_GNUC_UNUSED)
{
    g_free(build(""));
    const char *sections[] = {".debug_info", ".debug_line", ".debug_abbrev"};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        shell("yes | head -c 300 > junk; objcopy --update-section %s=junk full bad", sections[i]);
        assert_fails_once_and_keeps_symbols("bad", "damaged");
    }
}

static void a_file_rewritten_since_it_was_sampled_gives_nothing(void **state G_GNUC_UNUSED)
{
    g_free(build(""));
    g_autoptr(Image) image = must_open_image("full");
    CodeAddress address = symbol_address("full", "main");
    AUTO_FD int fd = open("full", O_RDONLY);
    shell("gcc -O1 -g $PROGRAMS/inlining.c -o other; cat other > full");

    g_autoptr(Symbolizer) symbolizer = symbolizer_new("/nonexistent");
    g_autoptr(GError) error = NULL;
    GPtrArray *locations = g_ptr_array_new_with_free_func((GDestroyNotify)location_free);
    assert_false(
        symbolizer_locate(symbolizer, image_module(image), fd, &address, 1, locations, &error));
    assert_non_null(strstr(error->message, "changed"));
    g_autofree char *text = take_text(locations);
    assert_string_equal(text, "??\n??:0:0\n");
}

static void more_modules_than_slots_are_served(void **state G_GNUC_UNUSED)
{
    g_autofree char *truth = build("");
    shell("for i in $(seq 0 %d); do cp full copy$i; done", MAX_OPEN_MODULES + 2);
    g_autoptr(Symbolizer) symbolizer = symbolizer_new("/nonexistent");
    for (int i = 0; i < MAX_OPEN_MODULES + 9; i++) {
        g_autofree char *path = g_strdup_printf("copy%d", i % (MAX_OPEN_MODULES + 3));
        g_autofree char *text = take_text(locate_listed(symbolizer, path, NULL));
        assert_string_equal(text, truth);
    }
}

static void names_from_the_worker_cannot_choose_a_folder(void **state G_GNUC_UNUSED)
{
    DebugSearch search = {"/debug", "/bin/program", 0};
    const char *cases[][3] = {
        {"../../elsewhere/x", "../../ab", "/bin/x /bin/.debug/x /debug/bin/x"},
        {".dwz/../../x/..", "", ""},
        {"", "abcd", "/debug/.build-id/ab/cd.debug"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) paths =
            debug_search_paths(&search, WANT_ALT_FILE, cases[i][0], cases[i][1]);
        g_ptr_array_add(paths, NULL);
        g_autofree char *joined = g_strjoinv(" ", (char **)paths->pdata);
        assert_string_equal(joined, cases[i][2]);
    }
}

static void only_the_owners_elf_files_reach_the_worker(void **state G_GNUC_UNUSED)
{
    g_free(build(""));
    shell("mkfifo fifo; mkdir folder; seq 100 > text; ln -s text link");
    DebugSearch search = {"/nonexistent", "full", geteuid()};
    const char *refused[] = {"fifo", "folder", "text", "link"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_int_equal(debug_search_open(&search, refused[i]), -1);
    AUTO_FD int fd = debug_search_open(&search, "full");
    assert_true(fd >= 0);
    search.module_owner++;
    assert_int_equal(debug_search_open(&search, "full"), -1);
}

/* Dies when it is asked for DWARF. Without, it names everything `survivor`. */
static void serve_without_dwarf(Channel *channel)
{
    Message request = MESSAGE_INIT;
    while (channel_receive(channel, &request, NULL)) {
        gboolean with_dwarf = FALSE;
        if (request.kind == REQUEST_OPEN)
            g_variant_get_child(message_body(&request, OPEN_TYPE), 3, "b", &with_dwarf);
        if (with_dwarf)
            return;
        GPtrArray *locations = g_ptr_array_new();
        g_ptr_array_add(locations, location_new(0));
        location_add_frame(locations->pdata[0], "survivor", NULL, 0, 0);
        channel_send(channel, request.kind,
                     request.kind == REQUEST_LOCATE ? locations_encode(locations, "", 0) : NULL, -1,
                     NULL);
    }
}

static void serve_nonsense(Channel *channel)
{
    Message request = MESSAGE_INIT;
    while (channel_receive(channel, &request, NULL))
        channel_send(channel, request.kind, g_variant_new_string("nonsense"), -1, NULL);
}

static void a_failing_worker_is_replaced_and_asked_for_less(void **state G_GNUC_UNUSED)
{
    g_free(build(""));
    const char *cases[][3] = {{CRASH_MARK, "ended unexpectedly", "survivor\n??:0:0\n"},
                              {BABBLE_MARK, "malformed", "??\n??:0:0\n"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        shell("echo 1234 > addresses; touch %s", cases[i][0]);
        g_autoptr(GError) error = NULL;
        g_autofree char *text = take_text(locate_afresh("full", &error));
        shell("rm %s", cases[i][0]);
        assert_true(error && strstr(error->message, cases[i][1]));
        assert_string_equal(text, cases[i][2]);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], WORKER_ARGUMENT) == 0)
        worker_main(access(CRASH_MARK, F_OK) == 0    ? serve_without_dwarf
                    : access(BABBLE_MARK, F_OK) == 0 ? serve_nonsense
                                                     : symbolizer_serve);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compressed_sections_are_read),
        cmocka_unit_test(separate_files_are_found_and_verified),
        cmocka_unit_test(files_that_dwz_shares_are_found),
        cmocka_unit_test(damaged_dwarf_leaves_the_symbols),
        cmocka_unit_test(a_file_rewritten_since_it_was_sampled_gives_nothing),
        cmocka_unit_test(more_modules_than_slots_are_served),
        cmocka_unit_test(names_from_the_worker_cannot_choose_a_folder),
        cmocka_unit_test(only_the_owners_elf_files_reach_the_worker),
        cmocka_unit_test(a_failing_worker_is_replaced_and_asked_for_less),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
