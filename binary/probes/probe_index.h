/* Finds the pseudo-probes of a program's functions, with their addresses and names. */
#pragma once

#include "binary/elf/plt.h"
#include "binary/probes/probe_records.h"

typedef struct ProbeIndex ProbeIndex;

/* `debug` and the tables may be NULL, and all must outlive it. It is empty without probes. */
ProbeIndex *probe_index_new(Elf *elf, Elf *debug, SymbolTable *symbols, Plt *plt, GError **error);
void probe_index_free(ProbeIndex *index);

/* Adds the functions that begin at the entries. */
void probe_index_read(ProbeIndex *index, const uint64_t *entries, size_t count, ProbeMap *map);
