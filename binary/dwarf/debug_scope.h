/* The entries of DWARF that hold code, for the readers of positions and of whole functions. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/line_table.h"
#include "binary/dwarf/split_unit.h"
#include "binary/elf/range_map.h"

enum {
    MAX_NESTING = 1000,
};

typedef struct Scope Scope;

/* The scopes within a scope, by address. */
typedef struct {
    GPtrArray *scopes; /* a caller comes before what it inlines */
    RangeMap *ranges;
} ScopeIndex;

/* A unit, a function, or an inlined call. */
struct Scope {
    Dwarf_Die die;
    const Scope *caller; /* of an inlined call */
    uint64_t entry;
    ScopeIndex inner;
    /* The rest is for a unit. */
    SplitUnit *split;        /* what holds its entries, if `die` is a skeleton */
    GHashTable *definitions; /* from a name to a GArray of Dwarf_Die; NULL until folded functions
                                are sought */
    bool damaged;
    bool searched_deeply; /* `inner` has the functions within types and functions */
};

/* Either may be set to NULL. They last until the next look-up. Fails as debug_info_find() does. */
bool debug_info_scopes(DebugInfo *info, uint64_t address, Scope **unit, Scope **function,
                       GError **error);

/* NULL if the unit has none that can be read. It lasts as long as the scopes do. */
const LineTable *debug_info_lines(DebugInfo *info, Dwarf_Die *unit);

/*
 * If line tables have several sequences for the code at the address: its unit, and then at most
 * `most` others of those. They last as long as the scopes do. The first call reads every line
 * table.
 */
GPtrArray *debug_info_units_sharing(DebugInfo *info, Scope *unit, uint64_t address, guint most);

static inline const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value
                                                                                     : otherwise;
}

static inline const char *linkage_name(Dwarf_Die *die)
{
    return text_attribute(die, DW_AT_linkage_name) ?: text_attribute(die, DW_AT_MIPS_linkage_name);
}
