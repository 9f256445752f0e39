/* A section of block marks, on a small piece of code that ran, as far as the counts of a graph. */
#include "compiler/marks/transitions.h"
#include "compiler/plugin/mark_routing.h"

enum {
    BLOCKS = 8,
    BLOCK_BYTES = 16,
    MARK_BYTES = 4,
};

static ModuleProfile *some_code(void)
{
    ModuleProfile *profile = module_profile_new();
    for (uint64_t i = 0; i < BLOCKS; i++) {
        uint64_t end = (i + 1) * BLOCK_BYTES;
        TransferCount ways[] = {
            {{end - 1, end, TRANSFER_NOT_TAKEN, 0}, 60, 0},
            {{end - 1, i * 3 % BLOCKS * BLOCK_BYTES, i % TRANSFER_KINDS, 0}, 40, 0}};
        g_array_append_vals(profile->blocks, &(BlockCount){end - BLOCK_BYTES, end, 100}, 1);
        g_array_append_vals(profile->transfers, ways, 2);
    }
    module_profile_sort(profile);
    return profile;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(BlockMark));
    for (const uint8_t *at = data; at + MARK_BYTES <= data + size; at += MARK_BYTES)
        g_array_append_vals(
            marks,
            &(BlockMark){at[0], at[1] % 2, at[2] % 16, at[3] % 5, at[3] / 128, at[1] / 2 % 3}, 1);
    g_autoptr(ModuleProfile) profile = some_code();
    g_autoptr(MarkGraph) graph = mark_graph_new(profile, marks);
    transitions_count(graph, profile->mark_counts);
    mark_counts_sort(profile->mark_counts);
    if (profile->mark_counts->len == 0)
        return 0;

    FlowEdge edges[] = {{0, 2, 1, 0},   {2, 3, 0.5, 0}, {2, 4, 0.5, 0}, {3, 4, 1, 0},
                        {4, 2, 0.9, 0}, {4, 5, 0.1, 0}, {5, 1, 1, 0}};
    double counts[6] = {0};
    const MarkCount *first = (const MarkCount *)profile->mark_counts->data;
    mark_routing_solve(
        mark_counts_of_functions((MarkCounts){first, first + profile->mark_counts->len}, 0, 0),
        G_N_ELEMENTS(counts), edges, G_N_ELEMENTS(edges), counts);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        g_assert(counts[i] >= 0 && counts[i] < 1e18);
    return 0;
}
