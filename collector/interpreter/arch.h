/*
 * The part of the interpreter that depends on the instruction set. Its headers define:
 *
 *   flags_of_...(), flags_merge()   the flags that each kind of micro-op sets
 *   GENERAL_REGISTERS_OF()          lists the general registers in a Registers
 *   arch_load_registers()           fills the slots, with the vector registers unknown
 *   arch_load_vectors()             then fills those too
 *   arch_runs_64_bit_code()         whether the thread is in the one mode that is translated
 *   arch_next_instruction()         its address
 *   arch_rounds_to_nearest()        whether floating point is known to do so, without traps
 *   arch_call(), arch_return()      save and fetch a return address; false if the look-ahead ends
 *   arch_run_operation()            runs one of its own micro-ops; returns the cost, or STOP
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "collector/interpreter/x86/flags.h"
#include "collector/interpreter/x86/operations.h"
#include "collector/interpreter/x86/state.h"
#endif
