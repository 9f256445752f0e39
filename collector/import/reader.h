/* The two forms of a recording. Each reader gives its events in the order of time. */
#pragma once

#include "collector/import/input.h"
#include "collector/perf/event.h"

/* A dump gives the weight of the stacks that follow in the name of a made-up mapping. */
#define DUMP_WEIGHT_PREFIX "[pathprof:"
/*
 * Another such name is followed by ID:OVERLAP:HASH] as in a DumpOrigin. HASH is g_str_hash() of the
 * next stack's text, without the space around it. So a piece of a dump that was given a copy of its
 * first lines is not taken for the whole.
 */
#define DUMP_ORIGIN_PREFIX DUMP_WEIGHT_PREFIX "recording:"

typedef struct {
    EventVisitor visit;
    void *context;
    /* The reader sets the rest. */
    char *host;      /* NULL if not known; the caller frees it */
    uint64_t cut_at; /* the byte after the last whole record of a file that was cut short, or 0 */
    bool has_trace;  /* undecoded, as of Intel PT */
} Reading;

/* The output of `perf script` with the field `brstack`. */
bool read_script_text(Input *input, Reading *reading, GError **error);

bool is_perf_data(Input *input);
bool read_perf_data(Input *input, Reading *reading, GError **error);
