/* The identity of one ELF file, and places in its source. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/transfer.h"

/* Two files are the same module when build_id and code_hash agree; the path is only a label. */
typedef struct {
    char *path;
    char *build_id;  /* lower-case hex, or "" */
    char *code_hash; /* lower-case hex, over the executable segments */
} Module;

Module *module_new(const char *path, const char *build_id, const char *code_hash);
Module *module_copy(const Module *module);
void module_free(Module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_free)

enum {
    SHOWN_ID_LENGTH = 12,
};

/* Its build id, or else its code hash. */
const char *module_id(const Module *module);

/* Of two Module; a GEqualFunc. */
gboolean module_equal(gconstpointer left, gconstpointer right);
/* Also true of the module's debug file, which has no code to hash. */
bool module_matches_file(const Module *module, const Module *file);

/*
 * A file that an import could not read. Its addresses are file offsets, and its code_hash is 16
 * zeros and then, if it has no build id, a hash of its path.
 */
Module *module_new_missing(const char *path, const char *build_id);
bool module_is_missing(const Module *module);

/* The strings are never NULL: what is not known is "" or 0. */
typedef struct {
    GRefString *function; /* demangled */
    GRefString *file;
    uint32_t line, column;
} Frame;

typedef struct {
    CodeAddress address;
    uint64_t function_start; /* the ELF address of the code's own function, or 0 */
    GArray *frames;          /* Frame: innermost inlined function first, the real function last */
    uid_t owner;             /* who chose the names; at first ANY_USER, which is not known */
} Location;

Location *location_new(CodeAddress address);
void location_add_frame(Location *location, const char *function, const char *file, uint32_t line,
                        uint32_t column);
/* The same without copying the strings, which many locations repeat. */
void location_share_frame(Location *location, Frame frame);
void location_free(Location *location);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Location, location_free)
