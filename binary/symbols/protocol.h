/* What the symbolizer and its worker say to each other. Each request but CLOSE has one reply. */
#pragma once

#include <stdbool.h>

#include "base/module.h"
#include "base/worker/worker.h"
#include "binary/dwarf/source_map.h"
#include "binary/elf/names.h"
#include "binary/marks/llvm_blocks.h"
#include "binary/probes/probe_records.h"

enum {
    SYMBOLIZER_TIMEOUT_MS = 20000,
    MAX_OPEN_MODULES = 64,
    MAX_ADDRESSES = 2048, /* in one request */
    MAX_FRAMES = 128,
    MAX_LOCATION_BYTES = 32 << 10, /* of names, over all its frames */
};

typedef enum {
    REQUEST_IDENTIFY, /* a descriptor and its path; IDENTITY_TYPE comes back */
    REQUEST_OPEN,     /* OPEN_TYPE and the module's descriptor; WANT_TYPE comes back */
    REQUEST_OFFER,    /* a slot and a descriptor that may be what it wants; WANT_TYPE comes back */
    REQUEST_LOCATE,   /* LOOKUP_TYPE; LOCATIONS_TYPE comes back */
    REQUEST_CLOSE,    /* a slot */
    REQUEST_MAP,      /* LOOKUP_TYPE; MAP_TYPE comes back */
    REQUEST_BLOCK_MARKS, /* LOOKUP_TYPE; BLOCK_MARKS_TYPE comes back */
    REQUEST_LLVM_BLOCKS, /* LOOKUP_TYPE; LLVM_BLOCKS_TYPE comes back */
    REQUEST_PROBES,      /* LOOKUP_TYPE; PROBES_TYPE comes back */
    /* Ahead of a reply, the worker's own: a path, or "" for the package. A descriptor may come. */
    REQUEST_SPLIT_FILE,
} Request;

typedef enum {
    WANT_NOTHING,
    WANT_DEBUG_FILE,
    WANT_ALT_FILE,
} WantKind;

#define IDENTITY_TYPE "(sss)" /* a problem or "", build id, code hash */
#define OPEN_TYPE "(ussb)"    /* slot, build id, code hash, whether to read DWARF */
#define WANT_TYPE "(uss)"     /* WantKind, and the name and build id that the link gives, or "" */
#define LOOKUP_TYPE "(uat)"   /* slot, ELF addresses */
/* A problem or "", bytes that the module holds, names, LocationRecord, FrameRecord. */
#define LOCATIONS_TYPE "(stasa(tt)a(uuuu))"
/* A problem or "", names, SourceScope, SourceSpan, SourceStatement. */
#define MAP_TYPE "(sasa(tuuuuuuuuuu)a(ttuuuu)a(tuuuu))"
#define BLOCK_MARKS_TYPE "a(ttuqyy)"      /* BlockMark */
#define LLVM_BLOCKS_TYPE "(sasa(ttuuuu))" /* a problem or "", names, LlvmBlock */
/* A problem or "", names, ProbeScope, Probe. */
#define PROBES_TYPE "(sasa(tttuuuu)a(tuuuu))"

GVariant *probe_map_encode(const ProbeMap *map, const char *problem);

/* Adds to `map`, which is of no use if this fails. */
bool probe_map_decode(const Message *reply, ProbeMap *map, char **problem);

GVariant *llvm_blocks_encode(const LlvmBlocks *map, const char *problem);

/* Adds to `map`, which is of no use if this fails. */
bool llvm_blocks_decode(const Message *reply, LlvmBlocks *map, char **problem);

GVariant *block_marks_encode(GArray *marks);

/* Appends to `marks`. Any values will do, because their reader trusts none. */
void block_marks_decode(const Message *reply, GArray *marks);

GVariant *source_map_encode(const SourceMap *map, const char *problem);

/* Adds to `map`, which is of no use if this fails. */
bool source_map_decode(const Message *reply, SourceMap *map, char **problem);

GVariant *locations_encode(const GPtrArray *locations, const char *problem, uint64_t held_bytes);

/* Appends a Location for each address, or nothing if the reply breaks a limit. */
bool locations_decode(const Message *reply, const CodeAddress *addresses, size_t count,
                      GPtrArray *locations, char **problem, uint64_t *held_bytes);

/* A string of a reply's tuple, cut to MAX_NAME_BYTES. The caller frees it. */
char *reply_text(GVariant *tuple, size_t index);

/* Lower-case hex, of no more bytes than a build id may have. It may be empty. */
bool is_hex_id(const char *text);
