/* Summaries of the routines in the vDSO of x86-64; see translate_vdso(). */
#include <dlfcn.h>
#include <glib.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <time.h>

#include "collector/interpreter/x86/emitter.h"

#define NO_OFFSET UINT32_MAX

enum {
    CALLER_SAVED_REGISTERS = 0x0fc7, /* rax, rcx, rdx, rsi, rdi, and r8 to r11 */
};

typedef struct {
    const char *name;
    uint8_t rdi_bytes, rsi_bytes; /* that it writes where the argument points */
    bool may_be_null;
    bool takes_clock;
    bool returns_time; /* or else 0 */
} Routine;

static const Routine routines[] = {
    {"__vdso_clock_gettime", .rsi_bytes = sizeof(struct timespec), .takes_clock = true},
    {"__vdso_clock_getres", .rsi_bytes = sizeof(struct timespec), true, .takes_clock = true},
    {"__vdso_gettimeofday", sizeof(struct timeval), sizeof(struct timezone), .may_be_null = true},
    {"__vdso_time", sizeof(time_t), .may_be_null = true, .returns_time = true},
    {"__vdso_getcpu", sizeof(unsigned), sizeof(unsigned), .may_be_null = true},
};

static uint32_t offset_of(const Routine *routine)
{
    uintptr_t start = getauxval(AT_SYSINFO_EHDR);
    void *vdso = start ? dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *entry = vdso ? dlsym(vdso, routine->name) : NULL;
    return entry ? (uintptr_t)entry - start : NO_OFFSET;
}

uint32_t translate_vdso_size(void)
{
    uint32_t size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(routines); i++)
        size = MAX(size, offset_of(&routines[i]) + 1);
    return size;
}

/* The clocks up to CLOCK_BOOTTIME always exist. For any other, the result is not sure to be 0. */
static void end_at_other_clocks(Emitter *emitter)
{
    uint8_t excess = compute(emitter, UOP_AND, SLOT_RDI, constant_input(~CLOCK_BOOTTIME), 32, 0);
    Uop *skip = emit(emitter, UOP_GOTO_IF_ZERO, 0, excess, constant_input(0), 64);
    emit_end(emitter, COUNTER_ENDED_SYSTEM_CALL);
    skip->target = emitter->list->count;
}

static void forget_result(Emitter *emitter, const Routine *routine, uint8_t pointer, int size)
{
    Uop *skip = size && routine->may_be_null
                    ? emit(emitter, UOP_GOTO_IF_ZERO, 0, pointer, constant_input(0), 64)
                    : NULL;
    for (int done = 0; done < size; done += 8)
        emit_access(emitter, UOP_STORE, slot_input(SLOT_UNKNOWN),
                    (Address){pointer, SLOT_ZERO, .displacement = done}, MIN(size - done, 8) * 8);
    if (skip)
        skip->target = emitter->list->count;
}

static void summarize(Emitter *emitter, const Routine *routine)
{
    if (routine->takes_clock)
        end_at_other_clocks(emitter);
    forget_result(emitter, routine, SLOT_RDI, routine->rdi_bytes);
    forget_result(emitter, routine, SLOT_RSI, routine->rsi_bytes);
    for (int slot = 0; slot < GENERAL_REGISTERS; slot++)
        if (CALLER_SAVED_REGISTERS >> slot & 1)
            emit(emitter, UOP_MOVE, slot, 0, slot_input(SLOT_UNKNOWN), 64);
    if (!routine->returns_time)
        emit(emitter, UOP_MOVE, SLOT_RAX, 0, constant_input(0), 64);
    emit(emitter, UOP_RETURN, 0, 0, constant_input(0), 64);
}

bool translate_vdso(uint32_t offset, Translation *translation)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routines); i++) {
        if (offset_of(&routines[i]) != offset)
            continue;
        UopList list = {0};
        summarize(&(Emitter){&list, .next_temporary = SLOT_TEMPORARY}, &routines[i]);
        translation->form = (Form){vdso_key(offset), .count_without_flags = list.count};
        for (uint32_t j = 0; j < list.count; j++)
            translation->templates[j] = (Template){
                list.uops[j], {.target = uop_is_goto(&list.uops[j]) ? PARAMETER_FIRST_UOP : 0}};
        return true;
    }
    return false;
}
