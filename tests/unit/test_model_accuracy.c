/* Estimates from simulated samples, against exact counts of the run that they came from. */
#include "estimator/accuracy.h"
#include "tests/support/near.h"
#include "tests/support/toy.h"

static ExactCounter *count_exactly(const Toy *toy, const PathQuery *query, HotPaths *truth)
{
    ExactCounter *counter = exact_counter_new((const Transfer *)toy->transfers->data, query);
    exact_counter_add(1, (const uint32_t *)toy->steps->data, toy->steps->len, counter);
    assert_true(exact_counter_top(counter, truth, NULL));
    return counter;
}

static Accuracy score(const Toy *toy, const Model *model, Method method, PathQuery query)
{
    g_auto(HotPaths) truth = {0};
    g_autoptr(ExactCounter) counter = count_exactly(toy, &query, &truth);
    g_auto(HotPaths) estimate = model_top_paths(model, method, &query);
    assert_true(estimate.paths->len > 0);
    return accuracy_score(counter, &truth, &estimate, query.top);
}

static void long_samples_give_the_true_counts(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(20000);
    g_autofree uint8_t *tail_calls = toy_mixed_tail_calls(toy);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 500, 500, 1);
    static const uint32_t lengths[] = {1, 2, 3, 20, MAX_PATH_LENGTH};
    for (Scope scope = SCOPE_PROGRAM; scope <= SCOPE_FUNCTION; scope++) {
        for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
            PathQuery query = {lengths[i], 10, scope, .tail_calls = tail_calls};
            g_auto(HotPaths) truth = {0};
            g_autoptr(ExactCounter) counter = count_exactly(toy, &query, &truth);
            g_auto(HotPaths) estimate = model_top_paths(model, METHOD_CONTEXT, &query);
            assert_int_equal(estimate.paths->len, truth.paths->len);
            assert_near(estimate.total, truth.total, 0.02);
            assert_false(estimate.too_few);
            for (guint j = 0; j < estimate.paths->len; j++) {
                const HotPath *path = &g_array_index(estimate.paths, HotPath, j);
                assert_near(path->count, exact_counter_count(counter, path->edges), 0.1);
            }
        }
    }
    assert_between(score(toy, model, METHOD_CONTEXT, (PathQuery){.length = 20, .top = 300}).phantom,
                   0, 0.001);
}

static void context_beats_the_other_methods(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(20000);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 4, 20000, 1);
    PathQuery query = {.length = 20, .top = 100};
    double context = score(toy, model, METHOD_CONTEXT, query).coverage;
    assert_between(context, 0.85, 1);
    assert_between(score(toy, model, METHOD_JOIN_MIN, query).coverage, 0, context - 0.1);
    assert_between(score(toy, model, METHOD_EDGE, query).coverage, 0, context - 0.1);
}

static void stacks_do_not_favour_taken_branches(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(20000);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_BRANCHES, 3, 50000, 1);
    for (uint32_t length = 1; length <= 2; length++)
        assert_between(
            score(toy, model, METHOD_CONTEXT, (PathQuery){.length = length, .top = 100}).overlap,
            0.985, 1);
}

/* As look-ahead does, when the way that a branch goes leads to something it cannot follow. */
static void samples_that_end_early_do_not_hide_what_follows(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_new(1);
    for (int i = 0; i < 20000; i++) {
        if (!toy_branch(toy, 0x100, 0x120, toy_chance(toy, 0.5)))
            toy_branch(toy, 0x110, 0x120, true);
        toy_branch(toy, 0x120, 0x100, true);
    }
    uint32_t barrier = toy_transfer(toy, TRANSFER_NOT_TAKEN, 0x100, 0x102);
    const uint32_t *steps = (const uint32_t *)toy->steps->data;
    g_autoptr(Model) model = model_new(toy->transfers);
    for (uint32_t start = 0; start + 40 < toy->steps->len; start += 3) {
        uint32_t count = 1;
        while (count < 40 && (steps[start + count - 1] != barrier || toy_chance(toy, 0.4)))
            count++;
        model_add(&(Sample){steps + start, count, 1, 1, start}, model);
    }
    /* Whole windows would show the barrier 0.4 times as often as the other way. */
    g_auto(HotPaths) found =
        model_top_paths(model, METHOD_CONTEXT, &(PathQuery){.length = 4, .top = 100});
    double after_latch[2] = {0};
    for (guint i = 0; i < found.paths->len; i++) {
        const HotPath *path = &g_array_index(found.paths, HotPath, i);
        if (path->edges[0] == toy_transfer(toy, TRANSFER_TAKEN, 0x120, 0x100))
            after_latch[path->edges[1] == barrier] += path->count;
    }
    assert_near(after_latch[true], after_latch[false], 0.06);
}

