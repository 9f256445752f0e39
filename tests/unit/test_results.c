#include "base/trial/results.h"
#include "tests/support/toolchain.h"

static Results *results_of(const char *output, int64_t elapsed_ns)
{
    Results *results = results_new(0, elapsed_ns);
    g_autoptr(GBytes) bytes = g_bytes_new(output, strlen(output));
    results_add(results, "output", bytes);
    return results;
}

static void only_rounding_is_tolerated(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *expected, *actual;
        double tolerance;
        bool is_same;
    } cases[] = {
        {"sum 1.5\n", "sum 1.5\n", 0, true},
        {"sum 1.5\n", "sum 1.5000001\n", 0, false},
        {"sum 1.5\n", "sum 1.5000001\n", 1e-6, true},
        {"sum 1.5\n", "sum 1.50001\n", 1e-6, false},
        {"sum 1.5\n", "sum -1.5\n", 1e-6, false},
        {"x= 9.9999999D+02,y", "x=1.0e3,y", 1e-6, true},
        {"x=1.0e3,y", "x=1.0e3,z", 1e-6, false},
        {"100000000\n", "100000001\n", 1e-6, false},
        {"1 2\n", "12\n", 1e-6, false},
        {"1.0\n", "nan\n", 1e-6, false},
        {"1.0\n", "1.0\n\n", 1e-6, false},
        {"1.0\n", "", 1e-6, false},
        {"hash a91234567e10\n", "hash a91234568e10\n", 1e-6, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Results) expected = results_of(cases[i].expected, 1);
        g_autoptr(Results) actual = results_of(cases[i].actual, 1);
        g_autofree char *difference = results_difference(expected, actual, cases[i].tolerance);
        if (!difference != cases[i].is_same)
            fail_msg("case %zu: %s", i, difference ?: "no difference");
    }
}

/* `@` is a number that varies at random, `~` follows the clock, and `#` is a result. */
static Results *run_of(const char *form, int run, const char *result)
{
    static const char *const random[] = {"0.52", "0.61", "0.13", "0.35", "0.47", "12.5"};
    static const int64_t elapsed[] = {10, 11, 10, 48, 51, 3};
    g_autoptr(GString) text = g_string_new(form);
    g_autofree char *clock = g_strdup_printf("%.3f", 0.006 * (double)elapsed[run]);
    g_string_replace(text, "@", random[run], 0);
    g_string_replace(text, "~", clock, 0);
    g_string_replace(text, "#", result, 0);
    return results_of(text->str, elapsed[run]);
}

static GPtrArray *learn(const char *form)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)results_free);
    for (int run = 0; run < 5; run++)
        g_ptr_array_add(runs, run_of(form, run, "7"));
    results_learn_timings(runs);
    return runs;
}

static void only_timings_are_left_out(void **state G_GNUC_UNUSED)
{
    static const char *const forms[] = {
        "checksum # time @\n",
        "time @ checksum #\n",
        "time @ #\n",
        "took @ s: case#\n",
        "time step #\nsolveTime=@\n",
        "simulated time: #.5 s\nwall time: @\n",
        "# in @ms (@%)\n",
        "{\"result\":#,\"elapsed_s\":@}",
        "Time for block #: @\n",
        "# at @ MB/s, @ GFLOPS\n",
        "Residual: #\nTime Summary:\n  Total   : @\n  DDOT : @\nMFLOPS Summary:\n  Total : @\n",
        "step,seconds,energy\n1,@,#\n",
        "#\nTotal : ~\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(GPtrArray) runs = learn(forms[i]);
        g_autoptr(Results) right = run_of(forms[i], 5, "7"), wrong = run_of(forms[i], 5, "8");
        g_autofree char *none = results_difference(runs->pdata[0], right, 0);
        g_autofree char *some = results_difference(runs->pdata[0], wrong, 0);
        if (none || !some || !((Results *)runs->pdata[0])->has_more_than_timings)
            fail_msg("%s: %s", forms[i], none ?: "a wrong result passes");
    }
    g_autoptr(GPtrArray) runs = learn("elapsed: @\n");
    const Results *first = runs->pdata[0];
    assert_false(first->has_more_than_timings);
    assert_string_equal(first->timings->pdata[0], "the timing in line 1 of output, \"elapsed: *\"");
}

static void a_result_that_varies_is_no_timing(void **state G_GNUC_UNUSED)
{
    static const char *const forms[] = {
        "@\n",
        "lifetime @\n",
        "time step 3: @\n",
        "hit @ times\n",
        "runtime checksum: @\n",
        "energy @ time ~\n",
        "time ~ energy @\n",
        "Timings:\n  solve: ~\nenergy: @\n",
        "step,seconds,energy\n1,~,@\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(GPtrArray) runs = learn(forms[i]);
        g_autofree char *difference = results_difference(runs->pdata[0], runs->pdata[1], 0);
        if (!difference)
            fail_msg("%s passes", forms[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_rounding_is_tolerated),
        cmocka_unit_test(only_timings_are_left_out),
        cmocka_unit_test(a_result_that_varies_is_no_timing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
