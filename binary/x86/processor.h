/* The facts of x86-64 that code outside the x86 folders needs. */
#pragma once

#include <elf.h>

#define PROCESSOR_NAME "x86-64"

enum {
    PROCESSOR_ELF_MACHINE = EM_X86_64,
    /* This relocation fills its slot by calling the function at its addend. */
    PROCESSOR_IRELATIVE = R_X86_64_IRELATIVE,
    MAX_INSTRUCTION_BYTES = 15,
    BASE_PAGE_BYTES = 4096,
    BASE_PAGE_MASK = -BASE_PAGE_BYTES,
    HUGE_PAGE_BYTES = 2 << 20,
};
