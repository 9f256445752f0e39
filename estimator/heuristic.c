#include "estimator/heuristic.h"

enum {
    /* Only recursion makes cycles with no edge. For a heuristic, a few sweeps are enough. */
    SWEEPS = 3,
};

struct PathHeuristic {
    const FlowGraph *graph;
    const uint8_t *allowed, *wanted;
    /* By whether a wanted edge was met, then by edges still to go (from 1), then by site. */
    float *chances[2];
};

static float chance_at(const PathHeuristic *heuristic, bool has_wanted, uint32_t to_go,
                       uint32_t site)
{
    if (to_go == 0)
        return has_wanted;
    if (site == NO_SITE)
        return 0;
    return heuristic
        ->chances[has_wanted][(size_t)(to_go - 1) * heuristic->graph->site_count + site];
}

static float compute_chance(const PathHeuristic *heuristic, bool has_wanted, uint32_t to_go,
                            uint32_t index)
{
    const FlowGraph *graph = heuristic->graph;
    const BranchSite *site = &graph->sites[index];
    double sum = 0;
    for (uint32_t i = 0; i < site->count; i++) {
        uint32_t step = graph->outcomes[site->first + i];
        bool counts = sample_set_is_edge(graph->set, step);
        if (counts && heuristic->allowed && !heuristic->allowed[step])
            continue;
        bool met = has_wanted || (counts && heuristic->wanted[step]);
        sum +=
            graph->flow[step] * chance_at(heuristic, met, to_go - counts, graph->next_site[step]);
    }
    return sum > 0 ? MAX(sum / site->flow, FLT_MIN) : 0;
}

typedef struct {
    uint32_t site, next_outcome;
} Visit;

/*
 * A step that is no edge leaves the number to go as it is, so one row of the table depends on
 * itself. This orders the sites so that each comes after those that it reaches without an edge, as
 * far as cycles allow: it is a depth-first postorder.
 */
static uint32_t *order_sites(const FlowGraph *graph, bool *has_cycle)
{
    enum {
        NEW,
        OPEN,
        DONE
    };
    uint32_t *order = g_new0(uint32_t, graph->site_count + 1), ordered = 0;
    g_autofree uint8_t *state = g_new0(uint8_t, graph->site_count + 1);
    g_autofree Visit *stack = g_new(Visit, graph->site_count + 1);
    for (uint32_t root = 0, depth = 0; root < graph->site_count; root++) {
        if (state[root] == NEW)
            stack[depth++] = (Visit){root, 0};
        while (depth > 0) {
            Visit *top = &stack[depth - 1];
            const BranchSite *site = &graph->sites[top->site];
            state[top->site] = top->next_outcome < site->count ? OPEN : DONE;
            if (state[top->site] == DONE) {
                order[ordered++] = stack[--depth].site;
                continue;
            }
            uint32_t step = graph->outcomes[site->first + top->next_outcome++];
            uint32_t next = graph->next_site[step];
            if (next == NO_SITE || sample_set_is_edge(graph->set, step))
                continue;
            *has_cycle |= state[next] == OPEN;
            if (state[next] == NEW)
                stack[depth++] = (Visit){next, 0};
        }
    }
    return order;
}

PathHeuristic *path_heuristic_new(const FlowGraph *graph, const uint8_t *allowed,
                                  const uint8_t *wanted)
{
    PathHeuristic *heuristic = sample_set_own(graph->set, g_new(PathHeuristic, 1));
    *heuristic = (PathHeuristic){.graph = graph, .allowed = allowed, .wanted = wanted};
    bool has_cycle = false;
    g_autofree uint32_t *order = order_sites(graph, &has_cycle);
    uint32_t length = graph->set->query->length;
    for (int has_wanted = 1; has_wanted >= (wanted ? 0 : 1); has_wanted--) {
        float *row =
            SAMPLE_SET_ALLOCATE(graph->set, float, (size_t)(length - 1) * graph->site_count);
        heuristic->chances[has_wanted] = row;
        for (uint32_t to_go = 1; to_go < length; to_go++, row += graph->site_count)
            for (int sweep = 0; sweep < (has_cycle ? SWEEPS : 1); sweep++)
                for (uint32_t i = 0; i < graph->site_count; i++)
                    row[order[i]] = compute_chance(heuristic, has_wanted, to_go, order[i]);
    }
    return heuristic;
}

double path_heuristic_chance(const PathHeuristic *heuristic, uint32_t length, uint32_t edge,
                             bool has_wanted)
{
    const FlowGraph *graph = heuristic->graph;
    return chance_at(heuristic, has_wanted || !heuristic->wanted,
                     graph->set->query->length - length, graph->next_site[edge]);
}
