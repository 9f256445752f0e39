/* What holds of every model, whatever the samples. */
#include "estimator/reservoir.h"
#include "tests/support/near.h"
#include "tests/support/toy.h"

static const HotPath *path_at(const HotPaths *found, guint index)
{
    return &g_array_index(found->paths, HotPath, index);
}

static double count_of(const HotPaths *found, const uint32_t *edges, uint32_t length)
{
    double sum = 0;
    for (guint i = 0; i < found->paths->len; i++)
        if (memcmp(path_at(found, i)->edges, edges, length * sizeof *edges) == 0)
            sum += path_at(found, i)->count;
    return sum;
}

static GArray *random_samples(const Toy *toy, uint32_t count, uint32_t longest)
{
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t start = g_rand_int_range(toy->random, 0, toy->steps->len - longest);
        Sample sample = {&g_array_index(toy->steps, uint32_t, start),
                         g_rand_int_range(toy->random, 1, longest + 1),
                         g_rand_int_range(toy->random, 1, 4),
                         g_rand_double_range(toy->random, 0.1, 10), i};
        g_array_append_val(samples, sample);
    }
    return samples;
}

static void the_longest_ranked_paths_are_those_of_their_length(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(5000);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_BRANCHES, 16, 300, 1);
    PathQuery query = {.length = MAX_PATH_LENGTH, .top = 20};
    g_auto(HotPaths) found = model_longest_ranked_paths(model, &query);
    assert_in_range(query.length, 2, MAX_PATH_LENGTH / 2);
    g_auto(HotPaths) plain = model_top_paths(model, METHOD_CONTEXT, &query);
    assert_false(plain.too_few);
    assert_int_equal(found.paths->len, plain.paths->len);
    assert_memory_equal(found.paths->data, plain.paths->data, plain.paths->len * sizeof(HotPath));
    query.length *= 2;
    g_auto(HotPaths) longer = model_top_paths(model, METHOD_CONTEXT, &query);
    assert_true(longer.too_few);
}

static void new_samples_give_the_same_answer_as_a_batch(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(1000);
    for (size_t capacity = 2000; capacity <= 200000; capacity *= 10) {
        g_autoptr(GArray) samples = random_samples(toy, 1500, 40);
        Sample *all = (Sample *)samples->data;
        g_autoptr(Model) batch = model_new_bounded(toy->transfers, capacity);
        for (guint i = 0; i < samples->len; i++)
            model_add(&all[i], batch);

        g_autoptr(GArray) growing = g_array_new(FALSE, FALSE, sizeof(Transfer));
        g_autoptr(Model) updated = model_new_bounded(growing, capacity);
        for (guint left = samples->len; left > 0; left--) {
            Sample *next = &all[g_rand_int_range(toy->random, 0, left)];
            for (uint32_t i = 0; i < next->step_count; i++)
                while (growing->len <= next->steps[i])
                    g_array_append_val(growing,
                                       g_array_index(toy->transfers, Transfer, growing->len));
            model_add(next, updated);
            *next = all[left - 1];
            if (left % 500 == 0)
                g_array_unref(
                    model_top_paths(updated, METHOD_CONTEXT, &(PathQuery){.length = 5, .top = 5})
                        .paths);
        }
        for (int i = 0; i < 2 * METHOD_COUNT; i++) {
            PathQuery query = {.length = 9, .top = 50, .scope = i % 2};
            g_auto(HotPaths) expected = model_top_paths(batch, i / 2, &query);
            g_auto(HotPaths) found = model_top_paths(updated, i / 2, &query);
            assert_int_equal(found.paths->len, 50);
            assert_true(found.total == expected.total);
            assert_memory_equal(found.paths->data, expected.paths->data, 50 * sizeof(HotPath));
        }
    }
}

static void the_reservoir_is_bounded_and_keeps_the_weight(void **state G_GNUC_UNUSED)
{
    enum {
        CAPACITY = 50000
    };
    g_autoptr(Toy) toy = toy_mixed_program(1000);
    g_autoptr(GArray) samples = random_samples(toy, 50000, 20);
    Reservoir *reservoir = reservoir_new(CAPACITY);
    double offered = 0, kept = 0, steps = 0;
    for (guint i = 0; i < samples->len; i++) {
        reservoir_add(reservoir, &g_array_index(samples, Sample, i));
        offered += g_array_index(samples, Sample, i).weight;
    }
    g_autoptr(GArray) chosen = reservoir_samples(reservoir);
    for (guint i = 0; i < chosen->len; i++) {
        kept += g_array_index(chosen, Sample, i).weight;
        steps += g_array_index(chosen, Sample, i).step_count;
    }
    reservoir_free(reservoir);
    assert_between(steps, CAPACITY / 2.0, CAPACITY);
    assert_near(kept, offered, 0.06);
}

