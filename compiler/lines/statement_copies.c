/*
 * Instructions do not tell the pieces of a statement, which run one after another, from its copies,
 * which add up. But GCC's line table has a row where each copy of a statement begins, and
 * optimization keeps these rows in their order. So each row is made a block mark, and counted as
 * marks are.
 *
 * Every sum here is meant as a lower bound, because GCC gives a block the count of its hottest
 * line. Two things could make a sum too high:
 *
 * - All statements of a macro have the same line and column, and would pass for copies of each
 *   other. So a row is left out if any transition leads to it from a row of the same statement.
 * - A row at the target of a jump may stand ahead of the label, where the jump does not pass it.
 *   That is assumed unless the code at that address shows otherwise.
 */
#include "compiler/lines/statement_copies.h"

#include "base/sorted.h"
#include "compiler/lines/discriminators.h"
#include "compiler/marks/transitions.h"
#include "compiler/profile/mark_count.h"

enum {
    FIRST_NUMBER = EXIT_NUMBER + 1,
    MAX_SPANS_SEARCHED = 256,
};

typedef struct {
    const ModuleProfile *profile;
    const SourceMap *map;
    FunctionInstance **instances;
    GArray *arrivals; /* Arrival, by target */
} CopyCounter;

typedef struct {
    uint64_t to, from;
} Arrival;

/* One copy of a statement. */
typedef struct {
    FunctionInstance *instance;
    const SourceStatement *row;
    const SourceSpan *code; /* the next of its line in its block, or NULL */
    uint32_t discriminator;
    uint64_t count;
    bool repeats; /* control comes to it from another row of the same statement */
} StatementCopy;

/* The spans of one function, in the order of their addresses within each of its ranges. */
typedef struct {
    const SourceSpan *begin, *end;
} Spans;

static const SourceScope *scope_at(const CopyCounter *counter, uint32_t index)
{
    return &g_array_index(counter->map->scopes, SourceScope, index);
}

static bool is_within(const CopyCounter *counter, uint32_t scope, const FunctionInstance *instance)
{
    while (scope != NO_SCOPE && counter->instances[scope] != instance)
        scope = scope_at(counter, scope)->caller;
    return scope != NO_SCOPE;
}

static bool holds(const SourceSpan *span, uint64_t address)
{
    return span->start <= address && address < span->end;
}

/*
 * The first span of the statement between its row and the end of the block. For the entry of an
 * inlined call, any span of that call will do.
 */
static const SourceSpan *find_code(const CopyCounter *counter, const StatementCopy *copy,
                                   Spans spans)
{
    const BlockCount *block =
        module_profile_block_in(counter->profile, copy->row->address, UINT64_MAX);
    uint64_t end = block ? block->end : 0;
    for (const SourceSpan *span = spans.begin;
         span < spans.end && span - spans.begin < MAX_SPANS_SEARCHED && span->start < end &&
         span->end > copy->row->address;
         span++)
        if (copy->row->is_entry ? is_within(counter, span->scope, copy->instance)
                                : counter->instances[span->scope] == copy->instance &&
                                      span->line == copy->row->line)
            return span;
    return NULL;
}

/* Whether every jump to an inlined call's entry comes from outside that call. */
static bool is_entered_by_jumps(const CopyCounter *counter, const StatementCopy *entry,
                                Spans function)
{
    const Arrival *arrivals = (const Arrival *)counter->arrivals->data;
    for (guint i = first_at_least(counter->arrivals, offsetof(Arrival, to), entry->row->address);
         i < counter->arrivals->len && arrivals[i].to == entry->row->address; i++)
        for (const SourceSpan *span = function.begin; span < function.end; span++)
            if (holds(span, arrivals[i].from) && is_within(counter, span->scope, entry->instance))
                return false;
    return true;
}

static uint32_t last_line_of(const FunctionInstance *instance)
{
    guint lines = instance->lines->len, calls = instance->inlined->len;
    return MAX(lines ? g_array_index(instance->lines, LineCount, lines - 1).location.line : 0,
               calls ? ((const FunctionInstance *)instance->inlined->pdata[calls - 1])->call.line
                     : 0);
}

static uint32_t function_of(const CopyCounter *counter, uint32_t scope)
{
    while (scope_at(counter, scope)->caller != NO_SCOPE)
        scope = scope_at(counter, scope)->caller;
    return scope;
}

