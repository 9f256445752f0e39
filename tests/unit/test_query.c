/* The errors of queries can be told apart without reading their messages. */
#include "base/error.h"
#include "query/export.h"
#include "recorder/subprocess.h"
#include "tests/support/numbered_batches.h"
#include "tests/support/toolchain.h"

static int code_of_export(const char *db, SegmentFilter filter, const char *binary)
{
    g_autoptr(GError) error = NULL;
    ExportOptions options = {
        {db, filter, .quiet = true}, (char *[]){(char *)binary, NULL}, .output = "out.json"};
    assert_false(query_export(&options, &error));
    assert_false(g_file_test("out.json", G_FILE_TEST_EXISTS));
    return error->code;
}

static void having_no_samples_is_not_a_fault_of_the_database(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("a.db", STORE_WRITE);
    const SegmentFilter all = {0};
    assert_int_equal(code_of_export("a.db", all, "00"), ERROR_NOT_SAMPLED);
    add_numbered(store, "a", "host", MONDAY_NS, 0);
    assert_int_equal(code_of_export("a.db", all, "other"), ERROR_NOT_SAMPLED);
    assert_int_equal(code_of_export("a.db", all, "/bin/sh"), ERROR_NOT_SAMPLED);
    assert_int_equal(code_of_export("a.db", (SegmentFilter){.source = "stop"}, "00"),
                     ERROR_NOT_SAMPLED);
    SegmentFilter later = query_time_filter(MONDAY_NS + HOUR_NS, 0, MONDAY_NS + DAY_NS);
    assert_int_equal(code_of_export("a.db", later, "00"), ERROR_NOT_SAMPLED);

    assert_int_equal(code_of_export("missing.db", all, "00"), ENOENT);
    shell("echo text > text.db");
    assert_int_equal(code_of_export("text.db", all, "00"), ERROR_OTHER);
}

static void only_a_remedy_names_the_option_db(void **state G_GNUC_UNUSED)
{
    shell("echo text > text.db");
    const char *const paths[] = {"text.db", "missing.db"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(query_open(&(QueryOptions){.db = paths[i]}, &error));
        g_autofree char *cause = error_cause(error);
        assert_non_null(strstr(error->message, "--db"));
        assert_non_null(strstr(cause, paths[i]));
        assert_null(strstr(cause, "--db"));
    }
}

int main(int argc, char **argv)
{
    subprocess_dispatch(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(having_no_samples_is_not_a_fault_of_the_database),
        cmocka_unit_test(only_a_remedy_names_the_option_db),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
