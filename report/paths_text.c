#include "base/figure.h"
#include "report/listing.h"
#include "report/paths.h"

enum {
    LEAST_PATHS_FOR_TEXT = 1000, /* so that a smaller --top leaves the groups as they are */
};

uint32_t paths_needed_for_text(uint32_t top, uint32_t length)
{
    if (length == 1)
        return top;
    return CLAMP((uint64_t)top * length * 5 / 2, LEAST_PATHS_FOR_TEXT, MAX_TOP_PATHS);
}

char *paths_describe(const PathsView *view)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "of %u edge%s", view->length, plural(view->length));
    if (view->function)
        g_string_append_printf(text, " through %s", view->function);
    if (view->binary)
        g_string_append_printf(text, " within %s", path_tail(view->binary));
    if (view->scope == SCOPE_FUNCTION)
        g_string_append(text, " in function scope");
    return g_string_free(text, FALSE);
}

/* Past this, it is their depth that short samples lack, and not their number. */
#define MANY_SAMPLES 1000

static void print_introduction(const PathsView *view, const Output *output)
{
    g_autofree char *subject = paths_describe(view);
    output_line(output, "Hot paths %s", subject);

    const HotPaths *hot = view->hot;
    if (view->method)
        output_line(output, "Estimated from %s sample%s by the %s method, weighted by %s",
                    figure_count(hot->samples).text, plural(hot->samples), view->method,
                    view->weighting);
    else
        output_line(output, "Counted exactly, from complete runs");
    bool are_short = view->method && view->sample_edges * 2 < view->length;
    if (are_short)
        output_line(output,
                    "A sample holds only %.1f edges, so some of these paths may never have run, "
                    "and the errors leave that out: record deeper stacks, or lower --length.",
                    view->sample_edges);
    if (hot->too_few && (!are_short || hot->samples < MANY_SAMPLES))
        output_line(output, "There are too few samples to rank these paths: record for longer, "
                            "or raise --overhead.");
    if (hot->cut_short)
        output_line(output, "The search reached its limit, so hotter paths may be missing: "
                            "try a smaller --length.");
}

static void print_group_title(const PathsView *view, const PathGroup *group, guint rank,
                              const Output *output)
{
    double total = view->hot->total;
    g_autofree char *error = view->method
                                 ? g_strconcat(output_pick(output, " ± ", " +/- "),
                                               figure_percent(group->error, total).text, NULL)
                                 : NULL;
    g_autoptr(Table) title = table_new(output, "");
    table_free_row(title, "");
    table_cell(title, EMPHASIS_BOLD, "#%-2u %s%s", rank,
               figure_percent(MIN(group->count, total), total).text, error ?: "");
    if (group->is_loop && group->members > 1)
        table_cell(title, EMPHASIS_NONE, "a loop of %u edges, in %u rotations", group->edges->len,
                   group->members);
    else if (group->is_loop)
        table_cell(title, EMPHASIS_NONE, "a loop of %u edge%s", group->edges->len,
                   plural(group->edges->len));
    else if (group->members > 1)
        table_cell(title, EMPHASIS_NONE, "%u overlapping paths, along %u edges", group->members,
                   group->edges->len);
    table_print(title);
}

void paths_print_text(const PathsView *view, const Output *output)
{
    g_autoptr(GArray) groups = group_paths(view->hot->paths, view->length);
    g_autoptr(Router) router =
        router_new(symbolized_profile(view->symbols)->transfers, view->scope);
    g_autoptr(SourceText) sources = source_text_new();

    print_introduction(view, output);
    double shown = 0;
    for (guint i = 0; i < MIN(view->top, groups->len) && !ferror(output->stream); i++) {
        const PathGroup *group = &g_array_index(groups, PathGroup, i);
        fputc('\n', output->stream);
        print_group_title(view, group, i + 1, output);
        listing_print(view, group, router, sources, output);
        shown += group->count;
    }
    fputc('\n', output->stream);
    output_line(output, "Together: %s of all paths of this length.",
                figure_percent(MIN(shown, view->hot->total), view->hot->total).text);
    if (source_text_changed_file(sources))
        output_line(output, "Files that changed after the recording are not quoted, such as %s.",
                    source_text_changed_file(sources));
    source_text_log_withheld(sources);
}
