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
#include "compiler/sum/profile_sum.h"
#include "tests/fuzz/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static GPtrArray *read_modules(const void *text, size_t size)
{
    int fd = memory_file(text, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GPtrArray) modules = module_profiles_new();
    bool is_read = json_profile_read(path, modules, NULL);
    close(fd);
    return is_read ? g_steal_pointer(&modules) : NULL;
}

static void check_round_trip(const GPtrArray *modules)
{
    g_autoptr(GBytes) first = json_profile_write(modules);
    g_autoptr(GPtrArray) again =
        read_modules(g_bytes_get_data(first, NULL), g_bytes_get_size(first));
    g_assert_nonnull(again);
    g_autoptr(GBytes) second = json_profile_write(again);
    g_assert_true(g_bytes_equal(first, second));
}

static void check_remap(ModuleProfile *profile, const ProfileIndex *index)
{
    llvm_join_coroutines(profile);
    discriminators_fit(profile, PRODUCER_OTHER, NULL);
    const GPtrArray *entries = profile_index_all(index);
    const char *unit = entries->len ? ((const IndexEntry *)entries->pdata[0])->unit : NULL;
    SourceMatch source = {"a.c", .unit = unit, .entries = (GPtrArray *)entries};
    g_auto(NameRemap) remap = name_remap_of(index, &(CompilerCall){0}, &source);
    name_remap_apply(&remap, profile);
    g_bytes_unref(llvm_write(profile, LLVM_WHOLE_NAMES, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) modules = read_modules(data, size);
    if (!modules)
        return 0;
    check_round_trip(modules);
    profiles_weigh(modules);
    profiles_align(modules);
    g_autoptr(ProfileIndex) index = profile_index_new(profile_index_write(modules));
    g_autoptr(ModuleProfile) profile = profiles_add(modules);
    g_bytes_unref(afdo_write(profile, OLDEST_GCC + size % 5, NULL));
    g_bytes_unref(llvm_write(profile, LLVM_CUT_NAMES, NULL));
    g_bytes_unref(plugin_counts_write(profile));
    g_bytes_unref(bolt_write(profile, NULL));
    g_bytes_unref(pprof_write(profile, NULL));
    check_remap(profile, index);
    return 0;
}
