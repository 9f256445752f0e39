#include <stdlib.h>

#include "base/error.h"
#include "base/figure.h"
#include "base/json/write.h"
#include "base/log.h"
#include "cli/exact_file.h"
#include "cli/query_paths.h"
#include "estimator/accuracy.h"

#define DEFAULT_TOPS "10,50,100,1000"

enum {
    MAX_TOPS = 100,
};

static const Command command;

typedef struct {
    QueryOptions query;
    PathOptions paths;
    char *exact, *tops;
} Options;

static void options_clear(Options *options)
{
    query_options_clear(&options->query);
    path_options_clear(&options->paths);
    g_free(options->exact);
    g_free(options->tops);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

typedef struct {
    const char *method, *scope;
    uint32_t length;
    uint64_t samples, exact_edges, distinct_paths;
    Accuracy scores[MAX_TOPS];
    size_t score_count;
} Report;

/* Sets the K of each score, and has the question ask for the largest. */
static bool parse_tops(const char *text, Report *report, PathQuestion *question)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    report->score_count = g_strv_length(items);
    if (report->score_count == 0 || report->score_count > MAX_TOPS) {
        command_misused(&command, "--top takes from 1 to %d numbers, such as 50,1000", MAX_TOPS);
        return false;
    }
    for (size_t i = 0; i < report->score_count; i++) {
        uint32_t *top = &report->scores[i].top;
        if (!option_number(&command, "top", g_strstrip(items[i]), MAX_TOP_PATHS, top))
            return false;
        question->paths.top = MAX(question->paths.top, *top);
    }
    return true;
}

static void print_text(const Report *report)
{
    printf("Method %s, paths of length %u in %s scope.\n", report->method, report->length,
           report->scope);
    printf("Samples: %s. Exact run: %s edges, %s distinct paths.\n\n",
           figure_count(report->samples).text, figure_count(report->exact_edges).text,
           figure_count(report->distinct_paths).text);
    puts("   Top  Accuracy  Coverage  Overlap  Phantom");
    for (size_t i = 0; i < report->score_count; i++) {
        const Accuracy *score = &report->scores[i];
        printf("%6u  %8.3f  %8.3f  %7.3f  %7.3f\n", score->top, score->accuracy, score->coverage,
               score->overlap, score->phantom);
    }
}

static void print_json(const Report *report)
{
    g_autoptr(json_object) document = json_document_new("accuracy", 1);
    json_put_text(document, "method", report->method);
    json_put_text(document, "scope", report->scope);
    json_put_count(document, "length", report->length);
    json_put_count(document, "samples", report->samples);
    json_put_count(document, "exact_edges", report->exact_edges);
    json_put_count(document, "distinct_paths", report->distinct_paths);
    json_object *scores = json_put_list(document, "scores");
    for (size_t i = 0; i < report->score_count; i++) {
        json_object *score = json_append_object(scores);
        json_put_count(score, "top", report->scores[i].top);
        json_put_number(score, "accuracy", report->scores[i].accuracy);
        json_put_number(score, "coverage", report->scores[i].coverage);
        json_put_number(score, "overlap", report->scores[i].overlap);
        json_put_number(score, "phantom", report->scores[i].phantom);
    }
    json_print(document, stdout);
}

/* The estimate's paths, as indices into the exact profile. */
static bool estimate_paths(Query *sampled, const Query *exact, const PathQuestion *question,
                           HotPaths *estimate, GError **error)
{
    ProfileMatch match = accuracy_match_profiles(sampled->profile, exact->profile);
    g_autofree uint32_t *indices = match.indices;
    if (match.foreign_share > 0.5 && sampled->module == ANY_MODULE)
        return fail(error,
                    "most of %s lies in code that %s does not hold, such as this build of %s; "
                    "record the same builds in both, or choose one that they share with --binary",
                    sampled->path, exact->path, match.foreign_module->path);
    g_autoptr(Model) model = query_model(sampled, error);
    if (!model)
        return false;
    log_progress("searching for the hottest paths");
    *estimate = model_top_paths(model, question->method, &question->paths);
    log_progress_clear();
    for (guint i = 0; i < estimate->paths->len; i++) {
        uint32_t *edges = g_array_index(estimate->paths, HotPath, i).edges;
        for (uint32_t j = 0; j < question->paths.length; j++)
            edges[j] = indices[edges[j]];
    }
    return true;
}

