/* The three parts of a for statement, held against OpenMP's canonical loop form. */
#pragma once

#include "depprof/openmp/c_text.h"

/*
 * `keyword` is `for`, or a macro of this file that stands for such a header. Returns the obstacle,
 * or NULL and the token at which the body begins.
 */
const char *c_header_check(const CText *c, uint32_t keyword, uint32_t *body);

/* Of a header that passed: whether it names this variable, once a macro is expanded. */
bool c_header_mentions(const CText *c, uint32_t keyword, const char *name);
