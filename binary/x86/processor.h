/* The facts of x86-64 that the rest of binary/ needs. */
#pragma once

#include <elf.h>

#define PROCESSOR_NAME "x86-64"

enum {
    PROCESSOR_ELF_MACHINE = EM_X86_64,
    /* This relocation fills its slot by calling the function at its addend. */
    PROCESSOR_IRELATIVE = R_X86_64_IRELATIVE,
    MAX_INSTRUCTION_BYTES = 15,
};
