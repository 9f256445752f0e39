/*
 * The plugin gives a receipt for each function, so what it applied is known. A compiler that reads
 * counts by line gives none. Its function is taken to have got them if its file was compiled with
 * the profile, unless both the file's text and the build's symbols lack it. Neither would do alone:
 * a macro can define a function, and the new build can inline it.
 *
 * With pseudo-probes, the build's checksums show which functions have changed. Clang does not say
 * how much of those it matched, so that is estimated from how much they grew or shrank.
 */
#include "compiler/check/misses.h"

#include <math.h>

#include "base/syntax.h"
#include "binary/elf/names.h"
#include "compiler/check/weights.h"
#include "compiler/formats/llvm.h"
#include "compiler/lines/discriminators.h"

#define LEAST_SHARE_MATCHED 0.5
#define BUILD_AGAIN "build it from clean through 'pathprof cc --profile'"
#define RECORD_AGAIN "record a build of this source, and add its profile"

const MissReasonInfo miss_reasons[MISS_REASONS] = {
    [MISS_NO_PROFILE] = {"no_profile", "built without a profile, or without optimization",
                         BUILD_AGAIN " with -O2, and check it before it is stripped"},
    [MISS_OTHER_PROFILE] = {"other_profile", "built with another profile",
                            "name the very file that it was built with, or build it again"},
    [MISS_FILE_WITHOUT_PROFILE] = {"file_without_profile",
                                   "its file was compiled without the profile or optimization",
                                   BUILD_AGAIN ", static libraries too, with -O2"},
    [MISS_GONE] = {"gone", "gone or renamed", RECORD_AGAIN},
    [MISS_CHANGED_IN_PART] = {"changed_in_part", "changed, so some counts found no place",
                              RECORD_AGAIN},
    [MISS_CHANGED_TOO_MUCH] = {"changed_too_much", "changed too much", RECORD_AGAIN},
    [MISS_OTHER_COMPILER] = {"other_compiler", "the other compiler built the profiled program",
                             "record a build by this compiler"},
    [MISS_NOT_MARKED] = {"not_marked", "its file had no marks in the profiled build",
                         "record a build that 'pathprof cc --mark' made all of, with -O2"},
    [MISS_NO_DEBUG_INFORMATION] = {"no_debug_information",
                                   "no debug information in the profiled build",
                                   "export it with its debug file, or record a build with -g"},
};

typedef struct {
    double share; /* that was received */
    MissReason reason;
    const char *name; /* in the build, or NULL */
    bool is_assumed;
} Fate;

/* What discriminators_fit() leaves of its counts. */
static double share_for_reader(const ModuleProfile *profile, const ProfiledFunction *function,
                               Producer reader)
{
    ProfiledFunction copy = *function;
    copy.producer = module_profile_producer(profile, function);
    if (!producer_differs(copy.producer, reader))
        return 1;
    g_autoptr(ModuleProfile) alone = module_profile_new();
    alone->module = module_copy(profile->module);
    copy.body = instance_copy(function->body);
    g_array_append_val(alone->functions, copy);
    if (!discriminators_fit(alone, reader, NULL) || alone->functions->len == 0)
        return 0;
    double kept = (double)instance_total(g_array_index(alone->functions, ProfiledFunction, 0).body);
    return fmin(kept / fmax((double)instance_total(function->body), 1), 1);
}

/* LLVM puts the number of calls in bits 48 to 59, and four times that of edges in 32 to 47. */
static double size_in_checksum(uint64_t checksum)
{
    return (double)(checksum >> 48 & 0xfff) + (double)(checksum >> 32 & 0xffff) / 4 + 1;
}

static Fate fate_by_probes(uint64_t profiled, const GArray *checksums)
{
    double share = 0, old_size = size_in_checksum(profiled);
    for (guint i = 0; i < checksums->len; i++) {
        uint64_t checksum = g_array_index(checksums, uint64_t, i);
        double size = size_in_checksum(checksum);
        if (checksum == profiled)
            return (Fate){1, MISS_CHANGED_IN_PART, NULL, false};
        share = fmax(share, fmin(size, old_size) / (fmax(size, old_size) + 1));
    }
    return share >= LEAST_SHARE_MATCHED ? (Fate){share, MISS_CHANGED_IN_PART, NULL, true}
                                        : (Fate){.reason = MISS_CHANGED_TOO_MUCH};
}

static const char *unit_of(const FunctionWeight *function)
{
    bool is_inlined = function->emitted && function->emitted->body->name != function->name;
    if (is_inlined && source_is_compiled_alone(function->file))
        return function->file;
    return function->emitted ? function->emitted->unit : "";
}

