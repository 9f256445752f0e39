/* What is particular to a processor in its procedure linkage table. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t start, end;
    uint64_t slot; /* where it reads the address to jump to */
} PltStub;

/* Appends the PltStub of one section, whose code is at `vaddr`. */
void plt_scan(const uint8_t *code, size_t size, uint64_t vaddr, GArray *stubs);
