#include "tests/support/test_bed.h"

#include <bpf/bpf.h>
#include <elf.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/interpreter/emulator.h"
#include "collector/interpreter/table_writer.h"
#include "tests/support/replay.skel.h"
#include "tests/support/skip.h"
#include "tests/support/toolchain.h"

struct TestBed {
    size_t file_size;
    Image *image;
    pid_t cpu;
    unsigned runs;
    struct user_regs_struct registers;
    struct user_fpregs_struct fp_registers;
    Emulator *emulator;
    struct replay_bpf *bpf;
    bool is_watched;
    CodeTables *tables;
    TableWriter *writer;
};

static void map_memory(TestBed *bed, const uint8_t *code, size_t size)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } head = {
        {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_EXEC,
         .e_machine = EM_X86_64,
         .e_version = EV_CURRENT,
         .e_phoff = sizeof head.header,
         .e_ehsize = sizeof head.header,
         .e_phentsize = sizeof head.segment,
         .e_phnum = 1},
        {PT_LOAD, PF_R | PF_X, BED_CODE_START - BED_CODE, BED_CODE_START, 0, size, size, 4096},
    };
    int fd = memfd_create("code", 0);
    assert_int_equal(write(fd, &head, sizeof head), sizeof head);
    assert_int_equal(pwrite(fd, code, size, head.segment.p_offset), size);
    bed->file_size = head.segment.p_offset + size;
    assert_ptr_equal(mmap((void *)BED_CODE, bed->file_size, PROT_READ | PROT_EXEC,
                          MAP_PRIVATE | MAP_FIXED_NOREPLACE | MAP_POPULATE, fd, 0),
                     BED_CODE);
    assert_ptr_equal(mmap((void *)BED_DATA, BED_DATA_SIZE, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0),
                     BED_DATA);
    bed->image = image_open(fd, "code", NULL);
    assert_non_null(bed->image);
}

static void start_cpu(TestBed *bed)
{
    bed->cpu = fork();
    if (bed->cpu == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        /* Random code must not reach the kernel. */
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
        __builtin_trap();
    }
    waitpid(bed->cpu, NULL, 0);
    assert_int_equal(ptrace(PTRACE_SETOPTIONS, bed->cpu, 0, PTRACE_O_EXITKILL), 0);
    assert_int_equal(ptrace(PTRACE_GETREGS, bed->cpu, 0, &bed->registers), 0);
    assert_int_equal(ptrace(PTRACE_GETFPREGS, bed->cpu, 0, &bed->fp_registers), 0);
}

