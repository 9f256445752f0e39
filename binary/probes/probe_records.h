/* Parses the sections that Clang writes with -fpseudo-probe-for-profiling. */
#pragma once

#include "base/byte_reader.h"
#include "binary/dwarf/source_map.h"

enum {
    MAX_PROBE_DEPTH = MAX_INLINE_DEPTH / 2, /* which leaves room for contexts */
};

typedef enum {
    PROBE_OF_BLOCK,
    PROBE_OF_INDIRECT_CALL,
    PROBE_OF_DIRECT_CALL,
} ProbeKind;

/* The probes of one function, or of one call that was inlined into it. */
typedef struct {
    uint64_t entry;    /* of the function that holds the code */
    uint64_t guid;     /* a hash of the name */
    uint64_t checksum; /* of the flow graph in which the probes were numbered */
    uint32_t caller;   /* an earlier scope, or NO_SCOPE for a function */
    uint32_t call;     /* the id of the caller's probe */
    uint32_t name;     /* an index into the names */
    uint32_t unused;
} ProbeScope;

/* The optimizer may have made several copies of a probe, or none. */
typedef struct {
    uint64_t address;
    uint32_t scope, id;
    uint32_t kind;   /* a ProbeKind */
    uint32_t callee; /* of a direct call: an index into the names, or 0 */
} Probe;

/* A function's scopes are adjacent, as are its probes. */
typedef struct {
    GPtrArray *names; /* the first is "" */
    GArray *scopes;   /* ProbeScope */
    GArray *probes;   /* Probe */
} ProbeMap;

ProbeMap probe_map_new(void);
void probe_map_clear(ProbeMap *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProbeMap, probe_map_clear)

/* A place in .pseudo_probe. */
typedef struct {
    ByteReader bytes;
    uint64_t address;   /* that the next probe counts from */
    uint64_t symbol;    /* the GUID of the symbol that holds the last record's code */
    bool has_addresses; /* as up to Clang 15; later, a record counts from its symbol */
} ProbeCursor;

/* Appends the next record's scopes and probes, without entries, checksums and names. */
bool probe_record_parse(ProbeCursor *cursor, ProbeMap *map);

typedef struct {
    uint64_t guid, checksum;
    ByteReader name;
} ProbeDescriptor;

/* Appends the ProbeDescriptor of each function in .pseudo_probe_desc. */
bool probe_descriptors_parse(ByteReader bytes, GArray *descriptors);
