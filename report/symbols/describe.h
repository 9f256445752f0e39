/* The words by which the views name code. What these return lasts as long as `symbols`. */
#pragma once

#include "report/symbols/symbolized.h"

/* "taken", "indirect call" and so on, and how often the transfer was mispredicted. */
const char *describe_kind(SymbolizedProfile *symbols, uint32_t index);

/* `file.c:12`, or where that is not known the address. */
const char *describe_position(SymbolizedProfile *symbols, CodeAddress address);

/* The short name of a frame's function. */
const char *describe_function(SymbolizedProfile *symbols, CodeAddress address, guint frame);

/* Where the transfer leads, leaving out what its two ends have in common. */
const char *describe_target(SymbolizedProfile *symbols, const Transfer *transfer);
