#include "report/code_map.h"

#include "base/compare.h"
#include "report/place.h"

/* At one address, they take effect in this order. */
typedef enum {
    POINT_TARGET, /* begins a block */
    POINT_RETURN_SITE,
    POINT_TRANSFER,
} PointKind;

typedef struct {
    CodeAddress address;
    PointKind kind;
    uint32_t transfer;
} Point;

static int compare_points(const void *left, const void *right)
{
    const Point *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->transfer, b->transfer);
}

static GArray *sorted_points(const SymbolizedProfile *symbols)
{
    guint count = symbolized_profile(symbols)->transfers->len;
    GArray *points = g_array_sized_new(FALSE, FALSE, sizeof(Point), 2 * count);
    for (uint32_t i = 0; i < count; i++) {
        const Transfer *transfer = symbolized_transfer(symbols, i);
        Point ends[] = {
            {transfer->from, POINT_TRANSFER, i},
            {transfer->to, transfer->kind == TRANSFER_RETURN ? POINT_RETURN_SITE : POINT_TARGET, i},
        };
        g_array_append_vals(points, ends, G_N_ELEMENTS(ends));
    }
    g_array_sort(points, compare_points);
    return points;
}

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

static void cut_blocks(CodeMap *map)
{
    g_autoptr(GArray) points = sorted_points(map->symbols);
    g_autoptr(GHashTable) by_start = g_hash_table_new(NULL, NULL);
    uint32_t next_transfer = 0;
    for (guint i = 0; i < points->len; i++) {
        const Point *point = &g_array_index(points, Point, i);
        uint32_t index = map->blocks->len, function = function_of(map, by_start, point->address);
        const CodeBlock *open = index ? code_block(map, index - 1) : NULL;
        bool continues =
            open &&
            (open->last == point->address ||
             (open->function == function && !open->ends_in_branch && point->kind != POINT_TARGET));
        if (!continues) {
            CodeBlock fresh = {point->address, .function = function,
                               .first_transfer = next_transfer, .end_transfer = next_transfer};
            g_array_append_val(map->blocks, fresh);
            g_array_append_val(code_function(map, function)->blocks, index);
        }
        CodeBlock *block = code_block(map, map->blocks->len - 1);
        block->last = point->address;
        if (point->kind == POINT_TRANSFER) {
            block->end_transfer = ++next_transfer;
            block->ends_in_branch |=
                !transfer_is_call(symbolized_transfer(map->symbols, point->transfer));
        }
    }
}

uint32_t code_map_find(const CodeMap *map, CodeAddress address)
{
    uint32_t low = 0, high = map->blocks->len;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (code_block(map, middle)->last < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

double code_map_transfer_weight(const CodeMap *map, uint32_t transfer)
{
    return g_array_index(symbolized_profile(map->symbols)->transfer_tallies, Tally, transfer)
        .weight;
}

/* For each block, the weight with which it was seen to run on into the next. */
static double *weigh_running_on(const CodeMap *map, const GArray *ranges)
{
    double *weights = g_new0(double, map->blocks->len + 1);
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        for (uint32_t block = code_map_find(map, range->first);
             block + 1 < map->blocks->len && code_block(map, block + 1)->first <= range->last;
             block++)
            weights[block] += range->tally.weight;
    }
    return weights;
}

static void add_arc(CodeMap *map, CodeArc arc)
{
    if (code_block(map, arc.from)->function == code_block(map, arc.to)->function)
        g_array_append_val(map->arcs, arc);
}

static void add_ways_out(CodeMap *map, uint32_t index, double running_on, double *arriving)
{
    CodeBlock *block = code_block(map, index);
    block->first_arc = map->arcs->len;
    double from_here = 0;
    for (uint32_t i = block->first_transfer; i < block->end_transfer; i++) {
        const Transfer *transfer = symbolized_transfer(map->symbols, i);
        double weight = code_map_transfer_weight(map, i);
        bool same_branch =
            i > 0 && symbolized_transfer(map->symbols, i - 1)->from == transfer->from;
        from_here = weight + (same_branch ? from_here : 0);
        block->weight = MAX(block->weight, from_here);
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
    if (!block->ends_in_branch && running_on > 0) {
        arriving[index + 1] += running_on;
        add_arc(map, (CodeArc){index, index + 1, NO_TRANSFER, running_on});
    }
    block->end_arc = map->arcs->len;
}

static void connect_blocks(CodeMap *map, const GArray *ranges)
{
    g_autofree double *running_on = weigh_running_on(map, ranges);
    g_autofree double *arriving = g_new0(double, map->blocks->len + 1);
    for (guint i = 0; i < map->blocks->len; i++)
        add_ways_out(map, i, running_on[i], arriving);
    for (guint i = 0; i < map->blocks->len; i++)
        code_block(map, i)->weight = MAX(code_block(map, i)->weight, arriving[i]);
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
    cut_blocks(map);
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

char *code_map_name(const CodeMap *map, uint32_t function)
{
    CodeAddress address = code_function(map, function)->address;
    const Location *location = symbolized_location(map->symbols, address);
    guint real = location->frames->len - 1;
    g_autofree char *name = place_function(map->symbols, address, real);
    if (!symbolized_has_namesake(map->symbols, address) ||
        !*location_frame(location, real)->function)
        return g_steal_pointer(&name);
    return g_strdup_printf("%s (%s)", name, symbolized_module_label(map->symbols, address));
}

double code_arc_share(const CodeMap *map, const CodeArc *arc)
{
    if (arc->transfer == NO_TRANSFER)
        return 1;
    const CodeBlock *block = code_block(map, arc->from);
    double all = 0;
    for (uint32_t i = block->first_transfer; i < block->end_transfer; i++)
        if (symbolized_transfer(map->symbols, i)->from == block->last)
            all += code_map_transfer_weight(map, i);
    return all > 0 ? arc->weight / all : 1;
}
