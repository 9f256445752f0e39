/* An InstructionProfile, as schemas/stalls.schema.json defines it. */
#pragma once

#include "base/instruction.h"
#include "base/json/read.h"

/* The address loses its module. */
void json_put_instruction(json_object *object, const InstructionProfile *instruction);
InstructionProfile json_field_instruction(const JsonNode *node);
