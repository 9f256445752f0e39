/* The PMUs of Intel and AMD processors, and their events for taken branches. */
#include "collector/perf/pmu.h"

#include <dlfcn.h>
#include <string.h>

/* It must follow the kernel's header, of which it would otherwise bring an old copy. */
#include <perfmon/pfmlib_perf_event.h>

#include "base/error.h"

enum {
    BIG_CORE = 0x20c4,
    GOLDMONT = 0x80c4,
    SMALL_CORE = 0xc0c4,
    PANTHER_LAKE = 0xfbc4,
    ZEN = 0xc4,
    FIRST_ZEN_FAMILY = 0x17,
};

/* The taken-branch events that libpfm 4.13 lacks, from the lists of intel/perfmon. */
static const struct {
    uint8_t family, model;
    uint16_t event, small_core_event; /* 0 if there is none */
} intel_models[] = {
    {6, 0x8c, BIG_CORE, 0},          /* Tiger Lake */
    {6, 0x8d, BIG_CORE, 0},          /* Tiger Lake */
    {6, 0xa7, BIG_CORE, 0},          /* Rocket Lake */
    {6, 0x7a, GOLDMONT, 0},          /* Goldmont Plus */
    {6, 0x97, BIG_CORE, SMALL_CORE}, /* Alder Lake */
    {6, 0x9a, BIG_CORE, SMALL_CORE}, /* Alder Lake */
    {6, 0xbe, SMALL_CORE, 0},        /* Alder Lake N */
    {6, 0xb7, BIG_CORE, SMALL_CORE}, /* Raptor Lake */
    {6, 0xba, BIG_CORE, SMALL_CORE}, /* Raptor Lake */
    {6, 0xbf, BIG_CORE, SMALL_CORE}, /* Raptor Lake */
    {6, 0xaa, BIG_CORE, SMALL_CORE}, /* Meteor Lake */
    {6, 0xac, BIG_CORE, SMALL_CORE}, /* Meteor Lake */
    {6, 0xb5, BIG_CORE, SMALL_CORE}, /* Arrow Lake */
    {6, 0xc5, BIG_CORE, SMALL_CORE}, /* Arrow Lake */
    {6, 0xc6, BIG_CORE, SMALL_CORE}, /* Arrow Lake */
    {6, 0xbd, BIG_CORE, SMALL_CORE}, /* Lunar Lake */
    {6, 0xcc, PANTHER_LAKE, PANTHER_LAKE},
    {6, 0xd5, PANTHER_LAKE, PANTHER_LAKE},
    {6, 0xe5, PANTHER_LAKE, PANTHER_LAKE},
    {18, 0x01, PANTHER_LAKE, 0}, /* Nova Lake, whose small cores have none listed */
    {18, 0x03, PANTHER_LAKE, 0}, /* Nova Lake */
    {6, 0xcf, BIG_CORE, 0},      /* Emerald Rapids */
    {6, 0xad, BIG_CORE, 0},      /* Granite Rapids */
    {6, 0xae, BIG_CORE, 0},      /* Granite Rapids */
    {6, 0xaf, SMALL_CORE, 0},    /* Sierra Forest */
    {6, 0xb6, SMALL_CORE, 0},    /* Grand Ridge */
    {6, 0xdd, PANTHER_LAKE, 0},  /* Clearwater Forest */
};

size_t pmu_list(Pmu *pmus)
{
    static const char *const names[] = {"cpu", "cpu_core", "cpu_atom", "cpu_lowpower"};
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names) && count < MAX_PMUS; i++) {
        g_autofree char *type = g_strconcat(PMU_FOLDER, names[i], "/type", NULL);
        g_autofree char *depth = g_strconcat(PMU_FOLDER, names[i], "/caps/branches", NULL);
        Pmu pmu = {names[i], kernel_number(type), kernel_number(depth), i > 0};
        if (pmu.type != 0)
            pmus[count++] = pmu;
    }
    return count;
}

bool pmu_has_cpu(const char *name, int cpu)
{
    if (strcmp(name, "cpu") == 0)
        return true;
    g_autofree char *path = g_strconcat(PMU_FOLDER, name, "/cpus", NULL);
    g_autoptr(GArray) cpus = kernel_cpus(path);
    for (guint i = 0; i < cpus->len; i++)
        if (g_array_index(cpus, int, i) == cpu)
            return true;
    return false;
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
        if (strstr(text, "GenuineIntel") && intel_models[i].family == family &&
            intel_models[i].model == model)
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
        fail(error, "libpfm4 is missing or knows no event '%s' on this processor", name);
        return error_add_remedy(error, "give its code, such as r20c4");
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
