/*
 * A timer's interrupt waits until a stalled load is done, so the sample begins at the instruction
 * after it. Machine code cannot be decoded backwards. So each load that a watched sample shows to
 * reach far is entered under the instructions that can follow it, and later samples look there.
 */
#include "collector/decoder/instruction_tallies.h"

#include "base/compare.h"
#include "base/index_table.h"
#include "base/predictor.h"
#include "binary/code/flow.h"

G_STATIC_ASSERT((int)MAX_NOTED_STRIDE <= (int)MAX_STRIDE);

enum {
    LEAST_FAR_BITS = 14, /* of the distance of a load whose time is counted */
    MAX_COUNTED = 1 << 15,
    MAX_FOLLOWERS = 1 << 16,
    MAX_PER_BATCH = 512,
};

typedef struct {
    InstructionTally tally; /* its address is the key */
    bool is_negated;        /* see MoveCondition */
    bool has_followers;
    uint8_t sample_bits; /* these two are of the sample with this serial */
    uint16_t sample_runs;
    uint32_t serial;
    uint32_t stride_lead; /* by how many runs the tally's stride is ahead of all others */
} Counted;

struct InstructionTallies {
    IndexTable counted;
    GHashTable *followed_loads; /* by the address of an instruction after each */
    GArray *module_times;       /* double */
    uint32_t serial;
    Predictor predictor;
};

InstructionTallies *instruction_tallies_new(void)
{
    InstructionTallies *tallies = g_new0(InstructionTallies, 1);
    tallies->counted = index_table_new(sizeof(Counted), sizeof(CodeAddress));
    tallies->followed_loads = g_hash_table_new(hash_word, NULL);
    tallies->module_times = g_array_new(FALSE, TRUE, sizeof(double));
    return tallies;
}

void instruction_tallies_free(InstructionTallies *tallies)
{
    index_table_clear(&tallies->counted);
    g_hash_table_unref(tallies->followed_loads);
    g_array_unref(tallies->module_times);
    g_free(tallies);
}

/* NULL if there is no room. A new one has the kind INSTRUCTION_KINDS. */
static Counted *counted_at(InstructionTallies *tallies, CodeAddress address)
{
    IndexTable *table = &tallies->counted;
    uint32_t index = index_table_find(table, &address, sizeof address);
    if (index == NO_INDEX && address != NO_CODE_ADDRESS && table->records->len < MAX_COUNTED)
        index = index_table_add(table, &(Counted){.tally = {address, .kind = INSTRUCTION_KINDS}});
    return index == NO_INDEX ? NULL : &g_array_index(table->records, Counted, index);
}

static Flow flow_at(Image *image, CodeAddress address)
{
    uint8_t code[MAX_INSTRUCTION_BYTES];
    return flow_decode(code, image_read(image, code_vaddr(address), code, sizeof code));
}

/* Some processors fuse a comparison with its branch, and then stop only after both. */
static void add_followers(GHashTable *loads, Image *image, CodeAddress load)
{
    if (g_hash_table_size(loads) >= MAX_FOLLOWERS)
        g_hash_table_remove_all(loads);
    CodeAddress next = load + flow_at(image, load).length;
    if (!g_hash_table_insert(loads, GSIZE_TO_POINTER(next), GSIZE_TO_POINTER(load)))
        return;
    Flow flow = flow_at(image, next);
    const CodeAddress ways[] = {next + flow.length, next + flow.length + flow.displacement};
    for (size_t i = 0; flow.class == FLOW_BRANCH && i < 2 && flow.kind == TRANSFER_TAKEN; i++)
        if (!g_hash_table_contains(loads, GSIZE_TO_POINTER(ways[i])))
            g_hash_table_insert(loads, GSIZE_TO_POINTER(ways[i]), GSIZE_TO_POINTER(load));
}

/* The stride is found by majority vote, and the spread is that of the sample so far. */
static void count_access(Counted *counted, TraceNote note, uint32_t serial)
{
    InstructionTally *tally = &counted->tally;
    tally->kind = note.kind == NOTE_OF_LOAD ? INSTRUCTION_LOAD : INSTRUCTION_PREFETCH;
    tally->size = note.size + 1;
    tally->runs++;
    tally->fresh += note.holds;
    if (note.stride != 0 && ABS(note.stride) <= MAX_STRIDE) {
        if (counted->stride_lead == 0 && tally->stride != note.stride) {
            tally->stride = (int16_t)note.stride;
            tally->strided = 0;
        }
        counted->stride_lead += tally->stride == note.stride ? 1 : -1;
        tally->strided += tally->stride == note.stride;
    }
    if (!note.holds)
        return;
    if (counted->serial != serial)
        counted->sample_bits = counted->sample_runs = 0;
    counted->serial = serial;
    uint8_t bits = CLAMP((int)note.distance_bits, counted->sample_bits, MAX_SPREAD_BITS);
    tally->spread_bits += bits + (uint64_t)(bits - counted->sample_bits) * counted->sample_runs++;
    counted->sample_bits = bits;
}

