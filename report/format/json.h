/* The parts of a profile that several JSON views print. */
#pragma once

#include "base/json/write.h"
#include "report/symbols/symbolized.h"

/* The key `modules`, which tells apart two builds of one path. */
void json_put_modules(json_object *object, const Profile *profile);

/* The transfer's addresses, kind, modules, source positions and mispredicts. */
json_object *transfer_to_json(SymbolizedProfile *symbols, uint32_t index);
