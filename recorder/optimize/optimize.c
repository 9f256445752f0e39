/*
 * Each step is built from a fresh copy of the user's folder, together with the steps that were
 * kept, and is timed against the best build so far. Later steps need the profile, so they get it
 * even if it did not pay by itself.
 */
#include "recorder/optimize/optimize.h"

#include <errno.h>

#include "base/error.h"
#include "base/log.h"
#include "base/spawn.h"
#include "binary/symbols/identify.h"
#include "compiler/check/enough.h"
#include "compiler/formats/json_profile.h"
#include "recorder/optimize/recipe.h"
#include "recorder/optimize/training.h"
#include "report/format/table.h"

static const char *const step_names[STEP_COUNT] = {
    "profile", "prefetching", "branch-free code", "link-time optimization", "order of functions",
    "BOLT"};

typedef struct {
    Verifier *verifier;
    char *files; /* a folder for the profiles */
    Training training;
    Recipe best;
    bool has_kept;
    const char *skipped[STEP_COUNT]; /* why a step is not tried, or NULL */
    Trial trials[STEP_COUNT];
    char *bolt, *module; /* as in Recipe */
} Optimizer;

static void optimizer_clear(Optimizer *optimizer)
{
    for (int step = 0; step < STEP_COUNT; step++)
        g_free(optimizer->trials[step].detail);
    training_clear(&optimizer->training);
    g_free(optimizer->files);
    g_free(optimizer->bolt);
    g_free(optimizer->module);
    verifier_close(optimizer->verifier);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Optimizer, optimizer_clear)

static bool begin_trial(const Optimizer *optimizer, const Recipe *recipe, GError **error)
{
    ScratchTree *tree = optimizer->verifier->tree;
    g_autofree char *folder =
        g_build_filename(scratch_tree_path(tree, COPY_TRIAL), recipe->name, NULL);
    return scratch_tree_begin_afresh(tree, error) &&
           recipe_write(recipe, folder, optimizer->files, error);
}

static bool build(const Optimizer *optimizer, const Recipe *recipe, Trial *trial, GError **error)
{
    g_autofree char *line = recipe_line(recipe);
    return begin_trial(optimizer, recipe, error) &&
           verifier_build(optimizer->verifier, line, trial, error);
}

/* Notes which steps the profile gives nothing to work on. */
static bool study_profile(Optimizer *optimizer, const char *path, GError **error)
{
    g_autoptr(GPtrArray) modules = module_profiles_new();
    if (!json_profile_read(path, modules, error))
        return false;
    bool has_stalls = false, has_coin_tosses = false, has_lines = false;
    for (guint i = 0; i < modules->len; i++) {
        const ModuleProfile *profile = modules->pdata[i];
        optimizer->best.is_for_gcc |= profile->marked_by != 0;
        has_lines |= profile->functions->len > 0;
        for (guint j = 0; j < profile->instructions->len; j++) {
            const InstructionProfile *each =
                &g_array_index(profile->instructions, PlacedInstruction, j).profile;
            has_stalls |= instruction_stalls(each);
            has_coin_tosses |= instruction_is_unpredictable(each);
        }
    }
    if (!has_stalls || !optimizer->best.is_for_gcc)
        optimizer->skipped[STEP_PREFETCH] =
            has_stalls ? "it needs GCC with its plugin" : "no load stalls";
    optimizer->skipped[STEP_BRANCH_FREE] = has_coin_tosses ? NULL : "no branch is a coin toss";
    if (!profile_adequacy(modules).is_enough)
        log_line("the profile is thin; a longer --run may gain more");
    return has_lines || fail(error, "the program has no debug information; make --build keep it");
}

static bool check_wrapped(const Optimizer *optimizer, GError **error)
{
    g_autofree char *trace =
        g_build_filename(scratch_tree_path(optimizer->verifier->tree, COPY_TRIAL),
                         optimizer->best.name, RECIPE_USED, NULL);
    return g_file_test(trace, G_FILE_TEST_EXISTS) ||
           fail(error, "the --build command ran no compiler from PATH with -O; make it build from "
                       "clean with optimization, and name the compiler without its folder");
}