static void returns_go_back_to_their_calls(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_new(1);
    for (int i = 0; i < 5000; i++) {
        uint32_t call = toy_branch(toy, 0x100, 0x120, toy_chance(toy, 0.5)) ? 0x120 : 0x110;
        toy_step(toy, TRANSFER_CALL, call, 0x500);
        for (uint32_t at = 0x500; at < 0x560; at += 0x10)
            toy_branch(toy, at, 0x600, false);
        toy_step(toy, TRANSFER_RETURN, 0x560, call + TOY_CALL_LENGTH);
        toy_branch(toy, call + 8, 0x100, true);
    }
    g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 2, 10000, 1);
    PathQuery query = {.length = 16, .top = 1000};
    assert_true(score(toy, model, METHOD_CONTEXT, query).phantom == 0);
    assert_between(score(toy, model, METHOD_CONTEXT, query).overlap, 0.95, 1);
    assert_between(score(toy, model, METHOD_EDGE, query).phantom, 0.4, 1);
}

static void paths_go_on_after_longjmp(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_new(1);
    for (int i = 0; i < 2000; i++) {
        toy_step(toy, TRANSFER_CALL, 0x100, 0x200);
        toy_branch(toy, 0x200, 0x210, toy_chance(toy, 0.5));
        toy_step(toy, TRANSFER_CALL, 0x210, 0x300);
        toy_step(toy, TRANSFER_INDIRECT_JUMP, 0x300, 0x220);
        toy_step(toy, TRANSFER_RETURN, 0x220, 0x100 + TOY_CALL_LENGTH);
        toy_branch(toy, 0x110, 0x100, true);
    }
    g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 30, 400, 1);
    assert_between(score(toy, model, METHOD_CONTEXT, (PathQuery){.length = 9, .top = 100}).overlap,
                   0.95, 1);
}

static Toy *loop_program(bool regular)
{
    Toy *toy = toy_new(1);
    for (int i = 0; i < 10000; i++) {
        for (int round = 1;
             toy_branch(toy, 0x110, 0x108, regular ? round < 8 : toy_chance(toy, 0.875));)
            round++;
        toy_branch(toy, 0x120, 0x100, true);
    }
    return toy;
}

static void loops_longer_than_the_samples_keep_their_trip_counts(void **state G_GNUC_UNUSED)
{
    for (int regular = 0; regular < 2; regular++) {
        g_autoptr(Toy) toy = loop_program(regular);
        g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 4, 20000, 1);
        Accuracy accuracy = score(toy, model, METHOD_CONTEXT, (PathQuery){.length = 20, .top = 9});
        assert_between(accuracy.coverage, 0.95, 1);
        assert_between(accuracy.overlap, regular ? 0.9 : 0.7, 1);
    }
}

/* A branch that keeps to one way for long spells makes the windows of a sample alike. */
static void errors_match_the_spread_between_recordings(void **state G_GNUC_UNUSED)
{
    enum {
        RECORDINGS = 40
    };
    g_autoptr(Toy) toy = toy_new(1);
    bool phase = false;
    for (int i = 0; i < 100000; i++) {
        phase ^= toy_chance(toy, phase ? 0.01 : 0.02);
        toy_branch(toy, 0x100, 0x110, phase);
        toy_step(toy, TRANSFER_JUMP, 0x110, 0x100);
    }
    double sum = 0, squares = 0, variance = 0;
    for (uint32_t seed = 0; seed < RECORDINGS; seed++) {
        g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 50, 100, seed);
        g_auto(HotPaths) found =
            model_top_paths(model, METHOD_CONTEXT, &(PathQuery){.length = 10, .top = 1});
        const HotPath *path = &g_array_index(found.paths, HotPath, 0);
        sum += path->count / RECORDINGS;
        squares += path->count * path->count / RECORDINGS;
        variance += path->error * path->error / RECORDINGS;
    }
    assert_near(sqrt(variance), sqrt(squares - sum * sum), 0.3);
}

static void few_samples_are_said_to_be_too_few(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(5000);
    for (Method method = 0; method < METHOD_COUNT; method++) {
        for (uint32_t count = 10; count <= 5000; count *= 500) {
            g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 8, count, 1);
            g_auto(HotPaths) found =
                model_top_paths(model, method, &(PathQuery){.length = 12, .top = 20});
            assert_int_equal(found.too_few, count == 10);
            assert_near(found.samples, count, 0.25);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_samples_give_the_true_counts),
        cmocka_unit_test(context_beats_the_other_methods),
        cmocka_unit_test(stacks_do_not_favour_taken_branches),
        cmocka_unit_test(samples_that_end_early_do_not_hide_what_follows),
        cmocka_unit_test(returns_go_back_to_their_calls),
        cmocka_unit_test(paths_go_on_after_longjmp),
        cmocka_unit_test(loops_longer_than_the_samples_keep_their_trip_counts),
        cmocka_unit_test(errors_match_the_spread_between_recordings),
        cmocka_unit_test(few_samples_are_said_to_be_too_few),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