static bool is_same_binary(const Query *sampled, const Query *exact)
{
    return sampled->module == ANY_MODULE ||
           module_equal(sampled->profile->modules->pdata[sampled->module],
                        exact->profile->modules->pdata[exact->module]);
}

static bool score(const Options *options, PathQuestion *question, Report *report, GError **error)
{
    g_auto(PathQuestion) exact_question = {.paths = question->paths};
    g_autoptr(Query) exact = exact_file_load(options->exact, options->query.binary, error);
    g_autoptr(Query) sampled = exact ? query_load(&options->query, error) : NULL;
    if (!sampled)
        return false;
    if (query_has_complete_runs(sampled))
        return fail(error,
                    "%s holds an exact recording, which would flatter the scores; name a sampled "
                    "profile with --db, or choose the samples with --source",
                    sampled->path);
    if (!is_same_binary(sampled, exact))
        return fail(error, "%s and %s hold different builds of %s; record the same one in both",
                    sampled->path, exact->path, options->query.binary);
    g_auto(HotPaths) estimate = {0};
    if (!path_question_bind(question, sampled, options->paths.function, error) ||
        !path_question_bind(&exact_question, exact, options->paths.function, error) ||
        !estimate_paths(sampled, exact, question, &estimate, error))
        return false;

    g_autoptr(ExactCounter) counter = query_count_exactly(exact, &exact_question, error);
    g_auto(HotPaths) truth = {0};
    if (!counter || !exact_counter_top(counter, &truth, error))
        return false;
    if (truth.paths->len == 0)
        return fail(error, "no such path of length %u ran in %s; try a smaller --length",
                    question->paths.length, exact->path);
    if (!estimate.paths || estimate.paths->len == 0)
        return fail(error,
                    "the samples in %s show no such path of length %u; try a smaller --length, or "
                    "take more or deeper samples",
                    sampled->path, question->paths.length);
    if (estimate.too_few)
        log_line("there are too few samples to rank these paths, so the scores are partly chance");
    if (estimate.cut_short)
        log_line("the search reached its limit, so the estimate may lack hot paths");

    report->method = method_names[question->method];
    report->scope = question->paths.scope == SCOPE_FUNCTION ? "function" : "program";
    report->length = question->paths.length;
    report->samples = sampled->counters[COUNTER_SAMPLES];
    report->exact_edges = exact->counters[COUNTER_EDGES];
    report->distinct_paths = exact_counter_distinct(counter);
    for (size_t i = 0; i < report->score_count; i++)
        report->scores[i] = accuracy_score(counter, &truth, &estimate, report->scores[i].top);
    return true;
}

static int run(int argc, char **argv)
{
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        EXACT_FILE_OPTION(options.exact),
        QUERY_BINARY_OPTION(options.query),
        PATH_OPTIONS(options.paths),
        TEXT_OPTION("top", &options.tops,
                    "Score the K hottest paths, for each K (default: " DEFAULT_TOPS ")", "K,..."),
        QUERY_OPTIONS(options.query),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(PathQuestion) question = {0};
    Report report = {0};
    if (!command_parse(&command, entries, &argc, &argv) ||
        !exact_file_check(&command, options.exact) ||
        !query_options_check(&command, &options.query) ||
        !path_question_parse(&question, &command, &options.paths) ||
        !parse_tops(options.tops ?: DEFAULT_TOPS, &report, &question))
        return EXIT_USAGE;

    g_autoptr(GError) error = NULL;
    if (!score(&options, &question, &report, &error))
        return command_failed(error);
    if (options.query.json)
        print_json(&report);
    else
        print_text(&report);
    return EXIT_SUCCESS;
}

static const Command command = {
    .name = "accuracy",
    .summary = "Score the estimated paths against an exact profile",
    .example = "pathprof record --source exact --db exact.db -- bzip2 -kf book.txt\n"
               "  pathprof record -- bzip2 -kf book.txt\n"
               "  pathprof accuracy --exact exact.db --top 50,1000",
    .run = run,
};
REGISTER_COMMAND(command);
