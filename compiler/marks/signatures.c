#include "compiler/marks/signatures.h"

#include "compiler/profile/module_profile.h"

_Static_assert(NAME_UNSAMPLED - SIGNATURE_NAMES == BLOCK_MARK_KINDS - BLOCK_MARK_SIGNATURE,
               "a record's kind gives that of its MarkCount");

void signatures_add(const GArray *marks, GArray *counts)
{
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(MarkCount));
    MarkCounts all = mark_counts_in(counts);
    bool ran = false;
    for (guint i = 0; i < marks->len; i++) {
        const BlockMark *record = &g_array_index(marks, BlockMark, i);
        if (record->kind < BLOCK_MARK_SIGNATURE || record->kind >= BLOCK_MARK_KINDS)
            continue;
        MarkCount fact = {
            record->function,      record->kind - BLOCK_MARK_SIGNATURE + SIGNATURE_NAMES,
            record->number,        (uint32_t)record->address,
            record->address >> 32, 0};
        if (fact.kind == SIGNATURE_NAMES) {
            ran =
                mark_counts_show_a_run(mark_counts_of_functions(all, fact.function, fact.function));
            MarkCount name = {.function = function_key(key_name_hash(fact.function), 0),
                              .kind = NAME_UNSAMPLED};
            g_array_append_vals(added, ran ? &fact : &name, 1);
        } else if (ran) {
            g_array_append_val(added, fact);
        }
    }
    g_array_append_vals(counts, added->data, added->len);
    mark_counts_sort(counts);
}
