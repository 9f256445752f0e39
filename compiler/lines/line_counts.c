/*
 * The source map cuts each function into spans of code, each with a line and an innermost scope,
 * which is the function or a call that was inlined into it. Each scope becomes a FunctionInstance.
 *
 * A line gets the count of its hottest block, because the pieces of a line usually run one after
 * another, and a sum would count one execution several times. Counts add up only where the code is
 * known to be a copy: for clones of a function, for the copies that GCC 16's discriminators number,
 * and for those that statement_copies.c finds.
 */
#include "compiler/lines/line_counts.h"

#include "compiler/lines/discriminators.h"
#include "compiler/lines/statement_copies.h"

typedef struct {
    ModuleProfile *profile;
    const SourceMap *map;
    FunctionInstance **instances; /* for each scope */
    uint32_t *outermost;          /* for each scope: that of its function */
    GHashTable *entries;          /* from a function's entry to its SourceScope */
    GArray *part_calls;           /* PartCall */
} Annotator;

/* GCC may split a function, inline its beginning, and call the rest as NAME.part.N. */
typedef struct {
    FunctionInstance *caller, *part;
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

static void add_instances(Annotator *annotator)
{
    for (uint32_t i = 0; i < annotator->map->scopes->len; i++) {
        const SourceScope *scope = scope_at(annotator, i);
        const char *name = name_at(annotator, scope->name), *file = name_at(annotator, scope->file);
        FunctionInstance *instance = NULL;
        if (scope->caller == NO_SCOPE) {
            instance = instance_new(name, file, scope->decl_line);
            annotator->outermost[i] = i;
            if (!scope->is_folded)
                g_hash_table_insert(annotator->entries, GSIZE_TO_POINTER(scope->entry),
                                    (void *)scope);
        } else {
            LineLocation call = {scope->call_line, scope->call_discriminator};
            if (scope->gcc_version >= FIRST_GCC_THAT_NUMBERS_COPIES)
                call.discriminator = gcc_discriminator_base(call.discriminator);
            instance = instance_inlined(annotator->instances[scope->caller], call, name, file,
                                        scope->decl_line);
            annotator->outermost[i] = annotator->outermost[scope->caller];
        }
        const BlockCount *first =
            module_profile_block_in(annotator->profile, scope->entry, scope->entry + 1);
        instance->head = MAX(instance->head, first ? first->count : 0);
        annotator->instances[i] = instance;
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
        line_add_target(line, (CallTarget){g_intern_string(UNNAMED_TARGET), counted->count, true});
    }
}

static void add_span(const Annotator *annotator, const SourceSpan *span)
{
    const ModuleProfile *profile = annotator->profile;
    FunctionInstance *instance = annotator->instances[span->scope];
    LineCount *line = instance_line(instance, (LineLocation){span->line, span->discriminator});
    FOR_EACH_BLOCK (block, profile, span->start, span->end) {
        line->count = MAX(line->count, block->count);
        uint64_t size = MIN(block->end, span->end) - MAX(block->start, span->start);
        instance->bytes = count_add(instance->bytes, count_multiply(block->count, size));
    }
    FOR_EACH_TRANSFER (counted, profile, span->start, span->end)
        note_transfer(annotator, counted, span->scope, line);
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
        g_autoptr(FunctionInstance) share = instance_copy(call->part);
        instance_scale(share, fraction);
        instance_scale(call->part, 1 - fraction);
        FunctionInstance *sum = g_hash_table_lookup(shares, call->caller);
        if (sum)
            instance_merge(sum, share, JOIN_SUM);
        else
            g_hash_table_insert(shares, call->caller, g_steal_pointer(&share));
    }
    for (guint i = 0; i < calls->len; i++) {
        FunctionInstance *caller = g_array_index(calls, PartCall, i).caller;
        const FunctionInstance *share = g_hash_table_lookup(shares, caller);
        if (share)
            instance_merge(caller, share, JOIN_MAX);
        g_hash_table_remove(shares, caller);
    }
}

/* Code that ran was entered, even if no sample saw it. Compilers take a head of 0 for dead code. */
static bool raise_empty_heads(FunctionInstance *instance)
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
        ProfiledFunction function = {annotator->instances[i], name_at(annotator, scope->unit),
                                     scope->is_folded,
                                     scope->gcc_version ? PRODUCER_GCC : PRODUCER_OTHER};
        if (raise_empty_heads(function.body) && scope->name != 0 && scope->decl_line != 0)
            g_array_append_val(functions, function);
        else
            instance_free(function.body);
    }
}

void line_counts_set(ModuleProfile *profile, const SourceMap *map)
{
    g_autofree FunctionInstance **instances = g_new0(FunctionInstance *, map->scopes->len + 1);
    g_autofree uint32_t *outermost = g_new0(uint32_t, map->scopes->len + 1);
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) part_calls = g_array_new(FALSE, FALSE, sizeof(PartCall));
    Annotator annotator = {profile, map, instances, outermost, entries, part_calls};
    add_instances(&annotator);
    for (guint i = 0; i < map->spans->len; i++)
        add_span(&annotator, &g_array_index(map->spans, SourceSpan, i));
    for (uint32_t i = 0; i < map->scopes->len; i++)
        if (outermost[i] == i &&
            scope_at(&annotator, i)->gcc_version >= FIRST_GCC_THAT_NUMBERS_COPIES)
            gcc_discriminators_reduce(instances[i]);
    statement_copies_count(profile, map, instances);
    share_parts(part_calls);

    g_array_set_size(profile->functions, 0);
    keep_functions(&annotator, false, profile->functions);
    g_autoptr(ModuleProfile) parts = module_profile_new();
    keep_functions(&annotator, true, parts->functions);
    module_profile_add_parts(profile, parts);
}
