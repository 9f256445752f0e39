/* Any bytes as a form and its templates, as a decoder that was taken over could write them. */
#include <string.h>
#include <sys/mman.h>

#include "base/counter.h"
#include "collector/interpreter/emulator.h"
#include "collector/interpreter/encoding.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    FILE_KEY = 1,
    SPACE = 1 << 20,
    TEMPLATES = 64,
};

static bool find_mapping(void *context G_GNUC_UNUSED, uint64_t address, Mapping *mapping)
{
    *mapping =
        (Mapping){0, SPACE, 0, FILE_KEY, .flags = MAPPING_READ | MAPPING_WRITE | MAPPING_EXECUTE};
    return address < SPACE;
}

static bool read_memory(void *context G_GNUC_UNUSED, uint64_t address, void *bytes, size_t size)
{
    g_assert(address + size <= SPACE);
    memset(bytes, 0, size);
    return true;
}

static size_t read_file(void *context G_GNUC_UNUSED, uint64_t file G_GNUC_UNUSED,
                        uint64_t offset G_GNUC_UNUSED, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Emulator *emulator;
    static CodeTables *tables;
    if (!emulator) {
        emulator = emulator_new(NULL);
        tables = mmap(NULL, sizeof *tables, PROT_READ | PROT_WRITE, MAP_SHARED,
                      emulator_code_tables_fd(emulator), 0);
        tables->segments[hash_bits(FILE_KEY, SEGMENT_BITS)] =
            (PlacedSegment){FILE_KEY, 0, SPACE, 1, false};
    }
    Instruction zeros;
    arch_split((const uint8_t[ARCH_BYTES_READ]){0}, 0, &zeros);
    struct {
        Form form;
        Template templates[TEMPLATES];
    } given = {0};
    memcpy(&given, data, MIN(size, sizeof given));
    given.form.key = zeros.key;
    tables->forms[form_place(zeros.key, 0)] = given.form;
    for (uint32_t i = 0; i < TEMPLATES; i++)
        tables->templates[(given.form.first + i) % MAX_TEMPLATES] = given.templates[i];
    tables->generation++;
    struct user_regs_struct registers = {.cs = 0x33, .rsp = SPACE / 2};
    const Trace *trace =
        emulator_run(emulator, &registers, NULL,
                     &(TargetAccess){find_mapping, read_memory, read_file, NULL}, 300, size % 2);
    g_assert(trace->jump_count <= TRACE_MAX_JUMPS);
    /* The run must reach the templates. Once there, they may name any reason to end. */
    g_assert(trace->first != NO_POSITION || trace->end != COUNTER_LOST_NO_FILE);
    return 0;
}
