/*
 * Translates the form of an instruction into templates (form.h). Each instruction set has its own
 * translator, which must mark as unknown all that it does not compute (see interpreter.h).
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/interpreter/form.h"

enum {
    MAX_UOPS_PER_INSTRUCTION = 144,
};

typedef struct {
    Form form;
    Template templates[2 * MAX_UOPS_PER_INSTRUCTION];
} Translation;

/*
 * `code` is an instruction of that form, with ARCH_BYTES_READ bytes that can be read. Returns false
 * if it is invalid, which others of its form need not be. Its template then ends the look-ahead.
 */
bool translate_form(const uint8_t *code, Translation *translation);

/*
 * The vDSO's routines branch on the clock, so no look-ahead can follow them. But their effect on
 * the caller is fixed, so each is replaced by a summary: micro-ops that make unknown what it
 * writes, and return. This fails if no routine with a summary begins at `offset`.
 */
bool translate_vdso(uint32_t offset, Translation *translation);
/* The offset after the last such entry. All 64-bit processes have the same vDSO as ours. */
uint32_t translate_vdso_size(void);
