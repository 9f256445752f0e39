#include "compiler/gaps.h"

#include "base/sorted.h"
#include "binary/outline.h"
#include "compiler/dominators.h"

/* A basic block of the function's code. */
typedef struct {
    uint64_t start, end;
    bool observed, certain;
} Piece;

/* The nodes of a function's graph are its pieces, and then these. */
enum {
    NODE_ENTRY,
    NODE_EXIT,
    NODE_ANYWHERE, /* where an indirect jump leads */
    EXTRA_NODES,
};

typedef struct {
    const BlockGraph *graph;
    GArray *entrances; /* uint64_t, sorted: where a jump or a call was seen to land */
    GArray *returns;   /* uint64_t, sorted: where a return was */
    Inferences found;
    const Mark *entry, *end; /* the marks of the function at hand */
    GArray *pieces, *links;  /* its Piece and Link */
} Filler;

static bool is_inside(const Filler *filler, uint64_t address)
{
    return address >= filler->entry->address && address < filler->entry->end;
}

static uint32_t extra_node(const Filler *filler, uint32_t which)
{
    return filler->pieces->len + which;
}

static uint32_t node_at(const Filler *filler, uint64_t address)
{
    if (!is_inside(filler, address))
        return extra_node(filler, NODE_EXIT);
    return first_at_least(filler->pieces, offsetof(Piece, end), address + 1);
}

static void cut_pieces(Filler *filler)
{
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (const Mark *mark = filler->entry; mark < filler->end; mark++) {
        g_array_append_val(ends, mark->end);
        if ((mark->kind == MARK_CONDITIONAL || mark->kind == MARK_JUMP) &&
            is_inside(filler, mark->target))
            g_array_append_val(ends, mark->target);
    }
    for (guint i = first_at_least(filler->entrances, 0, filler->entry->address);
         i < filler->entrances->len &&
         is_inside(filler, g_array_index(filler->entrances, uint64_t, i));
         i++)
        g_array_append_val(ends, g_array_index(filler->entrances, uint64_t, i));
    addresses_sort_unique(ends);

    g_array_set_size(filler->pieces, 0);
    GArray *blocks = filler->graph->blocks;
    Piece piece = {.end = filler->entry->address};
    for (guint i = 0; i < ends->len; i++) {
        piece = (Piece){.start = piece.end, .end = g_array_index(ends, uint64_t, i)};
        guint block = block_graph_find(filler->graph, piece.start);
        piece.observed =
            block < blocks->len && g_array_index(blocks, BasicBlock, block).start < piece.end;
        if (piece.start < piece.end)
            g_array_append_val(filler->pieces, piece);
    }
}

static void add_link(Filler *filler, uint32_t from, uint32_t to)
{
    g_array_append_vals(filler->links, &(Link){from, to}, 1);
}

static bool was_returned_to(const Filler *filler, uint64_t address)
{
    guint at = first_at_least(filler->returns, 0, address);
    return at < filler->returns->len && g_array_index(filler->returns, uint64_t, at) == address;
}

/* Exceptions land on observed code that no branch leads to, and may go on from there. */
static void link_landing_pads(Filler *filler)
{
    uint32_t entry = extra_node(filler, NODE_ENTRY);
    g_autofree uint32_t *dominators =
        dominators_find(filler->links, extra_node(filler, EXTRA_NODES), entry, false);
    for (uint32_t node = 0; node < filler->pieces->len; node++)
        if (dominators[node] == UNREACHED && g_array_index(filler->pieces, Piece, node).observed)
            add_link(filler, entry, node);
}

