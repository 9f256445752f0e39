#include "recorder/dump.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/permission.h"
#include "binary/x86/processor.h"
#include "collector/import/reader.h"
#include "estimator/simulate.h"
#include "recorder/x86/address_space.h"

enum {
    HARDWARE_DEPTH = 32,
};

#define MAPPING_FORMAT "PERF_RECORD_MMAP2 1/1: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64 " %s]: %s "
#define NO_IDENTITY "00:00 0 0"

struct Dump {
    DumpOptions options;
    FILE *file;
    GArray *biases; /* uint64_t for each module: its place in the process, less its ELF address */
    uint64_t free_address;
    bool has_fixed_program, has_begun, has_stacks;
    double weight; /* the last that was written */
    uint32_t seed;
    Segment segment; /* of the latest batch */
};

Dump *dump_open(const DumpOptions *options, GError **error)
{
    AUTO_FD int fd = open(options->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && !permission_narrow(options->path, NULL, error))
        return NULL;
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file) {
        fail_errno(error, errno, "cannot write the dump %s", options->path);
        return NULL;
    }
    g_steal_fd(&fd);
    Dump *dump = g_new(Dump, 1);
    *dump = (Dump){*options, file, g_array_new(FALSE, FALSE, sizeof(uint64_t)), FIRST_PIE_ADDRESS,
                   .seed = g_random_int()};
    if (!options->depth)
        dump->options.depth = options->period ? HARDWARE_DEPTH : DUMP_MAX_DEPTH;
    return dump;
}

void dump_free(Dump *dump)
{
    if (!dump)
        return;
    fclose(dump->file);
    g_array_unref(dump->biases);
    g_free(dump);
}

static uint64_t page_start(uint64_t address)
{
    return address & -(uint64_t)BASE_PAGE_BYTES;
}

/* One module that was linked for a fixed address keeps it. The others follow one another. */
static void write_mappings(Dump *dump, const Module *module, const GArray *segments)
{
    const CodeSegment *first = &g_array_index(segments, CodeSegment, 0);
    bool is_fixed =
        !dump->has_fixed_program && first->vaddr - first->offset >= LOWEST_FIXED_ADDRESS;
    dump->has_fixed_program |= is_fixed;
    uint64_t bias = is_fixed ? 0 : dump->free_address;
    g_array_append_val(dump->biases, bias);

    g_autofree char *identity =
        *module->build_id ? g_strdup_printf("<%.40s>", module->build_id) : g_strdup(NO_IDENTITY);
    g_autofree char *path = g_strdelimit(g_strdup(module->path), "\r\n", '?');
    for (const CodeSegment *segment = first; segment < first + segments->len; segment++) {
        uint64_t start = page_start(segment->vaddr + bias);
        uint64_t end = page_start(segment->vaddr + bias + segment->size + BASE_PAGE_BYTES - 1);
        fprintf(dump->file, MAPPING_FORMAT "%s\n", start, end - start, page_start(segment->offset),
                identity, "r-xp", path);
        dump->free_address = MAX(dump->free_address, end);
    }
}

/* The format has no comments, but every reader passes over a mapping that is not executable. */
static void begin_annotation(Dump *dump)
{
    fprintf(dump->file, MAPPING_FORMAT, (uint64_t)BASE_PAGE_BYTES, (uint64_t)BASE_PAGE_BYTES,
            (uint64_t)0, NO_IDENTITY, "---p");
}

static void write_weight(Dump *dump, double weight)
{
    if (G_APPROX_VALUE(weight, dump->weight, weight * 1e-9))
        return;
    dump->weight = weight;
    begin_annotation(dump);
    fprintf(dump->file, DUMP_WEIGHT_PREFIX "%s:%.12g]\n", weighting_name(dump->segment.weighting),
            weight);
}

static uint64_t address_of(const Dump *dump, CodeAddress code)
{
    return code_vaddr(code) + g_array_index(dump->biases, uint64_t, code_module(code));
}

