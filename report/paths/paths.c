#include "report/paths/paths.h"

#include "base/figure.h"

enum {
    LEAST_PATHS_FOR_TEXT = 1000, /* so that a smaller --top leaves the groups as they are */
    DEPTH_BITS = 12,
    BACK_DISTANCE_BITS = 20,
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
    g_string_printf(text, "of %s", figure_counted(view->length, "edge").text);
    if (view->function)
        g_string_append_printf(text, " through %s", view->function);
    if (view->binary)
        g_string_append_printf(text, " within %s", basename(view->binary));
    if (view->scope == SCOPE_FUNCTION)
        g_string_append(text, " in function scope");
    return g_string_free(text, FALSE);
}

GArray *paths_expand(const PathsView *view, const PathGroup *group)
{
    return path_expand(symbolized_profile(view->symbols)->transfers, view->scope,
                       (const uint32_t *)group->edges->data, group->edges->len, group->is_loop);
}

static const Transfer *transfer_of(const PathsView *view, uint32_t step)
{
    return step == UNKNOWN_STEPS ? NULL : symbolized_transfer(view->symbols, step);
}

/* A direct jump within a function is only the compiler's layout. */
static GArray *steps_worth_showing(const PathsView *view, const GArray *steps)
{
    GArray *shown = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < steps->len; i++) {
        uint32_t step = g_array_index(steps, uint32_t, i);
        const Transfer *transfer = transfer_of(view, step);
        if (!transfer || transfer->kind != TRANSFER_JUMP ||
            symbolized_leaves_function(view->symbols, transfer))
            g_array_append_val(shown, step);
    }
    return shown;
}

/*
 * A loop reads best from its top. That is in the outermost call, at the lowest address, and if
 * an inner loop begins there too, after the longest jump back. A cost packs those three keys.
 */
static uint64_t *loop_start_costs(const PathsView *view, const GArray *steps)
{
    uint64_t *costs = g_new(uint64_t, steps->len);
    const uint64_t farthest = (1 << BACK_DISTANCE_BITS) - 1, deepest = (1 << DEPTH_BITS) - 1;
    uint64_t depth = deepest / 2;
    for (guint i = 0; i < steps->len; i++) {
        const Transfer *here = transfer_of(view, g_array_index(steps, uint32_t, i));
        const Transfer *before =
            transfer_of(view, g_array_index(steps, uint32_t, (i ?: steps->len) - 1));
        costs[i] = UINT64_MAX;
        if (!here)
            continue;
        uint64_t back = before && before->from > here->from ? before->from - here->from : 0;
        costs[i] = depth << (64 - DEPTH_BITS) | (here->from & UINT32_MAX) << BACK_DISTANCE_BITS |
                   (farthest - MIN(back, farthest));
        bool calls = transfer_is_call(here);
        if (view->scope == SCOPE_PROGRAM)
            depth = CLAMP(depth + calls - (here->kind == TRANSFER_RETURN), 1, deepest);
    }
    return costs;
}

static void rotate_to_top(const PathsView *view, GArray *steps)
{
    g_autofree uint64_t *costs = loop_start_costs(view, steps);
    guint top = 0;
    for (guint i = 1; i < steps->len; i++)
        if (costs[i] < costs[top])
            top = i;
    g_autofree uint32_t *front = g_memdup2(steps->data, top * sizeof *front);
    g_array_remove_range(steps, 0, top);
    g_array_append_vals(steps, front, top);
}

GArray *paths_fold(const PathsView *view, const GArray *expanded, bool is_loop)
{
    g_autoptr(GArray) steps = steps_worth_showing(view, expanded);
    if (is_loop)
        rotate_to_top(view, steps);
    g_autofree uint64_t *costs = loop_start_costs(view, steps);
    GArray *tokens = fold_repeats((const uint32_t *)steps->data, costs, steps->len);
    for (guint i = 0; i < tokens->len; i++) {
        FoldToken *token = &g_array_index(tokens, FoldToken, i);
        if (token->kind == FOLD_ITEM)
            token->value = g_array_index(steps, uint32_t, token->value);
    }
    return tokens;
}