static void count_select(Predictor *predictor, Counted *counted, Image *image, bool holds)
{
    InstructionTally *tally = &counted->tally;
    if (tally->kind != INSTRUCTION_MOVE_IF_EQUAL && tally->kind != INSTRUCTION_MOVE_IF_LESS) {
        uint8_t code[MAX_INSTRUCTION_BYTES];
        MoveCondition condition = instruction_move_condition(
            code, image_read(image, code_vaddr(tally->address), code, sizeof code));
        if (condition.kind == INSTRUCTION_ANY)
            return;
        /* What a move has loaded is left out. */
        *counted =
            (Counted){{tally->address, .kind = condition.kind}, .is_negated = condition.is_negated};
    }
    tally->runs++;
    tally->held += holds != counted->is_negated;
    tally->missed += predictor_misses(predictor, tally->address, holds);
    predictor_pass(predictor, 2 * tally->address + holds);
}

static bool may_be_access(const Counted *counted)
{
    return counted->tally.kind != INSTRUCTION_MOVE_IF_EQUAL &&
           counted->tally.kind != INSTRUCTION_MOVE_IF_LESS;
}

static void add_notes(InstructionTallies *tallies, const TableWriter *writer, const Trace *trace)
{
    tallies->serial++;
    for (const TraceJump *jump = trace->jumps; jump < trace->jumps + trace->jump_count; jump++) {
        if (!jump_is_note(*jump)) {
            predictor_pass(&tallies->predictor, (uint64_t)jump->from << 32 | jump->to);
            continue;
        }
        TraceNote note = {jump->to};
        Image *image = table_writer_image(writer, jump->from);
        Counted *counted =
            image ? counted_at(tallies, table_writer_address(writer, jump->from)) : NULL;
        if (counted && note.kind == NOTE_OF_SELECT) {
            count_select(&tallies->predictor, counted, image, note.holds);
        } else if (counted && may_be_access(counted)) {
            count_access(counted, note, tallies->serial);
            if (counted->has_followers || note.kind != NOTE_OF_LOAD || !note.holds ||
                note.distance_bits < LEAST_FAR_BITS)
                continue;
            add_followers(tallies->followed_loads, image, counted->tally.address);
            counted->has_followers = true;
        }
    }
}

void instruction_tallies_add(InstructionTallies *tallies, const TableWriter *writer,
                             const Trace *trace, double time)
{
    if (trace->note_count > 0)
        add_notes(tallies, writer, trace);
    CodeAddress start = table_writer_address(writer, trace->first);
    if (!table_writer_image(writer, trace->first))
        return;
    g_array_set_size(tallies->module_times,
                     MAX(tallies->module_times->len, code_module(start) + 1));
    g_array_index(tallies->module_times, double, code_module(start)) += time;
    void *load = g_hash_table_lookup(tallies->followed_loads, GSIZE_TO_POINTER(start));
    Counted *counted = load ? counted_at(tallies, GPOINTER_TO_SIZE(load)) : NULL;
    if (counted && may_be_access(counted)) {
        counted->tally.kind = INSTRUCTION_LOAD;
        counted->tally.time += time;
    }
}

/* Most loads read the same few places again and again, which tells a compiler nothing. */
static bool matters(const InstructionTally *tally)
{
    if (tally->kind != INSTRUCTION_LOAD)
        return tally->kind < INSTRUCTION_KINDS;
    InstructionProfile load = instruction_profile_of(tally, 0);
    return tally->time > 0 || instruction_is_scattered(&load) || instruction_is_strided(&load);
}

static int slowest_first(const void *left, const void *right)
{
    const InstructionTally *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(b->runs, a->runs);
}

void instruction_tallies_take(InstructionTallies *tallies, Batch *batch)
{
    const GArray *all = tallies->counted.records;
    for (guint i = 0; i < all->len; i++)
        if (matters(&g_array_index(all, Counted, i).tally))
            g_array_append_val(batch->instructions, g_array_index(all, Counted, i).tally);
    index_table_keep(&tallies->counted, 0);
    g_array_sort(batch->instructions, slowest_first);
    g_array_set_size(batch->instructions, MIN(batch->instructions->len, MAX_PER_BATCH));
    for (guint i = 0; i < tallies->module_times->len; i++) {
        InstructionTally whole = {code_address(i, 0), INSTRUCTION_ANY,
                                  .time = g_array_index(tallies->module_times, double, i)};
        if (whole.time > 0)
            g_array_append_val(batch->instructions, whole);
    }
    g_array_set_size(tallies->module_times, 0);
}
