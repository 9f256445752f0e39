#include "report/cfg/code_map.h"

#include "base/compare.h"
#include "report/symbols/describe.h"

/* All of a module's code that lies in no known function counts as one. */
static uint32_t function_of(CodeMap *map, GHashTable *by_start, CodeAddress address)
{
    CodeAddress start = code_address(code_module(address),
                                     symbolized_location(map->symbols, address)->function_start);
    void *index = GUINT_TO_POINTER(map->functions->len);
    if (!g_hash_table_lookup_extended(by_start, GSIZE_TO_POINTER(start), NULL, &index)) {
        index = GUINT_TO_POINTER(map->functions->len);
        g_hash_table_insert(by_start, GSIZE_TO_POINTER(start), index);
        CodeFunction function = {address, 0, g_array_new(FALSE, FALSE, sizeof(uint32_t))};
        g_array_append_val(map->functions, function);
    }
    return GPOINTER_TO_UINT(index);
}

/*
 * Only the first byte of each branch is named, since some imported branches have no length. So each
 * of these pieces begins at one end of a transfer, and holds at most one branch, as its last byte.
 */
static GArray *cut_pieces(const GArray *transfers)
{
    BlockCutter *cutter = block_cutter_new();
    for (guint i = 0; i < transfers->len; i++) {
        block_cutter_add_branch(cutter, g_array_index(transfers, Transfer, i).from, 1);
        block_cutter_add_target(cutter, g_array_index(transfers, Transfer, i).to);
    }
    return block_cutter_finish(cutter);
}

/* Joins the pieces of a function across calls, and across code in which no branch was seen. */
static void find_blocks(CodeMap *map)
{
    const GArray *transfers = symbolized_profile(map->symbols)->transfers;
    const Transfer *all = (const Transfer *)transfers->data;
    g_autoptr(GArray) pieces = cut_pieces(transfers);
    g_autofree bool *is_leader = g_new0(bool, pieces->len + 1);
    for (guint i = 0; i < transfers->len; i++)
        is_leader[basic_blocks_find(pieces, all[i].to)] |= all[i].kind != TRANSFER_RETURN;
    g_autoptr(GHashTable) by_start = g_hash_table_new(NULL, NULL);
    CodeBlock *block = NULL;
    for (uint32_t i = 0, next = 0; i < pieces->len; i++) {
        BasicBlock piece = g_array_index(pieces, BasicBlock, i);
        uint32_t index = map->blocks->len, function = function_of(map, by_start, piece.start);
        if (!block || block->function != function || block->ends_in_branch || is_leader[i]) {
            CodeBlock fresh = {piece, .function = function, .first_transfer = next};
            block = &g_array_index(g_array_append_val(map->blocks, fresh), CodeBlock, index);
            g_array_append_val(code_function(map, function)->blocks, index);
        }
        for (; next < transfers->len && all[next].from < piece.end; next++)
            block->ends_in_branch |= !transfer_is_call(&all[next]);
        block->code.end = piece.end;
        block->end_transfer = next;
    }
}

uint32_t code_map_find(const CodeMap *map, CodeAddress address)
{
    return basic_blocks_find(map->blocks, address);
}

static void add_arc(CodeMap *map, CodeArc arc)
{
    if (code_block(map, arc.from)->function == code_block(map, arc.to)->function)
        g_array_append_val(map->arcs, arc);
}

/*
 * Adds the arcs that leave a block. Samples begin and end anywhere, so its branches and its ways in
 * were not seen equally often. Its weight is the largest of those counts.
 */
