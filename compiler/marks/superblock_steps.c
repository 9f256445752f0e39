#include "compiler/marks/superblock_steps.h"

#include "base/compare.h"
#include "compiler/profile/mark_count.h"

enum {
    LEAST_STEPS = 3, /* fewer hold no two branches */
    MAX_MARKS = 4096,
};

typedef struct {
    const BlockMark *mark;
    double count;
} PassedMark;

static void pass_node(const MarkGraph *graph, uint32_t index, double count, GArray *passed)
{
    const MarkNode *node = &graph->nodes[index];
    for (uint32_t i = 0; i < node->mark_count && passed->len < MAX_MARKS; i++) {
        const BlockMark *mark = &g_array_index(graph->marks, PlacedMark, node->first_mark + i).mark;
        if (mark->kind != BLOCK_MARK_CALL)
            g_array_append_vals(passed, &(PassedMark){mark, count}, 1);
    }
}

static void list_marks(const MarkGraph *graph, const Superblock *superblock, GArray *passed)
{
    for (guint i = 0; i < superblock->steps->len; i++) {
        const SuperblockStep *step = superblock_step(superblock, i);
        bool runs_on = i + 1 < superblock->steps->len && step[1].start == step->end;
        FOR_EACH_BLOCK (block, graph->profile, step->start, step->end) {
            uint32_t node = mark_graph_node_of(graph, block);
            pass_node(graph, node, step->count, passed);
            if (block->end < step->end)
                pass_node(graph, node + 1, step->count, passed);
            else if (runs_on)
                pass_node(graph, node + 1, step[1].count, passed);
        }
    }
}

static int by_function(const void *left, const void *right)
{
    return COMPARE(((const PassedMark *)left)->mark->function,
                   ((const PassedMark *)right)->mark->function);
}

/* A path ends where its function returns, since the next mark is then of another call of it. */
void superblock_steps_list(const MarkGraph *graph, GArray *counts)
{
    const GArray *superblocks = graph->profile->superblocks;
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(PassedMark));
    for (guint i = 0, serial = 0; i < superblocks->len; i++) {
        list_marks(graph, &g_array_index(superblocks, Superblock, i), g_array_set_size(list, 0));
        g_array_sort(list, by_function); /* stable */
        const PassedMark *passed = (const PassedMark *)list->data;
        for (guint first = 0, end = 0; first < list->len; first = end, serial++) {
            do
                end++;
            while (end < list->len && by_function(&passed[first], &passed[end]) == 0 &&
                   passed[end - 1].mark->kind != BLOCK_MARK_LAST_BLOCK);
            for (guint at = first; at < end && end - first >= LEAST_STEPS; at++) {
                const BlockMark *mark = passed[at].mark;
                MarkCount step = {mark->function, COUNT_OF_STEP,
                                  serial,         at - first,
                                  mark->number,   count_from_weight(passed[at].count)};
                g_array_append_val(counts, step);
            }
        }
    }
}
