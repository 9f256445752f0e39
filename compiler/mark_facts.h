/* Arrays of MarkFact. */
#pragma once

#include <glib.h>

#include "compiler/gcc_versions.h"
#include "compiler/mark_fact.h"

/* Sorts them, and adds up those that say the same. */
void mark_facts_sort(GArray *facts);

/* The file that the plugin reads, from sorted facts in which an observation counts `scale`. */
GBytes *mark_facts_for_plugin(const GArray *facts, double scale, GccVersions marked_by);

/* The keys in JSON: of the list of one kind, and of the members that it uses. */
typedef struct {
    const char *list, *from, *to, *block;
} FactSpelling;

extern const FactSpelling fact_spellings[FACT_KINDS];
