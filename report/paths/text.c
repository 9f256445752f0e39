/* `pathprof paths` as text. */
#include "base/figure.h"
#include "report/paths/paths.h"

/* With this many short samples, more of them would not help: only deeper ones would. */
#define MANY_SAMPLES 1000

static void print_introduction(const PathsView *view, const Console *console)
{
    g_autofree char *description = paths_describe(view);
    console_line(console, "Hot paths %s", description);

    const HotPaths *hot = view->hot;
    if (view->method)
        console_line(console, "Estimated from %s by the %s method, weighted by %s",
                     figure_counted(hot->samples, "sample").text, view->method, view->weighting);
    else
        console_line(console, "Counted exactly, from complete runs");
    bool are_short = view->method && view->sample_edges * 2 < view->length;
    if (are_short)
        console_line(console,
                     "A sample holds only %.1f edges, so some of these paths may never have run, "
                     "and the errors leave that out: record deeper stacks, or lower --length.",
                     view->sample_edges);
    if (hot->too_few && (!are_short || hot->samples < MANY_SAMPLES))
        console_line(console, "There are too few samples to rank these paths: record for longer, "
                              "or raise --overhead.");
    if (hot->cut_short)
        console_line(console, "The search reached its limit, so hotter paths may be missing: "
                              "try a smaller --length.");
}

static void print_group_title(const PathsView *view, const PathGroup *group, guint rank,
                              const Console *console)
{
    double total = view->hot->total;
    g_autofree char *error = view->method
                                 ? g_strconcat(console_pick(console, " ± ", " +/- "),
                                               figure_percent(group->error, total).text, NULL)
                                 : NULL;
    g_autoptr(Table) title = table_new(console, "");
    table_note(title, "", EMPHASIS_BOLD, "#%-2u %s%s", rank,
               figure_share(group->count / total).text, error ?: "");
    if (group->is_loop && group->members > 1)
        table_cell(title, EMPHASIS_NONE, "a loop of %u edges, in %u rotations", group->edges->len,
                   group->members);
    else if (group->is_loop)
        table_cell(title, EMPHASIS_NONE, "a loop of %s",
                   figure_counted(group->edges->len, "edge").text);
    else if (group->members > 1)
        table_cell(title, EMPHASIS_NONE, "%u overlapping paths, along %u edges", group->members,
                   group->edges->len);
    table_print(title);
}

void paths_print_text(const PathsView *view, const Console *console)
{
    g_autoptr(GArray) groups = group_paths(view->hot->paths, view->length);
    g_autoptr(SourceText) sources = source_text_new();

    print_introduction(view, console);
    double shown = 0;
    for (guint i = 0; i < MIN(view->top, groups->len) && !ferror(console->stream); i++) {
        const PathGroup *group = &g_array_index(groups, PathGroup, i);
        console_blank(console);
        print_group_title(view, group, i + 1, console);
        paths_print_listing(view, group, sources, console);
        shown += group->count;
    }
    console_blank(console);
    console_line(console, "Together: %s of all paths of this length.",
                 figure_share(shown / view->hot->total).text);
    if (source_text_changed_file(sources))
        console_line(console, "Files that changed after the recording are not quoted, such as %s.",
                     source_text_changed_file(sources));
    source_text_log_withheld(sources);
}