static void add_ways_out(CodeMap *map, uint32_t index, double fall_through, double *arriving)
{
    CodeBlock *block = code_block(map, index);
    block->first_arc = map->arcs->len;
    block->code.weight = 0;
    double from_here = 0;
    for (uint32_t i = block->first_transfer; i < block->end_transfer; i++) {
        const Transfer *transfer = symbolized_transfer(map->symbols, i);
        double weight = symbolized_tally(map->symbols, i)->weight;
        bool same_branch =
            i > 0 && symbolized_transfer(map->symbols, i - 1)->from == transfer->from;
        from_here = weight + (same_branch ? from_here : 0);
        block->code.weight = MAX(block->code.weight, from_here);
        if (transfer_is_edge(transfer)) {
            code_function(map, block->function)->weight += weight;
            map->weight += weight;
        }
        if (transfer->kind == TRANSFER_RETURN)
            continue;
        uint32_t target = code_map_find(map, transfer->to);
        arriving[target] += weight;
        if (!transfer_is_call(transfer))
            add_arc(map, (CodeArc){index, target, i, weight});
    }
    if (!block->ends_in_branch && fall_through > 0) {
        arriving[index + 1] += fall_through;
        add_arc(map, (CodeArc){index, index + 1, NO_TRANSFER, fall_through});
    }
    block->end_arc = map->arcs->len;
}

static void connect_blocks(CodeMap *map, const GArray *ranges)
{
    g_autofree double *fall_through = g_new0(double, map->blocks->len + 1);
    for (guint i = 0; i < ranges->len; i++)
        basic_blocks_add_range(map->blocks, &g_array_index(ranges, RangeTally, i), fall_through);
    g_autofree double *arriving = g_new0(double, map->blocks->len + 1);
    for (guint i = 0; i < map->blocks->len; i++)
        add_ways_out(map, i, fall_through[i], arriving);
    for (guint i = 0; i < map->blocks->len; i++)
        code_block(map, i)->code.weight = MAX(code_block(map, i)->code.weight, arriving[i]);
}

static int compare_functions(const void *left, const void *right)
{
    const CodeFunction *a = left, *b = right;
    return COMPARE(b->weight, a->weight);
}

static void rank_functions(CodeMap *map)
{
    g_array_sort(map->functions, compare_functions);
    for (guint rank = 0; rank < map->functions->len; rank++) {
        const GArray *blocks = code_function(map, rank)->blocks;
        for (guint i = 0; i < blocks->len; i++)
            code_block(map, g_array_index(blocks, uint32_t, i))->function = rank;
    }
}

static void function_clear(void *function)
{
    g_array_unref(((CodeFunction *)function)->blocks);
}

CodeMap *code_map_new(SymbolizedProfile *symbols, const GArray *ranges)
{
    CodeMap *map = g_new(CodeMap, 1);
    *map = (CodeMap){symbols, g_array_new(FALSE, FALSE, sizeof(CodeFunction)),
                     g_array_new(FALSE, FALSE, sizeof(CodeBlock)),
                     g_array_new(FALSE, FALSE, sizeof(CodeArc)), 0};
    g_array_set_clear_func(map->functions, function_clear);
    find_blocks(map);
    connect_blocks(map, ranges);
    rank_functions(map);
    return map;
}

void code_map_free(CodeMap *map)
{
    if (!map)
        return;
    g_array_unref(map->functions);
    g_array_unref(map->blocks);
    g_array_unref(map->arcs);
    g_free(map);
}

const char *code_map_name(const CodeMap *map, uint32_t function)
{
    SymbolizedProfile *symbols = map->symbols;
    CodeAddress address = code_function(map, function)->address;
    const char *name =
        describe_function(symbols, address, symbolized_location(symbols, address)->frames->len - 1);
    const char *module = symbolized_module_label(symbols, address);
    bool is_only_build = strcmp(module, basename(symbolized_module(symbols, address)->path)) == 0;
    if (is_only_build || !*symbolized_outermost(symbols, address)->function)
        return name;
    return symbolized_format(symbols, "%s (%s)", name, module);
}

double code_arc_share(const CodeMap *map, const CodeArc *arc)
{
    if (arc->transfer == NO_TRANSFER)
        return 1;
    const CodeBlock *block = code_block(map, arc->from);
    double all = 0;
    for (uint32_t i = block->first_transfer; i < block->end_transfer; i++)
        if (symbolized_transfer(map->symbols, i)->from == code_block_last(block))
            all += symbolized_tally(map->symbols, i)->weight;
    return all > 0 ? arc->weight / all : 1;
}
