#include "collector/perf/pmu.h"

#include <dlfcn.h>
#include <string.h>

/* It must follow the kernel's header, of which it would otherwise bring an old copy. */
#include <perfmon/pfmlib_perf_event.h>

#include "base/error.h"

enum {
    BIG_CORE = 0x20c4,
    SMALL_CORE = 0xc0c4,
    PANTHER_LAKE = 0xfbc4,
    ZEN = 0xc4,
    FIRST_ZEN_FAMILY = 0x17,
};

/* The taken-branch events of Intel's family 6 that libpfm 4.13 lacks, from Intel's event lists. */
static const struct {
    uint8_t model;
    uint16_t event, small_core_event;
} intel_models[] = {
    {0x97, BIG_CORE, SMALL_CORE},
    {0x9a, BIG_CORE, SMALL_CORE}, /* Alder Lake */
    {0xb7, BIG_CORE, SMALL_CORE},
    {0xba, BIG_CORE, SMALL_CORE}, /* Raptor Lake */
    {0xbf, BIG_CORE, SMALL_CORE},
    {0xbe, SMALL_CORE, 0}, /* and Alder Lake N */
    {0xaa, BIG_CORE, SMALL_CORE},
    {0xac, BIG_CORE, SMALL_CORE}, /* Meteor Lake */
    {0xc5, BIG_CORE, SMALL_CORE},
    {0xc6, BIG_CORE, SMALL_CORE}, /* Arrow Lake */
    {0xb5, BIG_CORE, SMALL_CORE},
    {0xbd, BIG_CORE, SMALL_CORE}, /* and Lunar Lake */
    {0xad, BIG_CORE, 0},
    {0xae, BIG_CORE, 0}, /* Granite Rapids */
    {0xcf, BIG_CORE, 0},
    {0xdd, PANTHER_LAKE, 0}, /* Emerald Rapids, Clearwater Forest */
    {0xaf, SMALL_CORE, 0},
    {0xb6, SMALL_CORE, 0}, /* Sierra Forest, Grand Ridge */
    {0xcc, PANTHER_LAKE, PANTHER_LAKE},
};

size_t pmu_list(Pmu *pmus)
{
    static const char *const names[] = {"cpu", "cpu_core", "cpu_atom", "cpu_lowpower"};
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names) && count < MAX_PMUS; i++) {
        g_autofree char *type = g_strconcat(PMU_FOLDER, names[i], "/type", NULL);
        g_autofree char *depth = g_strconcat(PMU_FOLDER, names[i], "/caps/branches", NULL);
        g_autofree char *cpus = g_strconcat(PMU_FOLDER, names[i], "/cpus", NULL);
        Pmu pmu = {names[i], kernel_number(type), kernel_number(depth), kernel_cpus(cpus), i > 0};
        if (!pmu.is_hybrid)
            memset(&pmu.cpus, UINT8_MAX, sizeof pmu.cpus);
        if (pmu.type != 0)
            pmus[count++] = pmu;
    }
    return count;
}

static uint64_t cpuinfo_number(const char *text, const char *label)
{
    const char *line = strstr(text, label), *colon = line ? strchr(line, ':') : NULL;
    return colon ? g_ascii_strtoull(colon + 1, NULL, 10) : 0;
}

/* 0 if it is not known. */
static uint64_t event_from_table(const Pmu *pmu)
{
    g_autofree char *text = kernel_text("/proc/cpuinfo");
    if (!text)
        return 0;
    uint64_t family = cpuinfo_number(text, "\ncpu family\t");
    uint64_t model = cpuinfo_number(text, "\nmodel\t");
    if (strstr(text, "AuthenticAMD"))
        return family >= FIRST_ZEN_FAMILY ? ZEN : 0;
    bool is_small = pmu->is_hybrid && strcmp(pmu->name, "cpu_core") != 0;
    for (size_t i = 0; i < G_N_ELEMENTS(intel_models); i++)
        if (strstr(text, "GenuineIntel") && family == 6 && intel_models[i].model == model)
            return is_small ? intel_models[i].small_core_event : intel_models[i].event;
    return 0;
}

/* Loaded only now: relocating its tables would cost every process of ours time and megabytes. */
static bool encode_with_libpfm(const char *name, struct perf_event_attr *attributes)
{
    void *library = dlopen("libpfm.so.4", RTLD_NOW);
    typeof(pfm_initialize) *initialize = library ? dlsym(library, "pfm_initialize") : NULL;
    typeof(pfm_get_os_event_encoding) *encode =
        library ? dlsym(library, "pfm_get_os_event_encoding") : NULL;
    struct perf_event_attr encoded = {.size = sizeof encoded};
    pfm_perf_encode_arg_t question = {.attr = &encoded, .size = sizeof question};
    if (!initialize || !encode || initialize() != PFM_SUCCESS ||
        encode(name, PFM_PLM3, PFM_OS_PERF_EVENT, &question) != PFM_SUCCESS)
        return false;
    attributes->type = encoded.type;
    attributes->config = encoded.config;
    attributes->config1 = encoded.config1;
    return true;
}

static void encode_taken_branches(const Pmu *pmu, struct perf_event_attr *attributes)
{
    static const char *const names[] = {"BR_INST_RETIRED:NEAR_TAKEN",
                                        "BR_INST_RETIRED:ALL_TAKEN_BRANCHES",
                                        "RETIRED_TAKEN_BRANCH_INSTRUCTIONS"};
    /* libpfm would answer for only one kind of core. */
    for (size_t i = 0; i < G_N_ELEMENTS(names) && !pmu->is_hybrid; i++)
        if (encode_with_libpfm(names[i], attributes))
            return;
    uint64_t event = event_from_table(pmu);
    attributes->type = event ? PERF_TYPE_RAW : PERF_TYPE_HARDWARE;
    attributes->config = event ? event : PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
}

bool pmu_encode(const Pmu *pmu, const char *name, struct perf_event_attr *attributes,
                GError **error)
{
    guint64 raw = 0;
    if (!name || g_ascii_strcasecmp(name, TAKEN_BRANCHES_EVENT) == 0) {
        encode_taken_branches(pmu, attributes);
    } else if (*name == 'r' &&
               g_ascii_string_to_unsigned(name + 1, 16, 0, UINT64_MAX, &raw, NULL)) {
        attributes->type = PERF_TYPE_RAW;
        attributes->config = raw;
    } else if (!encode_with_libpfm(name, attributes)) {
        return fail(error,
                    "libpfm4 is missing or knows no event '%s' on this processor; give its code, "
                    "such as r20c4",
                    name);
    }
    if (attributes->type == PERF_TYPE_RAW)
        attributes->type = pmu->type;
    else if (attributes->type == PERF_TYPE_HARDWARE && pmu->is_hybrid)
        attributes->config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
    return true;
}

char *pmu_describe_event(const struct perf_event_attr *attributes)
{
    if (attributes->type != PERF_TYPE_HARDWARE)
        return g_strdup_printf("event %#llx", attributes->config);
    return (uint32_t)attributes->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS
               ? g_strdup("the generic event for all branches")
               : g_strdup_printf("generic event %u", (uint32_t)attributes->config);
}
