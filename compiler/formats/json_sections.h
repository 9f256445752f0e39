/* The members of a module's JSON profile that have files of their own. */
#pragma once

#include <stdio.h>

#include "compiler/formats/json_profile.h"

/* Each printer begins every member with a comma. */
void json_marks_print(FILE *stream, const ModuleProfile *profile);
void json_marks_read(const JsonNode *module, ModuleProfile *profile);

void json_probes_print(FILE *stream, const ModuleProfile *profile);
void json_probes_read(const JsonNode *module, ModuleProfile *profile);

void json_instructions_print(FILE *stream, const ModuleProfile *profile);
void json_instructions_read(const JsonNode *module, ModuleProfile *profile);
