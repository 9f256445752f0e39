/* A batch from the decoder is refused if any one of its values is out of range. */
#include "tests/support/toolchain.h"

#include <math.h>

#include "collector/decoder/batch_message.h"

#define FIRST(array, Type) g_array_index(batch->array, Type, 0)

static Batch *valid_batch(void)
{
    Batch *batch = batch_new();
    g_ptr_array_add(batch->modules, module_new("app", "ab", "01"));
    g_array_append_vals(batch->transfers, &(Transfer){0x10, 0x20, TRANSFER_JUMP, 2}, 1);
    g_array_append_vals(batch->transfer_tallies, &(Tally){1, 1}, 1);
    g_array_append_vals(batch->mispredicts, &(Mispredicts){0, 1}, 1);
    g_array_append_vals(batch->ranges, &(RangeTally){0x20, 0x30, {1, 1}}, 1);
    g_array_append_vals(batch->instructions, &(InstructionTally){0x30, INSTRUCTION_LOAD, .runs = 2},
                        1);
    g_array_append_vals(batch->endings, &(EarlyEnd){0x30, 1, COUNTER_SAMPLES, "nop"}, 1);
    g_array_append_vals(batch->steps, &(uint32_t){0}, 1);
    g_array_append_vals(batch->paths, &(PartialPath){.step_count = 1, .weight = 1}, 1);
    return batch;
}

/* Frees the batch. */
static bool is_accepted(Batch *batch)
{
    g_autoptr(GVariant) message = g_variant_ref_sink(batch_to_variant(batch));
    g_autoptr(Batch) received = batch_from_variant(message);
    batch_free(batch);
    return received != NULL;
}

#define ASSERT_REFUSED(change)                                                                     \
    do {                                                                                           \
        Batch *batch = valid_batch();                                                              \
        change;                                                                                    \
        assert_false(is_accepted(batch));                                                          \
    } while (0)

static void each_value_is_checked(G_GNUC_UNUSED void **state)
{
    assert_true(is_accepted(valid_batch()));
    ASSERT_REFUSED(FIRST(transfers, Transfer).to = code_address(1, 0));
    ASSERT_REFUSED(FIRST(transfers, Transfer).kind = TRANSFER_KINDS);
    ASSERT_REFUSED(g_array_set_size(batch->transfer_tallies, 2));
    ASSERT_REFUSED(FIRST(transfer_tallies, Tally).count = MAX_BATCH_AMOUNT);
    ASSERT_REFUSED(FIRST(transfer_tallies, Tally).weight = MAX_BATCH_AMOUNT);
    ASSERT_REFUSED(FIRST(mispredicts, Mispredicts).transfer = 1);
    ASSERT_REFUSED(FIRST(mispredicts, Mispredicts).count = 2);
    ASSERT_REFUSED(FIRST(ranges, RangeTally).last = 0);
    ASSERT_REFUSED(FIRST(ranges, RangeTally).tally.weight = NAN);
    ASSERT_REFUSED(FIRST(instructions, InstructionTally).kind = INSTRUCTION_BRANCH);
    ASSERT_REFUSED(FIRST(instructions, InstructionTally).fresh = 3);
    ASSERT_REFUSED(FIRST(instructions, InstructionTally).spread_bits = 1);
    ASSERT_REFUSED(FIRST(instructions, InstructionTally).time = -1);
    ASSERT_REFUSED(FIRST(endings, EarlyEnd).reason = COUNTER_COUNT);
    ASSERT_REFUSED(
        memset(FIRST(endings, EarlyEnd).instruction, 'x', sizeof(EarlyEnd){0}.instruction));
    ASSERT_REFUSED(FIRST(steps, uint32_t) = 1);
    ASSERT_REFUSED(FIRST(paths, PartialPath).step_count = 2);
    ASSERT_REFUSED(FIRST(paths, PartialPath).weight = -1);
    ASSERT_REFUSED(FIRST(paths, PartialPath).thread = 1);
    ASSERT_REFUSED(batch->counters[COUNTER_CPU_NS] = MAX_BATCH_AMOUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_value_is_checked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
