/* A Fortran file's procedures, and what their declarations say of a name. */
#pragma once

#include "depprof/openmp/fortran_text.h"

/* Where "subroutine" or "function" stands, if the statement begins such a procedure. */
const char *procedure_keyword(const char *text);

/* The statement that begins the procedure around this one, or else the file's first. */
uint32_t find_procedure(const FortranText *text, uint32_t index);

/* These look at the declarations in force at a line. Those of modules stay so to the file's end. */
bool fortran_is_in_namelist(const FortranText *text, uint32_t line, const char *name);
bool fortran_is_renamed(const FortranText *text, uint32_t line, const char *name);