/* Every way that control may take is a link, because too many only make less code certain. */
static void link_pieces(Filler *filler)
{
    g_array_set_size(filler->links, 0);
    add_link(filler, extra_node(filler, NODE_ENTRY), 0);
    const Mark *mark = filler->entry + 1;
    for (uint32_t node = 0; node < filler->pieces->len; node++) {
        uint64_t end = g_array_index(filler->pieces, Piece, node).end;
        MarkKind kind = mark < filler->end && mark->end == end ? mark->kind : MARK_ENTRY;
        if (kind == MARK_ENTRY || kind == MARK_CONDITIONAL || kind == MARK_CALL)
            add_link(filler, node, node_at(filler, end));
        if (kind == MARK_CONDITIONAL || kind == MARK_JUMP)
            add_link(filler, node, node_at(filler, mark->target));
        if (kind == MARK_INDIRECT_JUMP)
            add_link(filler, node, extra_node(filler, NODE_ANYWHERE));
        if (kind == MARK_STOP || (kind == MARK_CALL && !was_returned_to(filler, end)))
            add_link(filler, node, extra_node(filler, NODE_EXIT));
        add_link(filler, extra_node(filler, NODE_ANYWHERE), node);
        mark += kind != MARK_ENTRY;
    }
    add_link(filler, extra_node(filler, NODE_ANYWHERE), extra_node(filler, NODE_EXIT));
    link_landing_pads(filler);
}

/* Follows the chain of dominators from each observed piece, or with `onward` of post-dominators. */
static void mark_certain(Filler *filler, bool onward)
{
    uint32_t count = filler->pieces->len,
             root = extra_node(filler, onward ? NODE_EXIT : NODE_ENTRY);
    g_autofree uint32_t *next = dominators_find(filler->links, count + EXTRA_NODES, root, onward);
    g_autofree bool *done = g_new0(bool, count + 1);
    Piece *pieces = (Piece *)filler->pieces->data;
    for (uint32_t first = 0; first < count; first++) {
        for (uint32_t node = first; pieces[first].observed && node < count && !done[node];
             node = next[node]) {
            done[node] = pieces[node].certain = true;
            Arc bridge = {OUTSIDE_MODULE, OUTSIDE_MODULE, ARC_UNSEEN, 0, 0};
            if (next[node] >= count && next[node] != root)
                break;
            uint32_t from = onward ? node : next[node], to = onward ? next[node] : node;
            if (from < count)
                bridge.from = pieces[from].end - 1;
            if (to < count)
                bridge.to = pieces[to].start;
            g_array_append_val(filler->found.arcs, bridge);
        }
    }
}

static void fill_function(Filler *filler)
{
    cut_pieces(filler);
    link_pieces(filler);
    mark_certain(filler, false);
    mark_certain(filler, true);
    for (guint i = 0; i < filler->pieces->len; i++) {
        const Piece *piece = &g_array_index(filler->pieces, Piece, i);
        if (piece->certain)
            g_array_append_vals(filler->found.blocks, &(BasicBlock){piece->start, piece->end, 0},
                                1);
    }
}

static void list_landings(Filler *filler)
{
    const BlockGraph *graph = filler->graph;
    for (guint i = 0; i < graph->arcs->len; i++) {
        const Arc *arc = &g_array_index(graph->arcs, Arc, i);
        if (arc->to != OUTSIDE_MODULE && arc->kind != ARC_FALL_THROUGH)
            g_array_append_val(arc->kind == TRANSFER_RETURN ? filler->returns : filler->entrances,
                               arc->to);
    }
    addresses_sort_unique(filler->returns);
    addresses_sort_unique(filler->entrances);
}

Inferences gaps_find(const BlockGraph *graph, const GArray *outline)
{
    g_autoptr(GArray) entrances = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) returns = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    Filler filler = {graph, entrances, returns, .pieces = pieces, .links = links};
    filler.found = (Inferences){g_array_new(FALSE, FALSE, sizeof(BasicBlock)),
                                g_array_new(FALSE, FALSE, sizeof(Arc))};
    list_landings(&filler);
    const Mark *marks = (const Mark *)outline->data;
    for (guint i = 0; i < outline->len;) {
        filler.entry = &marks[i++];
        while (i < outline->len && marks[i].kind != MARK_ENTRY)
            i++;
        filler.end = marks + i;
        fill_function(&filler);
    }
    return filler.found;
}