static void flow_is_conserved(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(2000);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_BRANCHES, 4, 2000, 1);
    for (uint32_t length = 1; length < 9; length++) {
        g_auto(HotPaths) shorter =
            model_top_paths(model, METHOD_CONTEXT, &(PathQuery){.length = length, .top = 9999});
        g_auto(HotPaths) longer =
            model_top_paths(model, METHOD_CONTEXT, &(PathQuery){.length = length + 1, .top = 9999});
        for (guint i = 0; i < shorter.paths->len; i++) {
            const HotPath *path = path_at(&shorter, i);
            assert_near(count_of(&longer, path->edges, length), path->count, 1e-5);
        }
        assert_near(count_of(&longer, path_at(&longer, 0)->edges, 0), longer.total, 1e-5);
    }
}

/* Each site has some ways to go, and each way leads straight to a site. */
static Toy *random_graph_walk(uint32_t sites, uint32_t ways, uint32_t steps)
{
    Toy *toy = toy_new(sites);
    for (uint32_t i = 0, site = 0; i < steps; i++) {
        uint32_t way = g_rand_int_range(toy->random, 0, g_rand_int_range(toy->random, 0, ways) + 1);
        uint32_t next = (site * 3 + way + 1) % sites;
        toy_step(toy, TRANSFER_INDIRECT_JUMP, site << 12 | 0xfff, next << 12 | way);
        site = next;
    }
    return toy;
}

static int compare_descending(const void *left, const void *right)
{
    return (*(const double *)left < *(const double *)right) -
           (*(const double *)left > *(const double *)right);
}

static void list_products(const Toy *toy, const double *flow, uint32_t last, double count,
                          uint32_t to_go, GArray *counts)
{
    if (to_go == 0) {
        g_array_append_val(counts, count);
        return;
    }
    const Transfer *transfers = (const Transfer *)toy->transfers->data;
    double site_flow = 0;
    for (uint32_t i = 0; i < toy->transfers->len; i++)
        site_flow += transfers[i].from == (transfers[last].to | 0xfff) ? flow[i] : 0;
    for (uint32_t i = 0; i < toy->transfers->len; i++)
        if (transfers[i].from == (transfers[last].to | 0xfff))
            list_products(toy, flow, i, count * flow[i] / site_flow, to_go - 1, counts);
}

static void edge_finds_the_largest_products(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = random_graph_walk(7, 3, 3000);
    const uint32_t *steps = (const uint32_t *)toy->steps->data;
    g_autoptr(Model) model = model_new(toy->transfers);
    model_add(&(Sample){steps, toy->steps->len, 1, 2, 0}, model);
    double flow[21] = {0};
    for (guint i = 0; i < toy->steps->len; i++)
        flow[steps[i]] += 2;
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(double));
    for (uint32_t i = 0; i < toy->transfers->len; i++)
        list_products(toy, flow, i, flow[i], 7, counts);
    g_array_sort(counts, compare_descending);

    g_auto(HotPaths) found =
        model_top_paths(model, METHOD_EDGE, &(PathQuery){.length = 8, .top = 300});
    assert_int_equal(found.paths->len, 300);
    assert_false(found.cut_short);
    for (guint i = 0; i < found.paths->len; i++)
        assert_near(path_at(&found, i)->count, g_array_index(counts, double, i), 1e-5);
}

static void a_switch_may_have_hundreds_of_cases(void **state G_GNUC_UNUSED)
{
    enum {
        CASES = 700
    };
    g_autoptr(Toy) toy = toy_new(1);
    for (uint32_t i = 0; i < 40 * CASES; i++)
        toy_step(toy, TRANSFER_INDIRECT_JUMP, 0xfff, i % CASES);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 100, 300, 1);
    g_auto(HotPaths) found =
        model_top_paths(model, METHOD_CONTEXT, &(PathQuery){.length = 3, .top = CASES});
    assert_int_equal(found.paths->len, CASES);
    for (guint i = 0; i < CASES; i++)
        assert_int_equal(path_at(&found, i)->edges[2], (path_at(&found, i)->edges[0] + 2) % CASES);
}

