/* The oracle is a GHashTable. */
#include "tests/support/toolchain.h"

#include "base/index_table.h"

typedef struct {
    uint64_t high, low; /* the key */
    uint32_t value;
} Record;

#define KEY_SIZE offsetof(Record, value)

/* Keys that differ only in their high bits or only in their low ones, as addresses do. */
static Record record_of(uint32_t number)
{
    return (Record){(uint64_t)(number % 64) << 48, number / 64, number};
}

static void it_finds_what_was_added_and_kept(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(IndexTable) table = index_table_new(sizeof(Record), KEY_SIZE);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); /* to the index plus 1 */
    for (int step = 1; step <= 100000; step++) {
        Record record = record_of(g_rand_int_range(random, 0, 30000));
        void *key = GUINT_TO_POINTER(record.value);
        uint32_t index = index_table_find(&table, &record, KEY_SIZE);
        assert_int_equal(index, GPOINTER_TO_UINT(g_hash_table_lookup(places, key)) - 1);
        if (index == NO_INDEX)
            index = index_table_add(&table, &record);
        assert_int_equal(g_array_index(table.records, Record, index).value, record.value);
        g_hash_table_insert(places, key, GUINT_TO_POINTER(index + 1));
        if (step % 20000 > 0)
            continue;
        uint32_t kept = g_rand_int_range(random, 0, table.records->len);
        for (guint i = kept; i < table.records->len; i++)
            g_hash_table_remove(places,
                                GUINT_TO_POINTER(g_array_index(table.records, Record, i).value));
        index_table_keep(&table, kept);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_finds_what_was_added_and_kept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