/* `rest` begins after the spans of the earlier functions. */
static Spans take_spans(const CopyCounter *counter, Spans *rest, uint32_t function)
{
    while (rest->begin < rest->end && function_of(counter, rest->begin->scope) < function)
        rest->begin++;
    Spans own = {rest->begin, rest->begin};
    while (own.end < rest->end && function_of(counter, own.end->scope) == function)
        own.end++;
    rest->begin = own.end;
    return own;
}

/* Sets a StatementCopy for each row, and appends its mark. */
static void place_rows(const CopyCounter *counter, StatementCopy *copies, GArray *marks)
{
    const SourceStatement *rows = (const SourceStatement *)counter->map->statements->data;
    const SourceSpan *all = (const SourceSpan *)counter->map->spans->data;
    Spans rest = {all, all + counter->map->spans->len}, own = {0}, ahead = {0};
    uint32_t function = NO_SCOPE;
    uint64_t label = 0; /* the last address at which a row is known to follow the label */
    for (guint i = 0, count = counter->map->statements->len; i < count; i++) {
        const SourceStatement *row = &rows[i];
        if (function != function_of(counter, row->scope)) {
            function = function_of(counter, row->scope);
            ahead = own = take_spans(counter, &rest, function);
            BlockMark opening = {scope_at(counter, function)->entry, .kind = BLOCK_MARK_FUNCTION};
            g_array_append_val(marks, opening);
            label = 0;
        }
        while (ahead.begin < ahead.end && !holds(ahead.begin, row->address))
            ahead.begin++;
        StatementCopy *copy = &copies[i];
        *copy = (StatementCopy){counter->instances[row->scope], row, NULL, 0, 0, false};
        /* A row below its function's last line is of an inlined call that has no code. */
        if (row->line > last_line_of(copy->instance))
            continue;
        copy->code = find_code(counter, copy, ahead);
        bool is_last = i + 1 == count || row[1].address != row->address;
        if (copy->code && (row->is_entry ? is_entered_by_jumps(counter, copy, own) : is_last))
            label = row->address;
        BlockMark mark = {row->address,     (uintptr_t)copy->instance, FIRST_NUMBER + i,
                          BLOCK_MARK_BLOCK, label != row->address,     0};
        g_array_append_val(marks, mark);
    }
}

static int statement_order(const StatementCopy *a, const StatementCopy *b)
{
    return COMPARE((uintptr_t)a->instance, (uintptr_t)b->instance)
               ?: COMPARE(a->row->is_entry, b->row->is_entry)
               ?: COMPARE(a->row->line, b->row->line) ?: COMPARE(a->row->column, b->row->column);
}

static void count_copies(const CopyCounter *counter, const GArray *marks, StatementCopy *copies)
{
    g_autoptr(MarkGraph) graph = mark_graph_new(counter->profile, marks);
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(MarkCount));
    transitions_count(graph, counts);
    for (guint i = 0; i < counts->len; i++) {
        const MarkCount *found = &g_array_index(counts, MarkCount, i);
        if (found->kind == COUNT_OF_BLOCK)
            copies[found->from - FIRST_NUMBER].count = found->count;
        else if (found->from >= FIRST_NUMBER && found->to >= FIRST_NUMBER)
            copies[found->to - FIRST_NUMBER].repeats |=
                statement_order(&copies[found->from - FIRST_NUMBER],
                                &copies[found->to - FIRST_NUMBER]) == 0;
    }
}

static int by_statement(const void *left, const void *right)
{
    const StatementCopy *a = left, *b = right;
    return statement_order(a, b) ?: COMPARE(a->code == NULL, b->code == NULL)
               ?: COMPARE(a->discriminator, b->discriminator);
}

/*
 * Raises one statement's count to the sum of its copies, for each discriminator. The copies with
 * code come first. A copy may have none, because its test was folded or its code was moved. It then
 * has no discriminator either, and counts only if all the others have the same one.
 */
static void raise_statement(const StatementCopy *first, const StatementCopy *end)
{
    uint64_t sum = 0;
    const StatementCopy *group = first;
    for (const StatementCopy *copy = first; first->code && copy < end; copy++) {
        if (!copy->code && group != first)
            break;
        if (copy->code && copy->discriminator != group->discriminator) {
            group = copy;
            sum = 0;
        }
        sum = count_add(sum, copy->repeats ? 0 : copy->count);
        LineLocation location = {copy->row->line, group->discriminator};
        uint64_t *count = copy->row->is_entry ? &copy->instance->head
                                              : &instance_line(copy->instance, location)->count;
        *count = MAX(*count, sum);
    }
}

