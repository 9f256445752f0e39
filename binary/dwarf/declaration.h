/* Where DWARF says that a function is declared. */
#pragma once

#include "binary/dwarf/debug_scope.h"

/* gcc gives a lambda or an implicit member no position, and counts its lines from its class. */
Dwarf_Die declaration_of(Dwarf_Die function);
