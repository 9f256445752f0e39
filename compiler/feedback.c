#include "compiler/feedback.h"

#include <json.h>
#include <string.h>

#include "base/error.h"
#include "base/sorted.h"
#include "compiler/mark_fact.h"

const char *const producer_names[] = {[PRODUCER_GCC] = "gcc", [PRODUCER_OTHER] = "other"};

static void function_clear(void *data)
{
    Function *function = data;
    g_clear_pointer(&function->body, instance_free);
}

static void path_clear(void *data)
{
    PathCount *path = data;
    g_clear_pointer(&path->edges, g_array_unref);
}

Feedback *feedback_new(void)
{
    Feedback *feedback = g_new(Feedback, 1);
    *feedback = (Feedback){
        .scale = 1,
        .blocks = g_array_new(FALSE, FALSE, sizeof(BlockCount)),
        .transfers = g_array_new(FALSE, FALSE, sizeof(TransferCount)),
        .functions = g_array_new(FALSE, FALSE, sizeof(Function)),
        .paths = g_array_new(FALSE, FALSE, sizeof(PathCount)),
        .positions = g_ptr_array_new_with_free_func((GDestroyNotify)location_free),
        .superblocks = superblocks_new(),
        .facts = g_array_new(FALSE, FALSE, sizeof(MarkFact)),
    };
    g_array_set_clear_func(feedback->paths, path_clear);
    g_array_set_clear_func(feedback->functions, function_clear);
    return feedback;
}

void feedback_free(Feedback *feedback)
{
    if (!feedback)
        return;
    g_clear_pointer(&feedback->module, module_free);
    g_array_unref(feedback->blocks);
    g_array_unref(feedback->transfers);
    g_array_unref(feedback->functions);
    g_array_unref(feedback->paths);
    g_ptr_array_unref(feedback->positions);
    json_object_put(feedback->loops);
    g_array_unref(feedback->superblocks);
    g_array_unref(feedback->facts);
    g_free(feedback);
}

static int transfer_order(const void *left, const void *right)
{
    const Transfer *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to) ?: COMPARE(a->kind, b->kind);
}

static int function_order(const void *left, const void *right)
{
    const Function *a = left, *b = right;
    return strcmp(a->body->name, b->body->name)
               ?: strcmp(a->body->file, b->body->file)
               ?: COMPARE(a->body->decl_line, b->body->decl_line)
               ?: strcmp(a->unit, b->unit);
}

static void sort_transfers(GArray *list)
{
    g_array_sort(list, transfer_order);
    TransferCount *transfers = (TransferCount *)list->data;
    guint kept = 0;
    for (guint i = 0; i < list->len; i++) {
        if (kept && transfer_order(&transfers[kept - 1], &transfers[i]) == 0) {
            TransferCount *sum = &transfers[kept - 1];
            sum->count = count_add(sum->count, transfers[i].count);
            sum->mispredicts = count_add(sum->mispredicts, transfers[i].mispredicts);
        } else {
            transfers[kept++] = transfers[i];
        }
    }
    g_array_set_size(list, kept);
}

static void sort_functions(GArray *list, void (*merge)(Instance *, const Instance *))
{
    g_array_sort(list, function_order);
    Function *functions = (Function *)list->data;
    guint kept = 0;
    for (guint i = 0; i < list->len; i++) {
        Function function = functions[i];
        functions[i].body = NULL;
        if (kept && function_order(&functions[kept - 1], &function) == 0) {
            merge(functions[kept - 1].body, function.body);
            instance_free(function.body);
        } else {
            functions[kept++] = function;
        }
    }
    g_array_set_size(list, kept);
}

void feedback_sort(Feedback *feedback)
{
    sort_transfers(feedback->transfers);
    sort_functions(feedback->functions, instance_add);
}

void feedback_add_parts(Feedback *feedback, Feedback *parts)
{
    feedback_sort(feedback);
    feedback_sort(parts);
    gsize count = 0;
    g_autofree Function *taken = g_array_steal(parts->functions, &count);
    g_array_append_vals(feedback->functions, taken, count);
    sort_functions(feedback->functions, instance_cover);
}

guint feedback_block_from(const Feedback *feedback, uint64_t address)
{
    return first_at_least(feedback->blocks, offsetof(BlockCount, end), count_add(address, 1));
}

guint feedback_transfer_from(const Feedback *feedback, uint64_t address)
{
    return first_at_least(feedback->transfers, offsetof(TransferCount, transfer.from), address);
}

Producer feedback_producer(const Feedback *feedback, const Function *function)
{
    return function->producer == PRODUCER_UNKNOWN && feedback->marked_by ? PRODUCER_GCC
                                                                         : function->producer;
}

static double bytes_within(const Instance *instance)
{
    double bytes = (double)instance->bytes;
    for (guint i = 0; i < instance->inlined->len; i++)
        bytes += bytes_within(instance->inlined->pdata[i]);
    return bytes;
}

double feedback_share_without_lines(const Feedback *feedback)
{
    double all = 0, with_lines = 0;
    for (guint i = 0; i < feedback->blocks->len; i++) {
        const BlockCount *block = &g_array_index(feedback->blocks, BlockCount, i);
        all += (double)block->count * (double)(block->end - block->start);
    }
    for (guint i = 0; i < feedback->functions->len; i++) {
        const Function *function = &g_array_index(feedback->functions, Function, i);
        with_lines += function->is_folded ? 0 : bytes_within(function->body);
    }
    return with_lines < all ? 1 - with_lines / all : 0;
}

bool feedback_require_functions(const Feedback *feedback, GError **error)
{
    return feedback->functions->len > 0 ||
           fail(error,
                "the profile of %s has no source lines, because no debug information was found; "
                "build it with -g, or add them with `pathprof export --from PROFILE.json --binary "
                "DEBUGFILE`",
                feedback->module->path);
}

static bool same_definition(const Instance *a, const Instance *b)
{
    return a->file == b->file && a->decl_line == b->decl_line;
}

/* `functions` share one name, and copies of one definition are next to each other. */
static Instance *choose(const Function *functions, size_t count)
{
    Instance *best = NULL;
    uint64_t best_rank = 0;
    for (size_t i = 0; i < count;) {
        const Instance *first = functions[i].body;
        Instance *sum = instance_new(first->name, first->file, first->decl_line);
        for (; i < count && same_definition(functions[i].body, first); i++)
            instance_add(sum, functions[i].body);
        uint64_t rank = instance_total(sum);
        if (!best || rank > best_rank) {
            instance_free(best);
            best = sum;
            best_rank = rank;
        } else {
            instance_free(sum);
        }
    }
    return best;
}

GPtrArray *feedback_by_name(const Feedback *feedback, GPtrArray *clashes)
{
    GPtrArray *result = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    const Function *functions = (const Function *)feedback->functions->data;
    for (size_t first = 0, end = 0; first < feedback->functions->len; first = end) {
        const Instance *body = functions[first].body;
        while (end < feedback->functions->len && functions[end].body->name == body->name)
            end++;
        if (clashes && !same_definition(body, functions[end - 1].body))
            g_ptr_array_add(clashes, (void *)body->name);
        g_ptr_array_add(result, choose(&functions[first], end - first));
    }
    return result;
}
