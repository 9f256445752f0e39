/*
 * Whether a for statement's header is spelled in OpenMP's canonical loop form, so that a compiler
 * accepts a directive before it. Only the text shows that: `(i < n)` and `i++, j++` are rejected,
 * though they compile to the same code as the accepted forms. Whether the loop really counts, with
 * an index and a bound that its body leaves alone, is for depprof/plugin/exits.cc to decide.
 */
#pragma once

#include "depprof/openmp/c_text.h"

/*
 * `keyword` is `for`, or a macro of this file that stands for such a header. Returns the obstacle,
 * or NULL and the token at which the body begins.
 */
const char *c_header_check(const CText *c, uint32_t keyword, uint32_t *body);

/* Of a header that passed: whether it names this variable, once a macro is expanded. */
bool c_header_mentions(const CText *c, uint32_t keyword, const char *name);
