/* The input is a JSON profile. One that is accepted must go to every format, and come back whole.
 */
#include "compiler/cc/view.h"
#include "compiler/discriminators.h"
#include "compiler/formats/afdo.h"
#include "compiler/formats/bolt.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/llvm.h"
#include "compiler/formats/pprof.h"
#include "compiler/mark_facts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_view(Feedback *feedback)
{
    llvm_join_coroutines(feedback);
    feedback_fit_discriminators(feedback, PRODUCER_OTHER, NULL);
    g_autoptr(GBytes) text = profile_index_write(feedback);
    g_autoptr(ProfileIndex) index =
        profile_index_new(g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text)));
    const char *unit =
        index->entries->len ? g_array_index(index->entries, IndexEntry, 0).unit : NULL;
    g_auto(ProfileView) view = profile_view_of(index, "a.c", unit, NULL, "");
    profile_view_apply(&view, feedback);
    g_bytes_unref(llvm_write(feedback, LLVM_WHOLE_NAMES, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Feedback) feedback = json_profile_read((const char *)data, size, NULL);
    if (!feedback)
        return 0;
    g_bytes_unref(afdo_write(feedback, OLDEST_GCC + size % 5, NULL));
    g_bytes_unref(llvm_write(feedback, LLVM_CUT_NAMES, NULL));
    g_bytes_unref(mark_facts_for_plugin(feedback->facts, feedback->scale, feedback->marked_by));
    g_bytes_unref(bolt_write(feedback, NULL));
    g_bytes_unref(pprof_write(feedback, NULL));

    g_autoptr(GBytes) first = json_profile_write(feedback);
    g_autoptr(Feedback) again =
        json_profile_read(g_bytes_get_data(first, NULL), g_bytes_get_size(first), NULL);
    g_assert_nonnull(again);
    g_autoptr(GBytes) second = json_profile_write(again);
    g_assert_true(g_bytes_equal(first, second));
    check_view(feedback);
    return 0;
}