static bool take_profile(Optimizer *optimizer, GError **error)
{
    log_line("building with marks, and recording");
    Training *training = &optimizer->training;
    Trial marked;
    if (!build(optimizer, &optimizer->best, &marked, error))
        return false;
    g_autofree char *failure = marked.detail;
    if (failure)
        return fail(error, "the --build command fails under 'pathprof cc --mark': %s", failure);
    g_autofree char *path = g_build_filename(optimizer->files, RECIPE_PROFILE, NULL);
    g_autofree char *order = g_build_filename(optimizer->files, RECIPE_ORDER, NULL);
    return check_wrapped(optimizer, error) &&
           training_record(training, optimizer->verifier, optimizer->best.pathprof,
                           optimizer->files, error) &&
           training_export(training, optimizer->verifier, EXPORT_JSON, path, error) &&
           study_profile(optimizer, path, error) &&
           query_export(&(ExportOptions){.from = (char *[]){path, NULL},
                                         .format = EXPORT_ORDER,
                                         .output = order},
                        error);
}

/*
 * BOLT needs a profile of the very build that it rewrites. It is kept by function and offset, so a
 * later build still has that of its unchanged functions.
 */
static bool profile_for_bolt(Optimizer *optimizer, const Recipe *recipe, GError **error)
{
    g_auto(Training) training = {0};
    g_autofree char *branches = g_build_filename(optimizer->files, "bolt.txt", NULL);
    g_autofree char *path = g_build_filename(optimizer->files, RECIPE_BOLT_PROFILE, NULL);
    Trial unwritten;
    if (!build(optimizer, recipe, &unwritten, error))
        return false;
    g_autofree char *failure = unwritten.detail;
    if (failure)
        return fail(error, "%s", failure);
    if (!training_record(&training, optimizer->verifier, recipe->pathprof, optimizer->files, error))
        return false;
    optimizer->module = g_strdup(training.modules->pdata[0]);
    g_autofree char *module = g_build_filename(
        scratch_tree_path(optimizer->verifier->tree, COPY_TRIAL), optimizer->module, NULL);
    g_auto(SpawnResult) result = {0};
    return training_export(&training, optimizer->verifier, EXPORT_BOLT, branches, error) &&
           spawn_run(&(SpawnCommand){.words = WORDS(recipe->bolt, module, "-aggregate-only", "-pa",
                                                    "-p", branches, "-o", path)},
                     &result, error) &&
           (result.wait_status == 0 ||
            fail(error, "%.*s", (int)strcspn(result.messages, "\n"), result.messages));
}

/* Timing such a trial could only keep noise. */
static bool has_same_code(const Optimizer *optimizer)
{
    const GPtrArray *modules = optimizer->training.modules;
    for (guint i = 0; i < modules->len; i++) {
        g_autofree char *before = g_build_filename(
            scratch_tree_path(optimizer->verifier->tree, COPY_BASELINE), modules->pdata[i], NULL);
        g_autofree char *after = g_build_filename(
            scratch_tree_path(optimizer->verifier->tree, COPY_TRIAL), modules->pdata[i], NULL);
        g_autoptr(Module) old = identify_file(before, NULL), new = identify_file(after, NULL);
        if (!old || !new || !g_str_equal(old->code_hash, new->code_hash))
            return false;
    }
    return true;
}

/* The caller frees it. */
static char *describe_outcome(const Optimizer *optimizer, OptimizeStep step)
{
    const Trial *trial = &optimizer->trials[step];
    if (optimizer->skipped[step])
        return g_strconcat("not tried: ", optimizer->skipped[step], NULL);
    if (trial->outcome == TRIAL_KEPT)
        return g_strdup("kept");
    if (trial->outcome == TRIAL_UNCHANGED)
        return g_strdup("dropped: it changes no code");
    if (trial->outcome == TRIAL_NO_FASTER)
        return g_strdup(step == STEP_PROFILE ? "not clearly faster by itself"
                                             : "dropped: not clearly faster");
    return g_strdup_printf("dropped: the %s: %s",
                           trial->outcome == TRIAL_UNBUILT ? "build fails" : "results differ",
                           trial->detail);
}

static bool try_step(Optimizer *optimizer, OptimizeStep step, GError **error)
{
    Trial *trial = &optimizer->trials[step];
    Recipe recipe = optimizer->best;
    recipe.takes[STEP_PROFILE] = recipe.takes[step] = true;
    log_progress("step %d of %d: building and timing with %s", step + 1, STEP_COUNT,
                 step_names[step]);
    g_autoptr(GError) problem = NULL;
    bool is_ready = step != STEP_BOLT || profile_for_bolt(optimizer, &recipe, &problem);
    recipe.module = optimizer->module;
    if (is_ready && build(optimizer, &recipe, trial, &problem)) {
        if (trial->outcome == TRIAL_BUILT && has_same_code(optimizer))
            trial->outcome = TRIAL_UNCHANGED;
        if (!verifier_judge(optimizer->verifier, trial, error))
            return false;
    } else if (scratch_tree_is_interrupted(optimizer->verifier->tree)) {
        return fail(error, "%s", problem->message);
    } else {
        /* What the earlier steps have found is not lost for that. */
        *trial = (Trial){TRIAL_UNBUILT, .detail = g_strdup(problem->message)};
    }
    if (trial->outcome == TRIAL_KEPT) {
        optimizer->best = recipe;
        optimizer->has_kept = true;
    }
    g_autofree char *outcome = describe_outcome(optimizer, step);
    log_line("%s: %s", step_names[step], outcome);
    return true;
}