static void filters_pick_from_the_whole_list(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(2000);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 40, 500, 1);
    g_autofree uint8_t *allowed = g_new(uint8_t, toy->transfers->len);
    g_autofree uint8_t *wanted = g_new(uint8_t, toy->transfers->len);
    guint compared = 0;
    for (int trial = 0; trial < 24; trial++) {
        for (guint i = 0; i < toy->transfers->len; i++) {
            allowed[i] = toy_chance(toy, 0.9);
            wanted[i] = toy_chance(toy, 0.1);
        }
        Method method = trial % METHOD_COUNT;
        PathQuery query = {.length = 7, .top = 9999, .scope = trial % 2};
        g_auto(HotPaths) all = model_top_paths(model, method, &query);
        query = (PathQuery){7, 10, query.scope, allowed, wanted, NULL};
        g_auto(HotPaths) found = model_top_paths(model, method, &query);
        guint rank = 0;
        for (guint i = 0; i < all.paths->len && rank < query.top; i++) {
            bool is_allowed = true, is_wanted = false;
            for (uint32_t j = 0; j < query.length; j++) {
                is_allowed &= allowed[path_at(&all, i)->edges[j]];
                is_wanted |= wanted[path_at(&all, i)->edges[j]];
            }
            if (is_allowed && is_wanted) {
                assert_true(rank < found.paths->len);
                assert_near(path_at(&found, rank++)->count, path_at(&all, i)->count, 1e-5);
            }
        }
        assert_int_equal(found.paths->len, rank);
        assert_near(found.total, all.total, 0.05);
        compared += rank;
    }
    assert_true(compared > 100);
}

static void exact_totals_replace_those_of_the_samples(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(2000);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 10, 5, 1);
    g_autoptr(GArray) tallies = g_array_new(FALSE, TRUE, sizeof(Tally));
    Tally *all = (Tally *)g_array_set_size(tallies, toy->transfers->len)->data;
    for (guint i = 0; i < toy->steps->len; i++) {
        all[g_array_index(toy->steps, uint32_t, i)].count++;
        all[g_array_index(toy->steps, uint32_t, i)].weight += 3;
    }
    model_set_totals(model, tallies);
    g_auto(HotPaths) found =
        model_top_paths(model, METHOD_CONTEXT, &(PathQuery){.length = 1, .top = 100});
    for (uint32_t i = 0; i < toy->transfers->len; i++)
        if (transfer_is_edge(&g_array_index(toy->transfers, Transfer, i)))
            assert_near(count_of(&found, &i, 1), all[i].weight, 1e-9);
}

static void a_flat_profile_cuts_the_search_short(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = random_graph_walk(300, 20, 50000);
    g_autoptr(Model) model = toy_model(toy, SAMPLING_EDGES, 50, 1000, 1);
    g_auto(HotPaths) found =
        model_top_paths(model, METHOD_EDGE, &(PathQuery){.length = 5, .top = 5});
    assert_int_equal(found.paths->len, 5);
    assert_true(found.cut_short);
}

/* Databases come from anywhere. These steps fit no program, and include cycles with no edge. */
static void nonsense_gives_finite_answers(void **state G_GNUC_UNUSED)
{
    for (uint32_t seed = 0; seed < 42; seed++) {
        g_autoptr(Toy) toy = toy_new(seed);
        for (uint32_t i = 0; i < 300; i++)
            toy_step(toy, g_rand_int_range(toy->random, seed % TRANSFER_KINDS, TRANSFER_KINDS),
                     TOY_CALL_LENGTH * g_rand_int_range(toy->random, 0, 1 + seed % 3),
                     TOY_CALL_LENGTH * g_rand_int_range(toy->random, 0, 1 + seed % 4));
        g_autoptr(GArray) samples = random_samples(toy, seed % 20, 100);
        g_autoptr(Model) model = model_new(toy->transfers);
        for (guint i = 0; i < samples->len; i++) {
            Sample sample = g_array_index(samples, Sample, i);
            sample.weight *= pow(10, seed % 2 ? g_rand_int_range(toy->random, -300, 100) : 0);
            model_add(&sample, model);
        }
        for (int i = 0; i < 2 * METHOD_COUNT; i++) {
            g_auto(HotPaths) found = model_top_paths(
                model, i / 2, &(PathQuery){.length = 1 + seed % 5 / 2, .top = 5, .scope = i % 2});
            assert_between(found.total, 0, DBL_MAX);
            for (guint j = 0; j < found.paths->len; j++) {
                assert_between(path_at(&found, j)->count, 0, found.total * 1.001);
                assert_between(path_at(&found, j)->error, 0, DBL_MAX);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_ranked_paths_are_those_of_their_length),
        cmocka_unit_test(new_samples_give_the_same_answer_as_a_batch),
        cmocka_unit_test(the_reservoir_is_bounded_and_keeps_the_weight),
        cmocka_unit_test(flow_is_conserved),
        cmocka_unit_test(edge_finds_the_largest_products),
        cmocka_unit_test(a_switch_may_have_hundreds_of_cases),
        cmocka_unit_test(filters_pick_from_the_whole_list),
        cmocka_unit_test(exact_totals_replace_those_of_the_samples),
        cmocka_unit_test(a_flat_profile_cuts_the_search_short),
        cmocka_unit_test(nonsense_gives_finite_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
