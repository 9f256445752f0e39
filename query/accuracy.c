/* Scores the paths that are estimated from one database against the exact recording in another. */
#include "query/views.h"

#include "base/error.h"
#include "base/log.h"

/* The estimate's paths, as indices into the exact profile. */
static bool estimate_paths(Query *sampled, const Query *exact, Method method,
                           const PathQuery *paths, HotPaths *estimate, GError **error)
{
    ProfileMatch match = accuracy_match_profiles(sampled->profile, exact->profile);
    g_autofree uint32_t *indices = match.indices;
    if (match.foreign_share > 0.5 && sampled->module == ANY_MODULE)
        return fail(error,
                    "most of %s lies in code that %s does not hold, such as this build of %s; "
                    "record the same builds in both, or choose one that they share with --binary",
                    sampled->path, exact->path, match.foreign_module->path);
    g_autoptr(Model) model = query_model(sampled, NULL, USUAL_MODEL_STEPS, error);
    if (!model)
        return false;
    *estimate = query_estimate(model, method, paths);
    for (guint i = 0; i < estimate->paths->len; i++) {
        uint32_t *edges = g_array_index(estimate->paths, HotPath, i).edges;
        for (uint32_t j = 0; j < paths->length; j++)
            edges[j] = indices[edges[j]];
    }
    return true;
}

bool query_accuracy(const QueryOptions *options, const char *exact_db, const PathOptions *paths,
                    AccuracyView *view, GError **error)
{
    g_autoptr(Query) exact = query_load_exact(exact_db, options->binary, error);
    g_autoptr(Query) sampled = exact ? query_load(options, error) : NULL;
    if (!sampled)
        return false;
    if (sampled->has_exact)
        return fail(error,
                    "%s holds an exact recording, which would flatter the scores; name a sampled "
                    "profile with --db, or choose the samples with --source",
                    sampled->path);
    if (options->binary && !module_equal(query_module(sampled), query_module(exact)))
        return fail(error, "%s and %s hold different builds of %s; record the same one in both",
                    sampled->path, exact->path, options->binary);
    PathQuery sampled_paths, exact_paths;
    g_auto(HotPaths) estimate = {0};
    if (!query_bind_paths(sampled, paths, &sampled_paths, error) ||
        !query_bind_paths(exact, paths, &exact_paths, error) ||
        !estimate_paths(sampled, exact, paths->method, &sampled_paths, &estimate, error))
        return false;

    g_autoptr(ExactCounter) counter = query_count_exactly(exact, &exact_paths, error);
    g_auto(HotPaths) truth = {0};
    if (!counter || !exact_counter_top(counter, &truth, error))
        return false;
    if (truth.paths->len == 0)
        return fail(error, "no such path of length %u ran in %s; try a smaller --length",
                    paths->length, exact->path);
    if (!estimate.paths || estimate.paths->len == 0)
        return fail(error,
                    "the samples in %s show no such path of length %u; try a smaller --length, or "
                    "take more or deeper samples",
                    sampled->path, paths->length);
    if (estimate.too_few)
        log_line("there are too few samples to rank these paths, so the scores are partly chance");
    if (estimate.cut_short)
        log_line("the search reached its limit, so the estimate may lack hot paths");

    view->method = method_names[paths->method];
    view->scope = scope_name(paths->scope);
    view->length = paths->length;
    view->samples = sampled->counters[COUNTER_SAMPLES];
    view->exact_edges = exact->counters[COUNTER_EDGES];
    view->distinct_paths = exact_counter_distinct(counter);
    for (size_t i = 0; i < view->score_count; i++)
        view->scores[i] = accuracy_score(counter, &truth, &estimate, view->scores[i].top);
    return true;
}
