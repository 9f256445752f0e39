#include "compiler/marked_code.h"

#include <math.h>

#include "base/sorted.h"

static const BlockCount *block_of(const MarkedCode *code, uint32_t node)
{
    return &g_array_index(code->feedback->blocks, BlockCount, node / 2);
}

uint32_t marked_code_node(const MarkedCode *code, uint64_t address)
{
    uint32_t node = 2 * feedback_block_from(code->feedback, address);
    return node < code->node_count && block_of(code, node)->start <= address ? node : NO_NODE;
}

const BlockMark *marked_code_entry(const MarkedCode *code, uint64_t address)
{
    guint at = first_at_least(code->entries, offsetof(BlockMark, address), address);
    const BlockMark *entries = (const BlockMark *)code->entries->data;
    return at < code->entries->len && entries[at].address == address ? &entries[at] : NULL;
}

static uint32_t node_of_mark(const MarkedCode *code, const BlockMark *mark)
{
    if (!mark->before_label)
        return marked_code_node(code, mark->address);
    uint32_t node = marked_code_node(code, mark->address - 1);
    return node != NO_NODE && block_of(code, node)->end == mark->address ? node + 1 : node;
}

static int by_node(const void *left, const void *right)
{
    return COMPARE(((const PlacedMark *)left)->node, ((const PlacedMark *)right)->node);
}

static void place_marks(MarkedCode *code, const GArray *marks)
{
    for (guint i = 0; i < marks->len; i++) {
        const BlockMark *mark = &g_array_index(marks, BlockMark, i);
        PlacedMark placed = {*mark, code->entries->len, node_of_mark(code, mark), 0};
        if (mark->kind == BLOCK_MARK_FUNCTION)
            g_array_append_vals(code->entries, mark, 1);
        else
            g_array_append_val(code->marks, placed);
    }
    g_array_sort(code->entries, by_first_address);
    g_array_sort(code->marks, by_node); /* stable */
    for (guint i = code->marks->len; i-- > 0;) {
        g_array_index(code->marks, PlacedMark, i).index = i;
        uint32_t node = g_array_index(code->marks, PlacedMark, i).node;
        if (node != NO_NODE) {
            code->nodes[node].first_mark = i;
            code->nodes[node].mark_count++;
        }
    }
}

static void add_arc(MarkedCode *code, uint32_t from, uint32_t to, double count)
{
    CodeNode *node = &code->nodes[from];
    if (node->arc_count++ == 0)
        node->first_arc = code->arcs->len;
    g_array_append_vals(code->arcs, &(CodeArc){to, count}, 1);
}

static bool is_jump(const Transfer *transfer)
{
    return !transfer_is_call(transfer) && transfer->kind != TRANSFER_RETURN;
}

/* How often each block was reached by a jump or a call. */
static double *count_arrivals(const MarkedCode *code)
{
    double *arrivals = g_new0(double, code->node_count + 1);
    for (guint i = 0; i < code->feedback->transfers->len; i++) {
        const TransferCount *counted = &g_array_index(code->feedback->transfers, TransferCount, i);
        uint32_t to = marked_code_node(code, counted->transfer.to);
        if (to != NO_NODE && counted->transfer.kind != TRANSFER_RETURN &&
            counted->transfer.kind != TRANSFER_NOT_TAKEN)
            arrivals[to] += (double)counted->count;
    }
    return arrivals;
}

/* A jump to a function's entry is a tail call, unless it closes a loop that begins there. */
static uint32_t destination(const MarkedCode *code, const Transfer *transfer)
{
    const BlockMark *entry = marked_code_entry(code, transfer->to);
    if (!is_jump(transfer) || !entry)
        return is_jump(transfer) ? marked_code_node(code, transfer->to) : NO_NODE;
    guint next = first_at_least(code->entries, offsetof(BlockMark, address), transfer->from + 1);
    bool loops = next > 0 && entry == &g_array_index(code->entries, BlockMark, next - 1);
    return loops ? marked_code_node(code, transfer->to) : NO_NODE;
}

static void link_block(MarkedCode *code, uint32_t node, const double *arrivals)
{
    const Feedback *feedback = code->feedback;
    const BlockCount *block = block_of(code, node);
    bool adjoins = node + 2 < code->node_count && block[1].start == block->end;
    bool branches = false;
    double onward = 0;
    for (guint i = feedback_transfer_from(feedback, block->start); i < feedback->transfers->len;
         i++) {
        const TransferCount *counted = &g_array_index(feedback->transfers, TransferCount, i);
        if (counted->transfer.from >= block->end)
            break;
        branches |= !transfer_is_call(&counted->transfer);
        if (counted->transfer.kind == TRANSFER_NOT_TAKEN)
            onward += (double)counted->count;
        else if (!transfer_is_call(&counted->transfer) && counted->count > 0)
            add_arc(code, node, destination(code, &counted->transfer), (double)counted->count);
    }
    if (!branches && adjoins && !marked_code_entry(code, block->end))
        onward = fmin((double)block->count, (double)block[1].count - arrivals[node + 2]);
    code->nodes[node].count = (double)block->count;
    if (onward > 0 && adjoins) {
        code->nodes[node + 1].count = onward;
        add_arc(code, node, node + 1, onward);
        add_arc(code, node + 1, node + 2, onward);
    }
}

MarkedCode *marked_code_new(const Feedback *feedback, const GArray *marks)
{
    MarkedCode *code = g_new(MarkedCode, 1);
    *code = (MarkedCode){
        .feedback = feedback,
        .nodes = g_new0(CodeNode, 2 * (size_t)feedback->blocks->len + 1),
        .node_count = 2 * feedback->blocks->len,
        .arcs = g_array_new(FALSE, FALSE, sizeof(CodeArc)),
        .marks = g_array_new(FALSE, FALSE, sizeof(PlacedMark)),
        .entries = g_array_new(FALSE, FALSE, sizeof(BlockMark)),
    };
    place_marks(code, marks);
    g_autofree double *arrivals = count_arrivals(code);
    for (uint32_t node = 0; node < code->node_count; node += 2)
        link_block(code, node, arrivals);
    return code;
}

void marked_code_free(MarkedCode *code)
{
    if (!code)
        return;
    g_free(code->nodes);
    g_array_unref(code->arcs);
    g_array_unref(code->marks);
    g_array_unref(code->entries);
    g_free(code);
}
