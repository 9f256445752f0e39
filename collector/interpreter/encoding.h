/*
 * The encoding of the instruction set that we are built for. Its header defines:
 *
 *   arch_split()               splits an instruction into its form and parameters (form.h)
 *   ARCH_LONGEST_INSTRUCTION   in bytes
 *   ARCH_BYTES_READ            how many arch_split() may read, whatever the instruction's length
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "collector/interpreter/x86/encoding.h"
#endif