/* As the end-to-end tests ask it. Root in a container may lack the capability. */
static bool may_load_bpf(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective >> CAP_SYS_ADMIN & 1 &&
           access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

static struct replay_bpf *load_or_skip(Engine engine)
{
    if (!may_load_bpf()) {
        print_message("BPF needs root and a kernel with BTF\n");
        skip();
    }
    struct replay_bpf *bpf = replay_bpf__open();
    assert_non_null(bpf);
    bpf_program__set_autoload(bpf->progs.replay_may_goto, engine == ENGINE_BPF_MAY_GOTO);
    bpf_program__set_autoload(bpf->progs.replay_bounded, engine == ENGINE_BPF_BOUNDED);
    if (replay_bpf__load(bpf) != 0) {
        replay_bpf__destroy(g_steal_pointer(&bpf));
        assert_int_equal(engine, ENGINE_BPF_MAY_GOTO);
        skip_for_missing_feature("a verifier that takes the may_goto loop");
    }
    return bpf;
}

static const Machine *replay(struct replay_bpf *bpf, const Registers *registers, uint32_t budget)
{
    memcpy(bpf->bss->start, registers, sizeof bpf->bss->start);
    bpf->bss->budget = budget;
    bool is_bounded = bpf_program__autoload(bpf->progs.replay_bounded);
    int fd = bpf_program__fd(is_bounded ? bpf->progs.replay_bounded : bpf->progs.replay_may_goto);
    LIBBPF_OPTS(bpf_test_run_opts, options);
    assert_int_equal(bpf_prog_test_run_opts(fd, &options), 0);
    return &bpf->bss->replayed;
}

TestBed *test_bed_new(Engine engine, const uint8_t *code, size_t size)
{
    struct replay_bpf *bpf = engine == ENGINE_USER_SPACE ? NULL : load_or_skip(engine);
    TestBed *bed = g_new0(TestBed, 1);
    bed->bpf = bpf;
    bed->emulator = bpf ? NULL : emulator_new(NULL);
    map_memory(bed, code, size);
    start_cpu(bed);
    int fd = bpf ? bpf_map__fd(bpf->maps.code_tables) : emulator_code_tables_fd(bed->emulator);
    bed->tables = mmap(NULL, sizeof(CodeTables), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_ptr_not_equal(bed->tables, MAP_FAILED);
    bed->writer = table_writer_new(bed->tables);
    return bed;
}

int test_bed_teardown(void **state)
{
    TestBed *bed = g_steal_pointer(state);
    if (!bed)
        return 0;
    kill(bed->cpu, SIGKILL);
    waitpid(bed->cpu, NULL, 0);
    table_writer_free(bed->writer);
    munmap(bed->tables, sizeof(CodeTables));
    munmap((void *)BED_CODE, bed->file_size);
    munmap((void *)BED_DATA, BED_DATA_SIZE);
    replay_bpf__destroy(bed->bpf);
    emulator_free(bed->emulator);
    image_free(bed->image);
    g_free(bed);
    return 0;
}

struct user_regs_struct test_bed_registers(const TestBed *bed)
{
    return bed->registers;
}

static bool find_mapping(void *context, uint64_t address, Mapping *mapping)
{
    const TestBed *bed = context;
    if (address >= BED_DATA)
        *mapping =
            (Mapping){BED_DATA, BED_DATA + BED_DATA_SIZE, .flags = MAPPING_READ | MAPPING_WRITE};
    else
        *mapping = (Mapping){BED_CODE, BED_CODE + (bed->file_size + 4095) / 4096 * 4096, .file = 1,
                             .flags = MAPPING_READ | MAPPING_EXECUTE};
    return address >= mapping->start && address < mapping->end;
}

static bool read_memory(void *context G_GNUC_UNUSED, uint64_t address, void *bytes, size_t size)
{
    memcpy(bytes, (const void *)address, size);
    return true;
}

static size_t read_file(void *context, uint64_t file G_GNUC_UNUSED, uint64_t offset, void *bytes,
                        size_t size)
{
    read_memory(context, BED_CODE + offset, bytes, size);
    return size;
}

static bool decode_missing(TestBed *bed, const Trace *trace)
{
    if (!trace->wanted_file)
        return false;
    if (trace->wanted_file == VDSO_FILE)
        return table_writer_add_vdso(bed->writer, trace->wanted_offset);
    return trace->wanted_address - BED_CODE < bed->file_size &&
           table_writer_add_code(bed->writer, trace, bed->image, 0);
}

void test_bed_watch(TestBed *bed, bool is_watched)
{
    bed->is_watched = is_watched;
    if (bed->bpf)
        bed->bpf->bss->is_watched = is_watched;
}

const Machine *test_bed_interpret(TestBed *bed, const struct user_regs_struct *registers,
                                  uint32_t budget)
{
    const Machine *machine = NULL;
    do {
        TargetAccess access = {find_mapping, read_memory, read_file, bed};
        machine = bed->bpf ? replay(bed->bpf, registers, budget)
                           : machine_of(emulator_run(bed->emulator, registers, NULL, &access,
                                                     budget, bed->is_watched));
    } while (decode_missing(bed, &machine->trace));
    return machine;
}

uint64_t test_bed_address(const TestBed *bed, uint32_t position)
{
    CodeAddress address = table_writer_address(bed->writer, position);
    return address == NO_CODE_ADDRESS ? 0 : address;
}

bool test_bed_execute(TestBed *bed, struct user_regs_struct *registers)
{
    int status = 0;
    assert_int_equal(ptrace(PTRACE_SETREGS, bed->cpu, 0, registers), 0);
    /* Any rounding mode, with or without flushing to zero. */
    bed->fp_registers.mxcsr =
        (bed->fp_registers.mxcsr & ~0xe040) | (bed->runs % 8) << 13 | (bed->runs & 0x40);
    bed->runs++;
    assert_int_equal(ptrace(PTRACE_SETFPREGS, bed->cpu, 0, &bed->fp_registers), 0);
    assert_int_equal(ptrace(PTRACE_CONT, bed->cpu, 0, 0), 0);
    assert_int_equal(waitpid(bed->cpu, &status, 0), bed->cpu);
    assert_int_equal(ptrace(PTRACE_GETREGS, bed->cpu, 0, registers), 0);
    registers->rip--;
    return WSTOPSIG(status) == SIGTRAP;
}

unsigned long long *general_register(struct user_regs_struct *r, int number)
{
    unsigned long long *all[] = {&r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
                                 &r->rsi, &r->rdi, &r->r8,  &r->r9,  &r->r10, &r->r11,
                                 &r->r12, &r->r13, &r->r14, &r->r15};
    return all[number];
}
