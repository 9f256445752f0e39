#include "collector/stop/x86/system_call.h"

#include <elf.h>

#include "binary/x86/processor.h"

enum {
    CODE_SEGMENT_64 = 0x33,
    SYSCALL_LENGTH = 2,
};

static bool is_64_bit(const Tracee *tracee)
{
    return tracee->registers.cs == CODE_SEGMENT_64;
}

bool system_call_was_in_kernel(const Tracee *tracee)
{
    const Registers *registers = &tracee->registers;
    /* sigreturn clears orig_rax, but what `syscall` left in rcx shows a call that it resumes. */
    return (int64_t)registers->orig_rax >= 0 || registers->rcx == registers->rip ||
           registers->rcx == registers->rip + SYSCALL_LENGTH;
}

bool system_call_returning(const Tracee *tracee, SystemCall *call)
{
    const Registers *r = &tracee->registers;
    /* rip has moved if the kernel has already set up a handler or a restart. */
    if (!is_64_bit(tracee) || (int64_t)r->orig_rax < 0 || r->rcx != r->rip)
        return false;
    *call = (SystemCall){r->orig_rax, {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}};
    return true;
}

int64_t system_call_result(const Tracee *tracee)
{
    return tracee->registers.rax;
}

void system_call_set_result(Tracee *tracee, int64_t result)
{
    tracee->registers.rax = result;
    tracee_set_registers(tracee, &tracee->registers);
}

static bool call_at(Tracee *tracee, const SystemCall *call, uint64_t address)
{
    Registers r = tracee->registers;
    const uint64_t *argument = call->arguments;
    r.rip = address;
    r.rax = call->number;
    r.rdi = argument[0], r.rsi = argument[1], r.rdx = argument[2];
    r.r10 = argument[3], r.r8 = argument[4], r.r9 = argument[5];
    return tracee_set_registers(tracee, &r);
}

bool system_call_again(Tracee *tracee, const SystemCall *call)
{
    return call_at(tracee, call, tracee->registers.rip - SYSCALL_LENGTH);
}

bool system_call_first(Tracee *tracee, const SystemCall *call)
{
    uint64_t vdso = is_64_bit(tracee) ? task_read_auxv(tracee->task, AT_SYSINFO_EHDR) : 0;
    char page[BASE_PAGE_BYTES];
    for (; vdso && task_read_memory(tracee->task, vdso, page, sizeof page); vdso += sizeof page) {
        const char *found = memmem(page, sizeof page, "\x0f\x05", SYSCALL_LENGTH);
        if (found)
            return call_at(tracee, call, vdso + (found - page));
    }
    return false;
}

uint64_t tracee_stack_pointer(const Tracee *tracee)
{
    return tracee->registers.rsp;
}
