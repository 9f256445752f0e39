/* `pathprof diff` as text. */
#include <math.h>

#include "base/compare.h"
#include "base/figure.h"
#include "base/moment.h"
#include "report/diff/diff.h"
#include "report/symbols/describe.h"

enum {
    MAX_LISTED_UNMATCHED = 8,
};

static const char *const side_names[SIDES] = {"A", "B"};

/* A group of paths that moved the same way, in the terms of the side where they are hotter. */
typedef struct {
    const PathGroup *group;
    int side;
    double shares[SIDES];
    bool is_bound; /* the cooler side's share is the most that it can be */
} Move;

static void add_side(Table *table, const DiffSide *side, const char *name)
{
    g_autofree char *start = moment_text(side->start_ns), *end = moment_text(side->end_ns);
    const HotPaths *hot = side->view.hot;
    table_fact(table, "", EMPHASIS_BOLD, name, "%s", side->database);
    table_cell(table, EMPHASIS_NONE, "%s to %s", start, end);
    table_cell(table, EMPHASIS_NONE, "%s",
               side->view.method ? figure_counted(hot->samples, "sample").text : "exact");
    if (side->module != ANY_MODULE) {
        const Module *module = symbolized_module(side->view.symbols, code_address(side->module, 0));
        table_cell(table, EMPHASIS_NONE, "%s %.*s", basename(module->path), SHOWN_ID_LENGTH,
                   module_id(module));
    }
}

static void print_introduction(const Diff *diff, const Console *console)
{
    PathsView common = diff->sides[SIDE_A].view;
    common.binary = NULL;
    g_autofree char *description = paths_describe(&common);
    console_line(console, "How the hot paths %s moved from A to B, weighted by %s", description,
                 common.weighting);
    g_autoptr(Table) table = table_new(console, "lllrl");
    for (int side = 0; side < SIDES; side++)
        add_side(table, &diff->sides[side], side_names[side]);
    table_print(table);
    for (int side = 0; side < SIDES; side++) {
        const HotPaths *hot = diff->sides[side].view.hot;
        if (hot->too_few)
            console_line(console, "%s has too few samples to show any but large moves.",
                         side_names[side]);
        if (hot->cut_short)
            console_line(console,
                         "The search of %s reached its limit, so a path may only seem to be "
                         "missing there: try a smaller --length.",
                         side_names[side]);
    }
}

static Trend trend_for(int hotter_side)
{
    return hotter_side == SIDE_B ? TREND_ROSE : TREND_FELL;
}

/* PathGroup, whose counts are changes. */
static GArray *group_changes(const Diff *diff, int side)
{
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(HotPath));
    for (guint i = 0; i < diff->changes->len; i++) {
        const PathChange *change = diff->changes->pdata[i];
        if (change->trend != trend_for(side))
            continue;
        HotPath path = *change->paths[side];
        path.count = fabs(change->change);
        path.error = change->error;
        g_array_append_val(paths, path);
    }
    return group_paths(paths, diff->sides[side].view.length);
}

static Move move_of(const Diff *diff, int side, const PathGroup *group)
{
    Move move = {group, side, .is_bound = false};
    uint32_t length = diff->sides[side].view.length, window[MAX_PATH_LENGTH];
    for (guint start = 0; start < (group->is_loop ? group->edges->len : group->members); start++) {
        for (uint32_t i = 0; i < length; i++)
            window[i] = g_array_index(group->edges, uint32_t, (start + i) % group->edges->len);
        const PathChange *change = diff_find(diff, side, window);
        if (!change || change->trend != trend_for(side) ||
            memcmp(change->paths[side]->edges, window, length * sizeof *window) != 0)
            continue;
        move.shares[SIDE_A] += change->shares[SIDE_A];
        move.shares[SIDE_B] += change->shares[SIDE_B];
        move.is_bound |= !change->paths[!side] && change->shares[!side] > 0;
    }
    return move;
}

static void print_title(const Move *move, guint rank, const Console *console)
{
    const PathGroup *group = move->group;
    const char *bound = move->is_bound ? "at most " : "";
    g_autoptr(Table) title = table_new(console, "");
    table_note(title, "", EMPHASIS_BOLD, "#%-2u %c%s%s%s", rank, move->side == SIDE_B ? '+' : '-',
               figure_share(group->count).text,
               group->error > 0 ? console_pick(console, " ± ", " +/- ") : "",
               group->error > 0 ? figure_share(group->error).text : "");
    table_cell(title, EMPHASIS_NONE, "from %s%s to %s%s", move->side == SIDE_B ? bound : "",
               figure_share(move->shares[SIDE_A]).text, move->side == SIDE_A ? bound : "",
               figure_share(move->shares[SIDE_B]).text);
    if (group->is_loop)
        table_cell(title, EMPHASIS_NONE, "a loop of %s",
                   figure_counted(group->edges->len, "edge").text);
    else if (group->members > 1)
        table_cell(title, EMPHASIS_NONE, "%u overlapping paths", group->members);
    table_print(title);
}

static int larger_move_first(const void *left, const void *right)
{
    double a = ((const Move *)left)->group->count, b = ((const Move *)right)->group->count;
    return COMPARE(b, a);
}