static Fate fate_in(const ModuleProfile *profile, const FunctionWeight *function,
                    const Recipient *recipient)
{
    const FunctionReceipt *own =
        function->key ? receipts_of_function(recipient->receipts, function->key) : NULL;
    if (own)
        return (Fate){own->share, own->share > 0 ? MISS_CHANGED_IN_PART : MISS_CHANGED_TOO_MUCH,
                      own->name, own->is_by_lines || (own->is_of_copy && recipient->lacks_units)};
    ReceiptKind kind = RECEIPT_BY_BLOCKS;
    if (!function->emitted)
        return (Fate){.reason = MISS_GONE};
    if (!receipts_of_unit(recipient->receipts, unit_of(function), &kind))
        return (Fate){.reason = MISS_FILE_WITHOUT_PROFILE};
    if (kind == RECEIPT_BY_BLOCKS)
        return (Fate){.reason = function->key ? MISS_GONE : MISS_NOT_MARKED};
    const GArray *checksums = g_hash_table_lookup(recipient->file->checksums, function->name);
    if (function->checksum && checksums && kind == RECEIPT_BY_LINE_FOR_CLANG)
        return fate_by_probes(function->checksum, checksums);
    if (receipts_lack(recipient->receipts, unit_of(function), function->name) &&
        !g_hash_table_contains(recipient->file->functions, function->name))
        return (Fate){.reason = MISS_GONE};
    Producer reader = kind == RECEIPT_BY_LINE_FOR_GCC ? PRODUCER_GCC : PRODUCER_OTHER;
    return (Fate){share_for_reader(profile, function->emitted, reader), MISS_OTHER_COMPILER, NULL,
                  true};
}

/* The set of the source files that still have a function in the build. */
static GHashTable *list_present(const ModuleProfile *profile, const BuildFile *build)
{
    GHashTable *units = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        if (build->is_stripped || g_hash_table_contains(build->functions, function->body->name))
            g_hash_table_add(units, (void *)function->unit);
    }
    return units;
}

/* rustc names a unit CRATE.rs/@/PART. Its standard library comes compiled. */
static bool is_own_crate(const char *unit)
{
    return strstr(unit, ".rs/@/") && !g_str_has_prefix(unit, "/rustc/");
}

static Fate fate_of(const ModuleProfile *profile, const FunctionWeight *function,
                    const Recipient *recipient, const GArray *all, GHashTable *present)
{
    Given given = receipts_given(recipient->receipts);
    if (!function->emitted && !function->key)
        return (Fate){.reason = MISS_NO_DEBUG_INFORMATION};
    if (given < GIVEN_BY_LINE)
        return (Fate){.reason = given == GIVEN_NOTHING ? MISS_NO_PROFILE : MISS_OTHER_PROFILE};
    Fate fate = fate_in(profile, function, recipient);
    if (fate.reason == MISS_FILE_WITHOUT_PROFILE && function->emitted) {
        const char *unit = function->emitted->unit;
        /* A Rust unit may keep a name such as `main`, while all its others have new hashes. */
        if ((!g_hash_table_contains(present, unit_of(function)) &&
             !g_hash_table_contains(present, unit)) ||
            rust_crates_match(recipient->file->crates, function->emitted->body->name) ==
                CRATES_CHANGED)
            fate.reason = MISS_GONE;
        else if (receipts_cover_crates(recipient->receipts) && is_own_crate(unit))
            return (Fate){.share = 1, .is_assumed = true};
    }
    for (guint i = 0; fate.reason == MISS_GONE && i < all->len; i++) {
        Fate elsewhere = fate_in(profile, function, &g_array_index(all, Recipient, i));
        fate = elsewhere.share > 0 ? elsewhere : fate;
    }
    return fate;
}

static Weighing weighing_for(const ModuleProfile *profile, const Recipient *recipient)
{
    if (receipts_given(recipient->receipts) == GIVEN_BY_BLOCKS && profile->mark_counts->len > 0)
        return WEIGH_BY_MARK;
    return g_hash_table_size(recipient->file->checksums) > 0 && llvm_prefers_probes(profile)
               ? WEIGH_BY_PROBE
               : WEIGH_BY_LINE;
}

double misses_find(const ModuleProfile *profile, const Recipient *recipient, const GArray *all,
                   GArray *misses)
{
    g_autoptr(GArray) weights = function_weights(profile, weighing_for(profile, recipient));
    g_autoptr(GHashTable) present = list_present(profile, recipient->file);
    Recipient judged = *recipient;
    GHashTableIter each;
    g_hash_table_iter_init(&each, present);
    for (void *unit; g_hash_table_iter_next(&each, &unit, NULL);)
        judged.lacks_units |= !receipts_of_unit(recipient->receipts, unit, &(ReceiptKind){0});
    double assumed = 0;
    for (guint i = 0; i < weights->len; i++) {
        const FunctionWeight *function = &g_array_index(weights, FunctionWeight, i);
        Fate fate = fate_of(profile, function, &judged, all, present);
        assumed += fate.is_assumed ? fate.share * function->weight : 0;
        g_autofree char *name = name_of_original(*function->name ? function->name : fate.name ?: "");
        Miss miss = {g_intern_string(name), function->file, fate.reason,
                     (1 - fate.share) * function->weight};
        if (miss.weight > 0)
            g_array_append_val(misses, miss);
    }
    return assumed;
}
