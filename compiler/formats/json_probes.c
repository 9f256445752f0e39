#include "compiler/formats/json_sections.h"

void json_probes_print(FILE *stream G_GNUC_UNUSED, const ModuleProfile *profile G_GNUC_UNUSED)
{
}

void json_probes_read(const JsonNode *module G_GNUC_UNUSED, ModuleProfile *profile G_GNUC_UNUSED)
{
}
