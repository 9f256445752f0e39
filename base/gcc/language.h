/* The language of the unit that is being compiled. */
#pragma once

#include "base/gcc/plugin.h"

#include <langhooks.h>

extern "C" {
#include "base/syntax.h"
}

/* Only gfortran has it, and gives plugins no header for it. It is 0 for free form. */
extern int gfc_current_form __attribute__((weak));

inline Syntax unit_syntax()
{
    if (!lang_GNU_Fortran() || !&gfc_current_form)
        return SYNTAX_C;
    return gfc_current_form == 0 ? SYNTAX_FREE_FORTRAN : SYNTAX_FIXED_FORTRAN;
}
