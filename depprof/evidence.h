/*
 * Turns a process's dependence graph, whose nodes are sites, into VariableUse flags for each loop
 * and variable. Flags only accumulate, so processes, slices and runs add up in any order.
 *
 * An edge says something to three kinds of loop. The one that carries it learns how iterations
 * share the variable: see depprof/runtime/blocking.h. A loop that holds only one end learns that a
 * value enters or leaves it, which calls for firstprivate or lastprivate. A loop that holds both
 * learns whether a clause would redirect both ends, or would give one of them a copy that the other
 * does not see.
 */
#pragma once

#include "depprof/process.h"

/* Moves a Loop into `loops` for each chosen loop that ran. They are not normalized. */
void evidence_extract(ProcessRecord *process, GPtrArray *loops);
