#include "collector/lookahead/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/fd.h"
#include "collector/lookahead/refusal.h"
#include "collector/lookahead/sampler.skel.h"

enum {
    /* Without a level, libbpf would answer a refusal by loading again with a full log. */
    LOG_STATISTICS = 4,
    /* Even that level logs each call that the verifier follows, and a full log fails the load. */
    LOG_BYTES = (16 << 20) - 1,
};

/*
 * Trying is no way to find out. Earlier verifiers refuse the loop, or take it after most of their
 * million instructions, by the version of Clang. Linux 6.18.44 prunes states as 7.0 does.
 */
SamplerLoop sampler_loop_for_kernel(const char *release)
{
    bool prunes_well = strverscmp(release, "7.0") >= 0 ||
                       (g_str_has_prefix(release, "6.18.") && strverscmp(release, "6.18.44") >= 0);
    return prunes_well ? LOOP_MAY_GOTO : LOOP_BOUNDED;
}

static bool shows_log(void)
{
    const char *value = g_getenv("PATHPROF_BPF_LOG");
    return value && *value && strcmp(value, "0") != 0;
}

G_GNUC_PRINTF(2, 0)
static int print_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN ? vfprintf(stderr, format, arguments) : 0;
}

/* Loads it with sampler->loop. Returns 0 or an errno. The verifier writes to `log`. */
static int load_skeleton(Sampler *sampler, int cpus, char *log)
{
    *log = '\0';
    sampler_bpf__destroy(sampler->skeleton);
    struct sampler_bpf *bpf = sampler->skeleton = sampler_bpf__open();
    if (!bpf)
        return errno;
    bool is_bounded = sampler->loop == LOOP_BOUNDED;
    bpf_program__set_autoload(bpf->progs.sample_bounded, is_bounded);
    bpf_program__set_autoload(bpf->progs.sample_may_goto, !is_bounded);
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(bpf->obj, each));) {
        bpf_program__set_log_buf(each, log, LOG_BYTES);
        bpf_program__set_log_level(each, LOG_STATISTICS);
    }
    bpf_map__set_max_entries(bpf->maps.machines, cpus);
    bpf_map__set_max_entries(bpf->maps.preempt_rings, cpus);
    int number = -sampler_bpf__load(bpf);
    if (number && shows_log())
        fputs(log, stderr);
    sampler->program_fd =
        bpf_program__fd(is_bounded ? bpf->progs.sample_bounded : bpf->progs.sample_may_goto);
    return number;
}

/* A refused program has no descriptor to ask, so its count comes from the log. */
static uint32_t count_in_log(const char *log)
{
    const char *statistics = g_strrstr(log, "\nprocessed ");
    return statistics ? g_ascii_strtoull(strchr(statistics, ' '), NULL, 10) : 0;
}

static uint32_t count_in_kernel(int program_fd)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;
    bpf_obj_get_info_by_fd(program_fd, &info, &size);
    return info.verified_insns;
}

/* Falls back on the bounded loop if the kernel refuses the other. */
static bool load(Sampler *sampler, int cpus, GError **error)
{
    struct utsname system;
    uname(&system);
    sampler->loop = sampler_loop_for_kernel(system.release);
    g_autofree char *log = g_malloc(LOG_BYTES);
    int number = load_skeleton(sampler, cpus, log);
    if (number && sampler->loop == LOOP_MAY_GOTO) {
        sampler->verified_instructions = count_in_log(log);
        sampler->loop = LOOP_BOUNDED;
        number = load_skeleton(sampler, cpus, log);
    }
    if (number)
        return refusal_explain(number, log, error);
    sampler->verified_instructions += count_in_kernel(sampler->program_fd);
    return true;
}

