/*
 * The registers of the instruction set that we are built for. Its header defines:
 *
 *   Registers      a thread's general registers, as Linux hands them out
 *   SavedVectors   its vector registers and floating-point modes, as Linux saves them
 *   SLOT_...       the numbers of the slots in which the interpreter keeps all those. It uses
 *                  SLOT_ZERO, SLOT_FLAGS, SLOT_BASE and SLOT_STACK_POINTER by name.
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "collector/interpreter/x86/registers.h"
#include "collector/interpreter/x86/saved_vectors.h"
#else
#error "the interpreter does not know this instruction set"
#endif
