/*
 * A line has the count of its hottest piece of code, because its pieces usually run one after
 * another. Copies of a statement, where GCC tells them, and clones of a function add up.
 */
#include "compiler/annotate.h"

#include "compiler/copies.h"
#include "compiler/statements.h"

typedef struct {
    Feedback *feedback;
    const SourceMap *map;
    Instance **instances; /* for each scope */
    uint32_t *outermost;  /* for each scope: that of its function */
    GHashTable *entries;  /* from a function's entry to its SourceScope */
    GArray *part_calls;   /* PartCall */
} Annotator;

/* From an inlined function, to the part that was split from it and not inlined. */
typedef struct {
    Instance *caller, *part;
    uint64_t count;
} PartCall;

static const SourceScope *scope_at(const Annotator *annotator, uint32_t index)
{
    return &g_array_index(annotator->map->scopes, SourceScope, index);
}

static const char *name_at(const Annotator *annotator, uint32_t index)
{
    return annotator->map->names->pdata[index];
}

static uint64_t count_at(const Feedback *feedback, uint64_t address)
{
    guint index = feedback_block_from(feedback, address);
    if (index == feedback->blocks->len)
        return 0;
    const BlockCount *block = &g_array_index(feedback->blocks, BlockCount, index);
    return block->start <= address ? block->count : 0;
}

static void add_instances(Annotator *annotator)
{
    for (uint32_t i = 0; i < annotator->map->scopes->len; i++) {
        const SourceScope *scope = scope_at(annotator, i);
        const char *name = name_at(annotator, scope->name), *file = name_at(annotator, scope->file);
        Instance *instance = NULL;
        if (scope->caller == NO_SCOPE) {
            instance = instance_new(name, file, scope->decl_line);
            annotator->outermost[i] = i;
            if (!scope->is_folded)
                g_hash_table_insert(annotator->entries, GSIZE_TO_POINTER(scope->entry),
                                    (void *)scope);
        } else {
            Position call = {scope->call_line, scope->call_discriminator};
            if (scope->gcc_version >= FIRST_GCC_THAT_NUMBERS_COPIES)
                call.discriminator = discriminator_base(call.discriminator);
            instance = instance_inlined(annotator->instances[scope->caller], call, name, file,
                                        scope->decl_line);
            annotator->outermost[i] = annotator->outermost[scope->caller];
        }
        instance->head = MAX(instance->head, count_at(annotator->feedback, scope->entry));
        annotator->instances[i] = instance;
    }
}

static void count_span(const Feedback *feedback, const SourceSpan *span, Instance *instance,
                       LineCount *line)
{
    for (guint i = feedback_block_from(feedback, span->start); i < feedback->blocks->len; i++) {
        const BlockCount *block = &g_array_index(feedback->blocks, BlockCount, i);
        if (block->start >= span->end)
            break;
        line->count = MAX(line->count, block->count);
        uint64_t size = MIN(block->end, span->end) - MAX(block->start, span->start);
        instance->bytes = count_add(instance->bytes, count_multiply(block->count, size));
    }
}

static void note_transfer(const Annotator *annotator, const TransferCount *counted, uint32_t scope,
                          LineCount *line)
{
    uint32_t function = annotator->outermost[scope];
    const Transfer *transfer = &counted->transfer;
    if (transfer->kind == TRANSFER_RETURN || transfer->kind == TRANSFER_NOT_TAKEN)
        return;
    const SourceScope *own = scope_at(annotator, function);
    const SourceScope *callee =
        g_hash_table_lookup(annotator->entries, GSIZE_TO_POINTER(transfer->to));
    bool indirect =
        transfer->kind == TRANSFER_INDIRECT_CALL || transfer->kind == TRANSFER_INDIRECT_JUMP;
    if (transfer->to == own->entry && !transfer_is_call(transfer)) {
        /* A loop that begins with the function's first instruction. */
        uint64_t *head = &annotator->instances[function]->head;
        *head -= MIN(*head, counted->count);
    } else if (callee && callee->is_part && scope != function && !own->is_folded &&
               callee->name == scope_at(annotator, scope)->name) {
        PartCall call = {annotator->instances[scope],
                         annotator->instances[callee - scope_at(annotator, 0)], counted->count};
        g_array_append_val(annotator->part_calls, call);
    } else if (callee && callee->name != 0) {
        if (!callee->is_part || callee->name != own->name)
            line_add_target(
                line, (CallTarget){name_at(annotator, callee->name), counted->count, indirect});
    } else if (indirect && (transfer_is_call(transfer) || transfer->to == OUTSIDE_MODULE)) {
        line_add_target(line,
                        (CallTarget){g_intern_static_string(UNNAMED_TARGET), counted->count, true});
    }
}