static bool loops_to_itself(const CopyCounter *counter, const BlockCount *block)
{
    const Arrival *arrivals = (const Arrival *)counter->arrivals->data;
    for (guint i = first_at_least(counter->arrivals, offsetof(Arrival, to), block->start);
         i < counter->arrivals->len && arrivals[i].to == block->start; i++)
        if (arrivals[i].from >= block->start && arrivals[i].from < block->end)
            return true;
    return false;
}

static uint32_t multiplicity_of(const StatementCopy *copy)
{
    return copy->code ? gcc_discriminator_multiplicity(copy->code->discriminator) : 1;
}

static bool share_a_line(const StatementCopy *a, const StatementCopy *b)
{
    return a->instance == b->instance && a->row->line == b->row->line;
}

/*
 * How many iterations one round of a single-block loop stands for. GCC writes the test of a
 * vectorized loop anew, without a multiplicity, so the test, which is the last copy, needs that of
 * the body. But if another line repeats without one, the block may be an outer loop around an
 * unrolled inner one.
 */
static uint32_t lanes_of_loop(const StatementCopy *first, const StatementCopy *end)
{
    uint32_t lanes = 1;
    for (const StatementCopy *copy = first; copy < end; copy++) {
        lanes = MAX(lanes, multiplicity_of(copy));
        if (copy > first && share_a_line(copy, copy - 1) && !share_a_line(copy, end - 1) &&
            multiplicity_of(copy) == 1)
            return 1;
    }
    return lanes;
}

/* Applies GCC 16's multiplicities to the copies in one block, and returns the next copy. */
static StatementCopy *decode_block(const CopyCounter *counter, StatementCopy *first,
                                   const StatementCopy *all_end)
{
    const BlockCount *block =
        module_profile_block_in(counter->profile, first->row->address, UINT64_MAX);
    StatementCopy *end = first + 1;
    while (block && end < all_end && end->row->address >= end[-1].row->address &&
           end->row->address < block->end)
        end++;
    uint32_t lanes = block && loops_to_itself(counter, block) ? lanes_of_loop(first, end) : 1;
    for (StatementCopy *copy = first; copy < end; copy++) {
        uint32_t discriminator = copy->code && !copy->row->is_entry ? copy->code->discriminator : 0;
        bool is_encoded =
            scope_at(counter, copy->row->scope)->gcc_version >= FIRST_GCC_THAT_NUMBERS_COPIES;
        bool is_test =
            share_a_line(copy, end - 1) && copy->row->address > (block ? block->start : 0);
        if (is_encoded)
            copy->count =
                count_multiply(copy->count, MAX(multiplicity_of(copy), is_test ? lanes : 1));
        copy->discriminator = is_encoded ? gcc_discriminator_base(discriminator) : discriminator;
    }
    return end;
}

static GArray *list_arrivals(const ModuleProfile *profile)
{
    GArray *arrivals = g_array_new(FALSE, FALSE, sizeof(Arrival));
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *jump = &g_array_index(profile->transfers, TransferCount, i).transfer;
        if (!transfer_is_call(jump) && jump->kind != TRANSFER_RETURN &&
            jump->kind != TRANSFER_NOT_TAKEN)
            g_array_append_vals(arrivals, &(Arrival){jump->to, jump->from}, 1);
    }
    g_array_sort(arrivals, by_first_address);
    return arrivals;
}

void statement_copies_count(const ModuleProfile *profile, const SourceMap *map,
                            FunctionInstance **instances)
{
    guint count = map->statements->len;
    if (count == 0)
        return;
    g_autoptr(GArray) arrivals = list_arrivals(profile);
    CopyCounter counter = {profile, map, instances, arrivals};
    g_autofree StatementCopy *copies = g_new(StatementCopy, count);
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(BlockMark));
    place_rows(&counter, copies, marks);
    count_copies(&counter, marks, copies);
    for (StatementCopy *next = copies; next < copies + count;)
        next = decode_block(&counter, next, copies + count);
    qsort(copies, count, sizeof *copies, by_statement);
    for (const StatementCopy *first = copies, *end = copies; first < copies + count; first = end) {
        while (end < copies + count && statement_order(first, end) == 0)
            end++;
        raise_statement(first, end);
    }
}
