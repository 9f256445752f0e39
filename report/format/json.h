/* The parts of a profile that several JSON views print. */
#pragma once

#include "base/json/write.h"
#include "report/symbols/symbolized.h"

/* The key `modules`, which tells apart two builds of one path. */
void json_put_modules(json_object *object, const Profile *profile);

/* The index of the address's module, its function, and its place in the source. */
void json_put_position(json_object *object, SymbolizedProfile *symbols, CodeAddress address);

/* The transfer's addresses, kind, modules, source positions and mispredicts. */
json_object *transfer_to_json(SymbolizedProfile *symbols, uint32_t index);
