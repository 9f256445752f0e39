#include "report/paths/expand.h"

#include <string.h>

#include "base/binary_search.h"

enum {
    MAX_STEPS_BETWEEN_EDGES = 32,
    MAX_REMEMBERED_CALLS = 64,
    MAX_VISITS = 20000, /* for each pair of edges: a popular function returns to many places */
};

typedef struct {
    uint32_t steps[MAX_STEPS_BETWEEN_EDGES];
    CodeAddress returns[MAX_REMEMBERED_CALLS]; /* of the calls still open, innermost last */
    uint32_t step_count, depth;
} Walk;

typedef struct {
    const Transfer *transfers;
    uint32_t transfer_count;
    Scope scope;
    CodeAddress goal; /* the branch of the next edge */
    uint32_t visits, ways;
    Walk found;
} Search;

/* Keeps the walk's calls in step with the transfer, and returns where the path goes on. */
static CodeAddress follow(const Search *search, Walk *walk, const Transfer *transfer)
{
    if (transfer->kind == TRANSFER_RETURN && walk->depth > 0)
        walk->depth--;
    if (!transfer_is_call(transfer))
        return transfer->to;
    if (search->scope == SCOPE_FUNCTION)
        return transfer->from + transfer->length;
    if (walk->depth == MAX_REMEMBERED_CALLS)
        memmove(walk->returns, walk->returns + 1, --walk->depth * sizeof *walk->returns);
    walk->returns[walk->depth++] = transfer->from + transfer->length;
    return transfer->to;
}

static void explore(Search *search, const Walk *walk, CodeAddress address)
{
    const Transfer *all = search->transfers;
    uint32_t first = FIRST_INDEX(i, search->transfer_count, all[i].from >= address);
    const Transfer *branch = &all[first];
    if (first == search->transfer_count || code_module(branch->from) != code_module(address))
        return;
    if (transfer_is_edge(branch)) {
        if (branch->from == search->goal) {
            search->found = *walk;
            search->ways++;
        }
        return;
    }
    bool returns = branch->kind == TRANSFER_RETURN;
    bool leaves_scope = returns && walk->depth == 0 && search->scope == SCOPE_FUNCTION;
    if (walk->step_count == MAX_STEPS_BETWEEN_EDGES || leaves_scope)
        return;

    for (uint32_t i = first; i < search->transfer_count && all[i].from == branch->from; i++) {
        if (search->ways > 1 || ++search->visits > MAX_VISITS)
            return;
        if (returns && walk->depth > 0 && all[i].to != walk->returns[walk->depth - 1])
            continue;
        Walk further = *walk;
        further.steps[further.step_count++] = i;
        explore(search, &further, follow(search, &further, &all[i]));
    }
}

/* Appends the way from the edge to the goal. */
static void append_way(Search search, Walk *walk, uint32_t edge, GArray *steps)
{
    walk->step_count = 0;
    explore(&search, walk, follow(&search, walk, &search.transfers[edge]));
    if (search.ways == 1 && search.visits <= MAX_VISITS) {
        *walk = search.found;
        g_array_append_vals(steps, walk->steps, walk->step_count);
    } else {
        g_array_append_vals(steps, &(uint32_t){UNKNOWN_STEPS}, 1);
        walk->depth = 0;
    }
}

GArray *path_expand(const GArray *transfers, Scope scope, const uint32_t *edges, uint32_t count,
                    bool is_loop)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Search search = {(const Transfer *)transfers->data, transfers->len, scope, .ways = 0};
    Walk walk = {0};
    /* A loop may begin inside a call that it makes later: a first turn finds the open calls. */
    for (int turn = 0; turn < (is_loop ? 2 : 1); turn++) {
        g_array_set_size(steps, 0);
        for (uint32_t i = 0; i < count; i++) {
            g_array_append_vals(steps, &edges[i], 1);
            search.goal = search.transfers[edges[(i + 1) % count]].from;
            if (is_loop || i + 1 < count)
                append_way(search, &walk, edges[i], steps);
        }
    }
    return steps;
}