/* Each transfer as text; NULL for one that was not taken. */
static GPtrArray *format_entries(const Dump *dump, const GArray *transfers)
{
    GPtrArray *entries = g_ptr_array_new_full(transfers->len, g_free);
    for (guint i = 0; i < transfers->len; i++) {
        const Transfer *transfer = &g_array_index(transfers, Transfer, i);
        g_ptr_array_add(entries, transfer->kind == TRANSFER_NOT_TAKEN
                                     ? NULL
                                     : g_strdup_printf(" 0x%" PRIx64 "/0x%" PRIx64 "/-/-/-/0/ ",
                                                       address_of(dump, transfer->from),
                                                       address_of(dump, transfer->to)));
    }
    return entries;
}

/* By the segment's id, `import` knows that the dump and its recording hold the same samples. */
static void write_origin(Dump *dump, const char **first_stack, size_t count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (count > 0)
        g_string_append(text, first_stack[--count]);
    /* In how many stacks one branch can be, given that samples are half a period apart or more. */
    double depth = dump->options.depth, period = dump->options.period;
    unsigned overlap = period ? (unsigned)ceil(2 * depth / period) : 1;
    begin_annotation(dump);
    fprintf(dump->file, DUMP_ORIGIN_PREFIX "%s:%u:%x]\n", dump->segment.id, overlap,
            g_str_hash(g_strstrip(text->str)));
}

static void write_stack(Dump *dump, const char **stack, size_t count, double weight)
{
    if (count == 0)
        return;
    if (!dump->has_stacks)
        write_origin(dump, stack, count);
    write_weight(dump, weight);
    while (count > 0)
        fputs_unlocked(stack[--count], dump->file);
    fputc_unlocked('\n', dump->file);
    dump->has_stacks = true;
}

static void write_paths(Dump *dump, const Batch *batch)
{
    g_autoptr(GPtrArray) entries = format_entries(dump, batch->transfers);
    g_autofree const char **stack = g_new(const char *, dump->options.depth);
    for (guint i = 0; i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        size_t count = 0;
        for (uint32_t step = 0; step < path->step_count; step++) {
            stack[count] =
                entries->pdata[g_array_index(batch->steps, uint32_t, path->first_step + step)];
            count += stack[count] != NULL;
            if (count == dump->options.depth) {
                write_stack(dump, stack, count, path->weight);
                count = 0;
            }
        }
        write_stack(dump, stack, count, path->weight);
    }
}

/* The stacks that branch hardware would have sampled from these exact runs. */
static Batch *sample_runs(Dump *dump, const Batch *batch)
{
    Sampling sampling = {SAMPLING_BRANCHES, dump->options.depth, dump->options.period,
                         dump->seed++};
    g_autoptr(Simulator) simulator =
        simulator_new((const Transfer *)batch->transfers->data, batch->transfers->len, &sampling);
    for (guint i = 0; i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        simulator_add(path->thread, &g_array_index(batch->steps, uint32_t, path->first_step),
                      path->step_count, simulator);
    }
    return simulator_take(simulator);
}

static bool truncate_once(Dump *dump)
{
    struct stat status;
    int fd = fileno(dump->file);
    bool is_old = !dump->has_begun && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    dump->has_begun = true;
    return !is_old || ftruncate(fd, 0) == 0;
}

bool dump_add(Dump *dump, const Segment *segment, const Batch *batch, Pipeline *pipeline,
              GError **error)
{
    if (!truncate_once(dump))
        return fail_errno(error, errno, "cannot write the dump %s", dump->options.path);
    dump->segment = *segment;
    for (guint i = dump->biases->len; i < batch->modules->len; i++) {
        const Module *module = batch->modules->pdata[i];
        g_autoptr(FileFacts) facts = pipeline_examine(pipeline, pipeline_module_fd(pipeline, i),
                                                      module->path, FIT_OFFSETS, NULL, error);
        if (!facts)
            return false;
        write_mappings(dump, module, facts->segments);
    }
    g_autoptr(Batch) samples = dump->options.period ? sample_runs(dump, batch) : NULL;
    write_paths(dump, samples ? samples : batch);
    return (fflush(dump->file) == 0 && !ferror(dump->file)) ||
           fail_errno(error, errno, "cannot write the dump %s", dump->options.path);
}

bool dump_finish(const Dump *dump, GError **error)
{
    return dump->has_stacks || !dump->has_begun ||
           fail(error, "the run was too short for one stack in %s; lower --period or --depth",
                dump->options.path);
}
