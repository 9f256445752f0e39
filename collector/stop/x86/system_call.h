/* System calls as they appear in the registers of a stopped x86-64 thread. */
#pragma once

#include "collector/stop/tracee.h"

/* Results that the kernel turns into a restart, or into EINTR for a handler. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

/* Whether it was in the kernel on a call's behalf, rather than in its own code. */
bool system_call_was_in_kernel(const Tracee *tracee);
/* False unless it is about to return from a call, with its arguments still in place. */
bool system_call_returning(const Tracee *tracee, SystemCall *call);
int64_t system_call_result(const Tracee *tracee);
void system_call_set_result(Tracee *tracee, int64_t result);

/* Has it make `call` when it resumes, by the instruction that made the call it returns from. */
bool system_call_again(Tracee *tracee, const SystemCall *call);
/* The same for a program that has not begun, by an instruction of its vDSO. */
bool system_call_first(Tracee *tracee, const SystemCall *call);

uint64_t tracee_stack_pointer(const Tracee *tracee);
