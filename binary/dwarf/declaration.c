#include "binary/dwarf/declaration.h"

static bool follow(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), die) != NULL;
}

/* A lambda's class is placed where its captures end, but the lambda begins with the first. */
static Dwarf_Die start_of_class(Dwarf_Die type)
{
    Dwarf_Die member;
    for (int end = dwarf_child(&type, &member); !end; end = dwarf_siblingof(&member, &member))
        if (dwarf_tag(&member) == DW_TAG_member &&
            number_attribute(&member, DW_AT_decl_line, SIZE_MAX) <
                number_attribute(&type, DW_AT_decl_line, 0))
            return member;
    return type;
}

Dwarf_Die declaration_of(Dwarf_Die function)
{
    Dwarf_Die die = function;
    bool in_class = !dwarf_hasattr_integrate(&die, DW_AT_decl_line) &&
                    follow(&die, DW_AT_object_pointer) && follow(&die, DW_AT_type) &&
                    dwarf_peel_type(&die, &die) == 0 && follow(&die, DW_AT_type) &&
                    dwarf_peel_type(&die, &die) == 0;
    return in_class ? start_of_class(die) : function;
}
