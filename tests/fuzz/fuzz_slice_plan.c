/*
 * A plan of slices is JSON around a binary part. The input is tried as the JSON, with a sound
 * binary part in place of its first @, and as what follows the magic number in the binary part.
 */
#include <stdlib.h>
#include <string.h>

#include "base/scratch.h"
#include "depprof/runtime/files.h"
#include "recorder/deps/slicing.h"
#include "tests/fuzz/memory_file.h"

static Scratch *scratch;
static char *sound_part;

static void tidy_up(void)
{
    scratch_free(scratch);
}

static void set_up(void)
{
    scratch = scratch_new(NULL);
    g_assert_true(scratch && atexit(tidy_up) == 0);
    g_autoptr(GVariant) plan = g_variant_ref_sink(
        g_variant_new_parsed("(%t, @t 7, @u 1, @u 2, @a(uutb) [(1, 2, 9, true), (1, 1, 5, true)], "
                             "@a(tt) [(3, 3), (4, 1)])",
                             FILES_MAGIC));
    sound_part = g_base64_encode(g_variant_get_data(plan), g_variant_get_size(plan));
}

static void check(const SlicePlan *plan)
{
    g_assert_true(plan->slices->len >= 1 && plan->slices->len <= MAX_SLICES);
    for (guint i = 0; i < plan->assignments->len; i++) {
        uint64_t slices = g_array_index(plan->assignments, Assignment, i).slices;
        g_assert_true(slices && (unsigned)__builtin_ctzll(slices) < plan->slices->len);
    }
}

static void read_as(const GString *contents, bool is_json)
{
    int fd = memory_file(contents->str, contents->len);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Slicing) slicing = is_json ? slicing_load(path, scratch, NULL) : NULL;
    g_autoptr(SlicePlan) plan = is_json ? NULL : slice_plan_load(path, NULL);
    if (slicing || plan)
        check(plan ?: slicing->plan);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!scratch)
        set_up();
    g_autoptr(GString) json = g_string_new_len((const char *)data, size);
    g_string_replace(json, "@", sound_part, 1);
    read_as(json, true);

    g_autoptr(GString) binary = g_string_new_len((const char *)&(uint64_t){FILES_MAGIC}, 8);
    read_as(g_string_append_len(binary, (const char *)data, size), false);
    return 0;
}
