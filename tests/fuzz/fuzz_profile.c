/*
 * The input is a JSON profile. One that is accepted must go to every format, and come back whole.
 */
#include <unistd.h>

#include "compiler/cc/remap.h"
#include "compiler/formats/afdo.h"
#include "compiler/formats/bolt.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/llvm.h"
#include "compiler/formats/plugin_counts.h"
#include "compiler/formats/pprof.h"
#include "compiler/lines/discriminators.h"
#include "tests/fuzz/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static ModuleProfile *read_profile(const void *text, size_t size)
{
    int fd = memory_file(text, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    ModuleProfile *profile = json_profile_read_file(path, NULL);
    close(fd);
    return profile;
}

static void check_remap(ModuleProfile *profile)
{
    llvm_join_coroutines(profile);
    discriminators_fit(profile, PRODUCER_OTHER, NULL);
    g_autoptr(GBytes) text = profile_index_write(profile);
    g_autoptr(ProfileIndex) index =
        profile_index_new(g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text)));
    const char *unit =
        index->entries->len ? g_array_index(index->entries, IndexEntry, 0).unit : NULL;
    g_auto(NameRemap) remap =
        name_remap_of(index, &(CompilerCall){0}, &(SourceMatch){"a.c", .unit = unit});
    name_remap_apply(&remap, profile);
    g_bytes_unref(llvm_write(profile, LLVM_WHOLE_NAMES, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(ModuleProfile) profile = read_profile(data, size);
    if (!profile)
        return 0;
    g_bytes_unref(afdo_write(profile, OLDEST_GCC + size % 5, NULL));
    g_bytes_unref(llvm_write(profile, LLVM_CUT_NAMES, NULL));
    g_bytes_unref(plugin_counts_write(profile));
    g_bytes_unref(bolt_write(profile, NULL));
    g_bytes_unref(pprof_write(profile, NULL));

    g_autoptr(GBytes) first = json_profile_write(profile);
    g_autoptr(ModuleProfile) again =
        read_profile(g_bytes_get_data(first, NULL), g_bytes_get_size(first));
    g_assert_nonnull(again);
    g_autoptr(GBytes) second = json_profile_write(again);
    g_assert_true(g_bytes_equal(first, second));
    check_remap(profile);
    return 0;
}