static void add_span(const Annotator *annotator, const SourceSpan *span)
{
    const Feedback *feedback = annotator->feedback;
    Instance *instance = annotator->instances[span->scope];
    LineCount *line = instance_line(instance, (Position){span->line, span->discriminator});
    count_span(feedback, span, instance, line);
    for (guint i = feedback_transfer_from(feedback, span->start); i < feedback->transfers->len;
         i++) {
        const TransferCount *counted = &g_array_index(feedback->transfers, TransferCount, i);
        if (counted->transfer.from >= span->end)
            break;
        note_transfer(annotator, counted, span->scope, line);
    }
}

/*
 * The next build inlines such a function whole, and looks for all its counts in the inlined call.
 * So each caller takes its share of the part.
 */
static void share_parts(const GArray *calls)
{
    g_autoptr(GHashTable) shares =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)instance_free);
    for (guint i = 0; i < calls->len; i++) {
        const PartCall *call = &g_array_index(calls, PartCall, i);
        double fraction = (double)call->count / (double)MAX(call->part->head, MAX(call->count, 1));
        g_autoptr(Instance) share = instance_new("", "", 0);
        instance_add(share, call->part);
        instance_scale(share, fraction);
        instance_scale(call->part, 1 - fraction);
        Instance *sum = g_hash_table_lookup(shares, call->caller);
        if (sum)
            instance_add(sum, share);
        else
            g_hash_table_insert(shares, call->caller, g_steal_pointer(&share));
    }
    for (guint i = 0; i < calls->len; i++) {
        Instance *caller = g_array_index(calls, PartCall, i).caller;
        const Instance *share = g_hash_table_lookup(shares, caller);
        if (share)
            instance_cover(caller, share);
        g_hash_table_remove(shares, caller);
    }
}

/* Code that ran was entered, even if no sample saw it. Compilers take a head of 0 for dead code. */
static bool raise_empty_heads(Instance *instance)
{
    bool ran = instance->bytes > 0;
    for (guint i = 0; i < instance->inlined->len; i++)
        ran |= raise_empty_heads(instance->inlined->pdata[i]);
    instance->head = ran ? MAX(instance->head, 1) : 0;
    return ran;
}

static void keep_functions(const Annotator *annotator, bool parts, GArray *functions)
{
    for (uint32_t i = 0; i < annotator->map->scopes->len; i++) {
        const SourceScope *scope = scope_at(annotator, i);
        if (scope->caller != NO_SCOPE || (scope->is_part != 0) != parts)
            continue;
        Function function = {annotator->instances[i], name_at(annotator, scope->unit),
                             scope->is_folded, scope->gcc_version ? PRODUCER_GCC : PRODUCER_OTHER};
        if (raise_empty_heads(function.body) && scope->name != 0 && scope->decl_line != 0)
            g_array_append_val(functions, function);
        else
            instance_free(function.body);
    }
}

void feedback_annotate(Feedback *feedback, const SourceMap *map)
{
    g_autofree Instance **instances = g_new0(Instance *, map->scopes->len + 1);
    g_autofree uint32_t *outermost = g_new0(uint32_t, map->scopes->len + 1);
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) part_calls = g_array_new(FALSE, FALSE, sizeof(PartCall));
    Annotator annotator = {feedback, map, instances, outermost, entries, part_calls};
    add_instances(&annotator);
    for (guint i = 0; i < map->spans->len; i++)
        add_span(&annotator, &g_array_index(map->spans, SourceSpan, i));
    for (uint32_t i = 0; i < map->scopes->len; i++)
        if (outermost[i] == i &&
            scope_at(&annotator, i)->gcc_version >= FIRST_GCC_THAT_NUMBERS_COPIES)
            instance_join_copies(instances[i]);
    statements_count(feedback, map, instances);
    share_parts(part_calls);

    g_array_set_size(feedback->functions, 0);
    keep_functions(&annotator, false, feedback->functions);
    g_autoptr(Feedback) parts = feedback_new();
    keep_functions(&annotator, true, parts->functions);
    feedback_add_parts(feedback, parts);
}
