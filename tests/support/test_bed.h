/*
 * Machine code and data at fixed addresses, which the real CPU and each build of the interpreter
 * can run from the same registers.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#include "collector/interpreter/machine.h"
#include "collector/interpreter/registers.h"

/* Below 2 GiB, so that 32-bit addresses reach them too. */
enum {
    BED_CODE = 0x30000000,
    BED_CODE_START = BED_CODE + 4096, /* after the ELF header */
    BED_DATA = 0x38000000,
    BED_DATA_SIZE = 8192,
};

typedef enum {
    ENGINE_USER_SPACE,
    ENGINE_BPF_MAY_GOTO,
    ENGINE_BPF_BOUNDED,
} Engine;

/* The state in which an emulator ended, of which the trace that it returned is a part. */
static inline const Machine *machine_of(const Trace *trace)
{
    return (const Machine *)((const char *)trace - offsetof(Machine, trace));
}

typedef struct TestBed TestBed;

/* `code` appears at BED_CODE_START. Skips the test if this machine cannot run the engine. */
TestBed *test_bed_new(Engine engine, const uint8_t *code, size_t size);
/* Frees the bed that is a test's state. */
int test_bed_teardown(void **state);

struct user_regs_struct test_bed_registers(const TestBed *bed);

/* For the look-aheads from now on. At first they are not watched. */
void test_bed_watch(TestBed *bed, bool is_watched);

/* Decodes and tries again for as long as code is missing. Memory does not change. */
const Machine *test_bed_interpret(TestBed *bed, const struct user_regs_struct *registers,
                                  uint32_t budget);
uint64_t test_bed_address(const TestBed *bed, uint32_t position);

/* Runs the CPU, which changes the data and the registers. Fails if it meets no int3 but a fault. */
bool test_bed_execute(TestBed *bed, struct user_regs_struct *registers);

unsigned long long *general_register(struct user_regs_struct *r, int number);