Sampler *sampler_load(bool has_counter, GError **error)
{
    libbpf_set_print(shows_log() ? print_warning : NULL);
    if (!refusal_check_prerequisites(error))
        return NULL;
    int cpus = libbpf_num_possible_cpus();
    if (cpus < 0) {
        fail_errno(error, -cpus, "cannot read /sys/devices/system/cpu/possible");
        return NULL;
    }
    g_autoptr(Sampler) sampler = g_new0(Sampler, 1);
    if (!load(sampler, cpus, error))
        return NULL;
    struct sampler_bpf *bpf = sampler->skeleton;
    bpf->bss->has_counter = has_counter;
    sampler->cpu_count = cpus;
    sampler->count_time_fd = bpf_program__fd(bpf->progs.count_time);
    bpf->bss->key_seed = (uint64_t)g_random_int() << 32 | g_random_int();
    sampler->accounts = bpf->bss->accounts;
    sampler->traces_fd = bpf_map__fd(bpf->maps.traces);
    sampler->preempt_rings_fd = bpf_map__fd(bpf->maps.preempt_rings);
    sampler->code_tables_fd = bpf_map__fd(bpf->maps.code_tables);

    /* The search for a mapping depends on the kernel's structures, so try it on our own. */
    AUTO_FD int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (!sampler_file_key(sampler, self)) {
        fail(error, "this kernel keeps its mappings in a way that this version does not know");
        return NULL;
    }
    return g_steal_pointer(&sampler);
}

void sampler_free(Sampler *sampler)
{
    if (sampler)
        sampler_bpf__destroy(sampler->skeleton);
    g_free(sampler);
}

bool sampler_add_target(Sampler *sampler, FilterKey key, FilterEntry entry, GError **error)
{
    struct sampler_bpf *bpf = sampler->skeleton;
    /* Each fork on the machine pays for this, and cgroups do not need it. */
    int number = key.kind == FILTER_PROCESS ? -sampler_bpf__attach(bpf) : 0;
    if (number)
        return fail_errno(error, number, "cannot follow forks and exits");
    bpf->bss->filter_kinds |= 1 << key.kind;
    sampler->has_programs |= key.kind == FILTER_PROGRAM;
    return bpf_map_update_elem(bpf_map__fd(bpf->maps.filter), &key, &entry, BPF_ANY) == 0 ||
           (errno == E2BIG ? fail(error, "there are more than 65,536 targets")
                           : fail_errno(error, errno, "cannot add a target to the filter"));
}

void sampler_remove_target(Sampler *sampler, FilterKey key)
{
    bpf_map_delete_elem(bpf_map__fd(sampler->skeleton->maps.filter), &key);
}

uint64_t sampler_take_missed_children(Sampler *sampler)
{
    return __atomic_exchange_n(&sampler->skeleton->bss->missed_children, 0, __ATOMIC_RELAXED);
}

CpuState *sampler_read_cpus(const Sampler *sampler)
{
    CpuState *cpus = g_new0(CpuState, sampler->cpu_count);
    bpf_map_lookup_elem(bpf_map__fd(sampler->skeleton->maps.cpu_states), &(uint32_t){0}, cpus);
    return cpus;
}

static bool run_here(const struct bpf_program *program, uint64_t first, uint64_t second)
{
    uint64_t arguments[] = {first, second};
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
    return bpf_prog_test_run_opts(bpf_program__fd(program), &options) == 0;
}

void sampler_confirm(const Sampler *sampler, const PreemptRequest *request)
{
    run_here(sampler->skeleton->progs.confirm, request->deferral, request->deferred_ns);
}

/* stat() would not do: on overlayfs and btrfs it gives other numbers than the mapping holds. */
uint64_t sampler_file_key(Sampler *sampler, int fd)
{
    void *mapped = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapped == MAP_FAILED)
        return 0;
    bool has_run = run_here(sampler->skeleton->progs.identify, (uintptr_t)mapped, 0);
    munmap(mapped, 1);
    return has_run ? sampler->skeleton->bss->identified_key : 0;
}

uint64_t sampler_program_key(Sampler *sampler, int fd)
{
    bool has_run = run_here(sampler->skeleton->progs.identify_open, fd, 0);
    return has_run ? sampler->skeleton->bss->identified_key : 0;
}