static void print_table(const Optimizer *optimizer, const Console *console, const char *line)
{
    g_autoptr(Table) table = table_new(console, "lrrrt");
    table_titles(table, "", "step", "speed-up", "error", "runs", "outcome", NULL);
    double gain = 1;
    for (int step = 0; step < STEP_COUNT; step++) {
        const Trial *trial = &optimizer->trials[step];
        g_autofree char *outcome = describe_outcome(optimizer, step);
        table_row(table, "");
        table_texts(table, EMPHASIS_NONE, step_names[step], NULL);
        if (trial->speed.rounds == 0 || trial->detail) {
            table_texts(table, EMPHASIS_NONE, "", "", "", outcome, NULL);
            continue;
        }
        table_cell(table, EMPHASIS_BOLD, "%.3f", speed_test_gain(&trial->speed));
        table_cell(table, EMPHASIS_NONE, "%.3f", speed_test_error(&trial->speed));
        table_cell(table, EMPHASIS_NONE, "%u", trial->speed.rounds);
        table_texts(table, EMPHASIS_NONE, outcome, NULL);
        gain *= trial->outcome == TRIAL_KEPT ? speed_test_gain(&trial->speed) : 1;
    }
    table_print(table);
    console_blank(console);
    if (optimizer->has_kept)
        console_line(
            console,
            "Together, about %.2f times as fast. To build it, run this in a clean tree:", gain);
    else
        console_line(console, "Nothing was clearly faster, so build as before:");
    console_blank(console);
    console_line(&(Console){.stream = console->stream, .unicode = console->unicode}, "%s", line);
}

static bool write_results(const Optimizer *optimizer, const char *folder, GError **error)
{
    Recipe recipe = optimizer->best;
    recipe.takes[STEP_PROFILE] = true;
    g_autofree char *line = optimizer->has_kept ? recipe_line(&recipe) : g_strdup(recipe.build);
    log_progress_clear();
    Console console = console_for_stream(stdout);
    print_table(optimizer, &console, line);
    g_autofree char *table = g_build_filename(folder, "table.txt", NULL);
    g_autofree char *script = g_build_filename(folder, "build", NULL);
    g_autofree char *text = g_strdup_printf("#!/bin/sh\n%s\n", line);
    if (!recipe_write(&recipe, folder, optimizer->files, error) ||
        !g_file_set_contents_full(script, text, -1, G_FILE_SET_CONTENTS_NONE, 0777, error))
        return false;
    FILE *stream = fopen(table, "we");
    if (stream)
        print_table(optimizer, &(Console){.stream = stream, .unicode = true}, line);
    return (stream && fclose(stream) == 0) || fail_errno(error, errno, "cannot write %s", table);
}

bool optimize_run(const VerifierOptions *options, const char *name, GError **error)
{
    g_autofree char *folder = g_build_filename(options->folder, name, NULL);
    if (!recipe_may_replace(folder))
        return fail(error, "%s exists, and is not from 'pathprof optimize'; name another with -o",
                    name);
    g_autofree char *pathprof = g_file_read_link("/proc/self/exe", error);
    if (!pathprof)
        return false;
    log_line("building and running the unchanged program");
    g_auto(Optimizer) optimizer = {verifier_open(options, error), .bolt = recipe_find_bolt()};
    if (!optimizer.verifier)
        return false;
    verifier_tell_timings(optimizer.verifier);
    optimizer.files = g_path_get_dirname(scratch_tree_path(optimizer.verifier->tree, COPY_TRIAL));
    optimizer.best = (Recipe){name, options->build, pathprof, .bolt = optimizer.bolt};
    optimizer.skipped[STEP_BOLT] = optimizer.bolt ? NULL : "llvm-bolt is not in PATH";
    if (!take_profile(&optimizer, error))
        return false;
    for (OptimizeStep step = 0; step < STEP_COUNT; step++)
        if (!optimizer.skipped[step] && !try_step(&optimizer, step, error))
            return false;
    return write_results(&optimizer, folder, error);
}
