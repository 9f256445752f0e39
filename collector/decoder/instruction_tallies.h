/* Adds up the notes of watched look-aheads, and the time that samples find spent on loads. */
#pragma once

#include "base/batch.h"
#include "collector/interpreter/table_writer.h"

typedef struct InstructionTallies InstructionTallies;

InstructionTallies *instruction_tallies_new(void);
void instruction_tallies_free(InstructionTallies *tallies);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InstructionTallies, instruction_tallies_free)

/* For every trace that ran, watched or not. `time` is what it stands for, in any one unit. */
void instruction_tallies_add(InstructionTallies *tallies, const TableWriter *writer,
                             const Trace *trace, double time);

/* Moves those that matter most to the batch, and forgets the rest. */
void instruction_tallies_take(InstructionTallies *tallies, Batch *batch);
