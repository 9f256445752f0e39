#include "tests/support/loop_runs.h"

#include <inttypes.h>

#include "tests/support/numbered_batches.h"
#include "tests/support/toolchain.h"

static const char *pick(GRand *random, const char *first, const char *second)
{
    return g_intern_string(g_rand_boolean(random) ? first : second);
}

static SourcePlace random_place(GRand *random)
{
    SourcePlace place = {.file = pick(random, "/src/a.c", "/src/it's \"b\".c")};
    place.line = g_rand_int_range(random, 1, 3);
    place.column = g_rand_int_range(random, 4, 6);
    return place;
}

static Loop *random_loop(GRand *random, const char *hash)
{
    Loop *loop = loop_new((LoopId){random_place(random), hash});
    loop->function = g_intern_string("kernel");
    loop->culprit = pick(random, "", "rand");
    loop->hazards = g_rand_int_range(random, 0, 4);
    loop->obstacles = g_rand_int_range(random, 0, 4);
    loop->calls = g_rand_boolean(random);
    uint64_t *counts[] = {&loop->runs,      &loop->entries,   &loop->iterations, &loop->min_trips,
                          &loop->max_trips, &loop->unwatched, &loop->work,       &loop->run_work};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        *counts[i] = (uint64_t)g_rand_int_range(random, 1, 1000) << 5 * i;
    g_array_append_val(loop->parents, ((LoopId){random_place(random), hash}));

    LoopVariable variable = {.name = pick(random, "sum", "x")};
    variable.uses = g_rand_int_range(random, 0, 1 << 15);
    variable.operators = g_rand_int_range(random, 0, 1 << 9);
    variable.operand = pick(random, "", "x[0:8]");
    g_array_append_val(loop->variables, variable);

    Dependence dependence = {.kind = g_rand_int_range(random, 0, 3), .variable = variable.name};
    dependence.carried = g_rand_boolean(random);
    dependence.source = random_place(random);
    dependence.sink = random_place(random);
    dependence.count = g_rand_int_range(random, 1, 1000);
    dependence.distance = g_rand_int_range(random, 0, 9);
    g_array_append_val(loop->dependences, dependence);
    return loop;
}

RunEvidence random_evidence(unsigned seed, const char *hash)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    hash = g_intern_string(hash);
    RunEvidence evidence = {loops_new(), g_array_new(FALSE, FALSE, sizeof(SourceVersion))};
    for (int i = 0; i < 4; i++)
        g_ptr_array_add(evidence.loops, random_loop(random, hash));
    loops_normalize(evidence.loops);
    static const char *const paths[] = {"/src/a.c", "/src/it's \"b\".c", "/src/no_loops.h"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        g_array_append_val(evidence.sources, ((SourceVersion){g_intern_string(paths[i]), hash}));
    return evidence;
}

bool add_random_run(const char *database, const char *id, unsigned slice, unsigned slices,
                    unsigned seed, const char *hash)
{
    g_autoptr(Store) store = must_open_store(database, STORE_WRITE);
    g_auto(RunEvidence) evidence = random_evidence(seed, hash);
    LoopRun run = {id, slice, slices, "east", "tags", seed * DAY_NS, seed * DAY_NS + 1,
                   2,  300,   40,     0};
    bool is_new = false;
    assert_true(store_add_loop_run(store, &run, &evidence, &is_new, NULL));
    return is_new;
}

static void describe_place(GString *text, const SourcePlace *place)
{
    g_string_append_printf(text, " %s:%u:%u", place->file, place->line, place->column);
}

static void describe_loop(GString *text, const Loop *loop)
{
    g_string_append(text, "loop");
    describe_place(text, &loop->id.place);
    g_string_append_printf(text, " %s %s '%s' %u %u %d", loop->id.hash, loop->function,
                           loop->culprit, loop->hazards, loop->obstacles, loop->calls);
    const uint64_t counts[] = {loop->runs,      loop->entries,   loop->iterations, loop->min_trips,
                               loop->max_trips, loop->unwatched, loop->work,       loop->run_work};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        g_string_append_printf(text, " %" PRIu64, counts[i]);
    for (guint i = 0; i < loop->parents->len; i++) {
        g_string_append_printf(text, "\n  in %s", g_array_index(loop->parents, LoopId, i).hash);
        describe_place(text, &g_array_index(loop->parents, LoopId, i).place);
    }
    for (guint i = 0; i < loop->variables->len; i++) {
        const LoopVariable *variable = &g_array_index(loop->variables, LoopVariable, i);
        g_string_append_printf(text, "\n  variable %s '%s' %u %u", variable->name,
                               variable->operand, variable->uses, variable->operators);
    }
    for (guint i = 0; i < loop->dependences->len; i++) {
        const Dependence *each = &g_array_index(loop->dependences, Dependence, i);
        g_string_append_printf(text, "\n  dependence %d %d %s %" PRIu64 " %" PRIu64, each->kind,
                               each->carried, each->variable, each->count, each->distance);
        describe_place(text, &each->source);
        describe_place(text, &each->sink);
    }
    g_string_append_c(text, '\n');
}

void describe_evidence(GString *text, const RunEvidence *evidence)
{
    for (guint i = 0; i < evidence->sources->len; i++) {
        const SourceVersion *source = &g_array_index(evidence->sources, SourceVersion, i);
        g_string_append_printf(text, "source %s %s\n", source->path, source->hash);
    }
    for (guint i = 0; i < evidence->loops->len; i++)
        describe_loop(text, evidence->loops->pdata[i]);
}

char *describe_loop_runs(const char *database)
{
    g_autoptr(Store) store = must_open_store(database, STORE_READ);
    g_autoptr(Snapshot) snapshot = snapshot_open(store, NULL, NULL);
    g_autoptr(GArray) runs = snapshot_loop_runs(snapshot, NULL);
    assert_non_null(runs);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < runs->len; i++) {
        const LoopRun *run = &g_array_index(runs, LoopRun, i);
        g_string_append_printf(text,
                               "run %s, slice %u, %u of %u, %s %s %" PRId64 "-%" PRId64 " %" PRIu64
                               " %" PRIu64 " %" PRIu64 "\n",
                               run->id, run->slice, run->slices_present, run->slices, run->host,
                               run->tracker, run->start_ns, run->end_ns, run->processes, run->work,
                               run->checks);
        g_auto(RunEvidence) evidence = {0};
        assert_true(snapshot_run_evidence(snapshot, run, &evidence, NULL));
        describe_evidence(text, &evidence);
    }
    return g_string_free(text, FALSE);
}
