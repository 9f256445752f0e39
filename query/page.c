/* Writes the HTML page of a database's samples, its loops, or both. */
#include "query/views.h"

#include "base/log.h"
#include "base/output.h"
#include "compiler/check/enough.h"
#include "db/loops.h"
#include "query/instructions.h"
#include "query/loops.h"
#include "query/module_profile.h"
#include "report/html/page.h"

static char *name_sources(const GArray *segments)
{
    g_autofree const char **sources = g_new0(const char *, segments->len + 1);
    for (guint i = 0, count = 0; i < segments->len; i++) {
        const char *source = summary_at(segments, i)->segment.source;
        if (!g_strv_contains(sources, source))
            sources[count++] = source;
    }
    return g_strjoinv(", ", (char **)sources);
}

/* On what `export` would write: the module that was named, or all. */
static bool judge_profile(Query *query, Adequacy *adequacy, GError **error)
{
    g_autoptr(GArray) ranges = snapshot_ranges(query->snapshot, error);
    if (!ranges)
        return false;
    g_autoptr(GPtrArray) modules = module_profiles_new();
    uint32_t named = query->module;
    for (query->module = 0; query->module < query->profile->modules->len; query->module++) {
        bool is_wanted = named == ANY_MODULE || named == query->module;
        /* It fails for a module that has nothing to export. */
        ModuleProfile *profile = is_wanted ? query_module_profile(query, ranges, 0, NULL) : NULL;
        if (profile)
            g_ptr_array_add(modules, profile);
    }
    query->module = named;
    *adequacy = profile_adequacy(modules);
    return true;
}

static bool add_samples(Page *page, Query *query, const PathOptions *shown, GError **error)
{
    Adequacy adequacy;
    if (!query_read_profile(query, error) || !query_check_edges(query, error) ||
        !judge_profile(query, &adequacy, error))
        return false;
    PathOptions options = *shown;
    options.top = paths_needed_for_text(shown->top, shown->length);
    options.with_correlations = true;
    g_autoptr(FoundPaths) found = query_find_paths(query, &options, error);
    g_autoptr(CodeMap) map = found ? query_code_map(query, error) : NULL;
    if (!map)
        return false;
    found->view.top = shown->top;
    page_add_code(page, &found->view, map, found->correlations, query->module);
    g_auto(StallsView) stalls = {0};
    if (!query_stalls(query, shown->top, &stalls, error))
        return false;
    stalls_put_rows(&stalls, json_put_list(page->data, "stalls"));
    g_autofree char *sources = name_sources(query->segments);
    g_autofree char *span = query_describe_span(query);
    page_add_quality(page, &found->view, map,
                     &(Provenance){query->counters, sources, span, query->segments->len, adequacy});
    return symbolized_profile_check(query->symbols, error);
}

/* If the database holds neither samples nor loops, the error is about samples. */
static bool add_all(Page *page, const QueryOptions *options, const PathOptions *paths,
                    GError **error)
{
    g_autoptr(Query) query = query_open(options, error);
    g_autoptr(GArray) runs = query ? snapshot_loop_runs(query->snapshot, error) : NULL;
    if (!runs)
        return false;
    bool has_loops = runs->len > 0;
    if ((query->segments->len > 0 || !has_loops) && !add_samples(page, query, paths, error))
        return false;
    if (!has_loops)
        return true;
    g_autoptr(Findings) findings = query_findings(query, error);
    if (findings)
        page_add_loops(page, findings);
    return findings != NULL;
}

bool query_write_page(const QueryOptions *options, const PathOptions *paths, bool with_source,
                      const char *output, GError **error)
{
    g_autoptr(Page) page = page_new(with_source);
    if (!add_all(page, options, paths, error))
        return false;
    log_progress("laying out the graphs");
    g_autoptr(GBytes) html = page_finish(page, error);
    log_progress_clear();
    /* The page must be no more readable than the source files that it quotes. */
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    g_ptr_array_add(inputs, (void *)query_database(options->db));
    if (page->sources)
        source_text_list_quoted(page->sources, inputs);
    return html && output_write(output, html, (const char *const *)inputs->pdata, error);
}