static void print_moves(const Diff *diff, const Console *console)
{
    GArray *groups[SIDES];
    g_autoptr(SourceText) sources = source_text_new();
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(Move));
    for (int side = SIDE_B; side >= SIDE_A; side--) {
        groups[side] = group_changes(diff, side);
        for (guint i = 0; i < groups[side]->len; i++) {
            Move move = move_of(diff, side, &g_array_index(groups[side], PathGroup, i));
            g_array_append_val(moves, move);
        }
    }
    g_array_sort(moves, larger_move_first);
    guint shown = MIN(diff->sides[SIDE_A].view.top, moves->len);
    for (guint i = 0; i < shown && !ferror(console->stream); i++) {
        const Move *move = &g_array_index(moves, Move, i);
        console_blank(console);
        print_title(move, i + 1, console);
        paths_print_listing(&diff->sides[move->side].view, move->group, sources, console);
    }
    if (shown < moves->len) {
        console_blank(console);
        console_line(console, "A larger --top shows %s more.",
                     figure_count(moves->len - shown).text);
    }
    for (int side = 0; side < SIDES; side++)
        g_array_unref(groups[side]);
    source_text_log_withheld(sources);
}

static void print_summary(const Diff *diff, const Console *console)
{
    console_blank(console);
    if (diff->changes->len == 0) {
        console_line(console, "No path could be compared, because each has an unmatched edge.");
        return;
    }
    console_line(console, "Compared %s: %s of A and %s of B.",
                 figure_counted(diff->changes->len, "path").text,
                 figure_share(diff->compared[SIDE_A]).text,
                 figure_share(diff->compared[SIDE_B]).text);
    bool is_exact = !diff->sides[SIDE_A].view.method && !diff->sides[SIDE_B].view.method;
    uint32_t rest = diff->trends[TREND_NOISE];
    if (rest == diff->changes->len)
        console_line(console, "None moved%s.", is_exact ? "" : " by more than sampling noise");
    else
        console_line(console, "%s rose, %s fell, and %s %s.",
                     figure_count(diff->trends[TREND_ROSE]).text,
                     figure_count(diff->trends[TREND_FELL]).text, figure_count(rest).text,
                     is_exact ? "did not move" : "stayed within sampling noise");
}

static const Frame *frame_of(const Diff *diff, const Unmatched *each)
{
    return symbolized_innermost(diff->sides[each->side].view.symbols, each->address);
}

/* With -g too, Clang leaves the code that it merges without a line. */
static bool lacks_debug_information(const Diff *diff, const Unmatched *each)
{
    return each->reason == UNMATCHED_NO_LINE && !*frame_of(diff, each)->file;
}

const char *diff_explain_mismatch(const Diff *diff)
{
    int side = diff->skipped[SIDE_A] > diff->compared[SIDE_A] ? SIDE_A : SIDE_B;
    if (diff->skipped[side] <= diff->compared[side] || diff->unmatched->len == 0)
        return NULL;
    if (lacks_debug_information(diff, &g_array_index(diff->unmatched, Unmatched, 0)))
        return "builds are matched by their source lines, so build both with -g";
    const double *shares = diff->edge_shares[side];
    if (shares[MATCH_BY_ADDRESS] + shares[MATCH_BY_SOURCE] > 0.5 &&
        diff->sides[side].view.length > 1)
        return "one edge without a match excludes a path, so try a smaller --length";
    return "the builds branch in different places, as those of different compilers or -O levels "
           "do; compare builds that were made alike, or read each with 'pathprof paths'";
}

static void add_unmatched(Table *table, const Diff *diff, const Unmatched *each)
{
    SymbolizedProfile *symbols = diff->sides[each->side].view.symbols;
    const Frame *frame = frame_of(diff, each);
    const char *function = describe_function(symbols, each->address, 0);
    const char *position = describe_position(symbols, each->address);
    const char *module = symbolized_module_label(symbols, each->address);
    table_row(table, "  ");
    table_cell(table, EMPHASIS_NONE, "%s of %s", figure_share(each->share).text,
               side_names[each->side]);
    table_texts(table, EMPHASIS_NONE, frame->function[0] ? function : "(no symbol)",
                frame->line ? position : module, NULL);
    if (each->reason == UNMATCHED_NO_LINE)
        table_cell(table, EMPHASIS_FAINT, "no line information%s",
                   lacks_debug_information(diff, each) ? "; build with -g" : " at one end");
    else
        table_cell(table, EMPHASIS_FAINT, "in %s, %s", side_names[!each->side],
                   each->reason == UNMATCHED_BRANCH ? "no branch was seen there"
                                                    : "the branch leads elsewhere");
}

static void print_matching(const Diff *diff, const Console *console)
{
    const double *a = diff->edge_shares[SIDE_A], *b = diff->edge_shares[SIDE_B];
    if (a[MATCH_BY_SOURCE] + b[MATCH_BY_SOURCE] > 0)
        console_line(console,
                     "Across builds, %s of A's edges and %s of B's were matched by source.",
                     figure_share(a[MATCH_BY_SOURCE]).text, figure_share(b[MATCH_BY_SOURCE]).text);
    if (diff->unmatched->len == 0)
        return;
    console_line(
        console, "Paths worth %s of A and %s of B were left out. These edges have no match:",
        figure_share(diff->skipped[SIDE_A]).text, figure_share(diff->skipped[SIDE_B]).text);
    g_autoptr(Table) table = table_new(console, "rllt");
    for (guint i = 0; i < MIN(diff->unmatched->len, MAX_LISTED_UNMATCHED); i++)
        add_unmatched(table, diff, &g_array_index(diff->unmatched, Unmatched, i));
    if (diff->unmatched->len > MAX_LISTED_UNMATCHED)
        table_note(table, "  ", EMPHASIS_FAINT, "and %s more, which --json lists",
                   figure_count(diff->unmatched->len - MAX_LISTED_UNMATCHED).text);
    table_print(table);
}

void diff_print_text(const Diff *diff, const Console *console)
{
    print_introduction(diff, console);
    print_moves(diff, console);
    print_summary(diff, console);
    print_matching(diff, console);
}
