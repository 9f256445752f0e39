/* The BPF program, which is embedded in ours, loaded into the kernel. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#include "collector/interpreter/machine.h"
#include "collector/lookahead/control.h"

typedef struct Program Program;

/* The two forms of the interpreter's loop; see loops.bpf.h. */
typedef enum {
    LOOP_MAY_GOTO,
    LOOP_BOUNDED,
} LoopKind;

typedef enum {
    PURPOSE_SAMPLE,
    PURPOSE_REPLAY,
} Purpose;

/* `release` is as uname() gives it. */
LoopKind program_loop_for_kernel(const char *release);
/* That for this kernel, unless PATHPROF_BPF_LOOP in the environment names one. */
LoopKind program_best_loop(void);

/* Takes LOOP_BOUNDED if the kernel refuses the other. */
Program *program_load(LoopKind preferred, Purpose purpose, GError **error);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

LoopKind program_loop(const Program *program);
/* What the verifier walked, in a loop that it refused too. It gives up on a program at a million.
 */
uint32_t program_verified_instructions(const Program *program);

int program_fd(const Program *program);
int program_traces_fd(const Program *program);
int program_bells_fd(const Program *program);
int program_code_cache_fd(const Program *program);
volatile Control *program_control(Program *program);

/* Of the thread's early ticks, only the next will take a sample. */
void program_allow_early_tick(Program *program, pid_t thread);

/* Says that the breakpoint of a deferred sample is set. Any thread may call it. */
void program_confirm(const Program *program, const Nudge *nudge);

/* The key by which traces name the open file, or 0. */
uint64_t program_file_key(Program *program, int fd);

/* For PURPOSE_REPLAY: looks ahead in the calling thread's memory, and returns the final state. */
const Machine *program_replay(Program *program, const struct user_regs_struct *r, uint32_t budget);
