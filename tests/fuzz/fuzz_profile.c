/* The input is a JSON profile. One that is accepted must go to every format, and come back whole.
 */
#include "compiler/afdo.h"
#include "compiler/bolt.h"
#include "compiler/cc_foreign.h"
#include "compiler/json_profile.h"
#include "compiler/llvm.h"
#include "compiler/mark_facts.h"
#include "compiler/pprof.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Feedback) feedback = json_profile_read((const char *)data, size, NULL);
    if (!feedback)
        return 0;
    g_bytes_unref(afdo_write(feedback, OLDEST_GCC + size % 5, NULL, NULL));
    g_bytes_unref(llvm_write(feedback, NULL, NULL));
    g_bytes_unref(mark_facts_for_plugin(feedback->facts, feedback->scale, feedback->marked_by));
    g_bytes_unref(foreign_summarize(feedback));
    g_bytes_unref(bolt_write(feedback, NULL));
    g_bytes_unref(pprof_write(feedback, NULL));

    g_autoptr(GBytes) first = json_profile_write(feedback);
    g_autoptr(Feedback) again =
        json_profile_read(g_bytes_get_data(first, NULL), g_bytes_get_size(first), NULL);
    g_assert_nonnull(again);
    g_autoptr(GBytes) second = json_profile_write(again);
    g_assert_true(g_bytes_equal(first, second));
    return 0;
}
