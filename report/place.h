/* How the text views name code. The caller frees what these return. */
#pragma once

#include "report/symbolized.h"

/* "taken", "indirect call" and so on, and how often the transfer was mispredicted. */
char *place_kind(const SymbolizedProfile *symbols, uint32_t index);

/* `file.c:12`, or where that is not known the address. */
char *place_position(SymbolizedProfile *symbols, CodeAddress address);

/* The short name of a frame's function. */
char *place_function(SymbolizedProfile *symbols, CodeAddress address, guint frame);

/* Where the transfer leads, leaving out what its two ends have in common. */
char *place_target(SymbolizedProfile *symbols, const Transfer *transfer);
