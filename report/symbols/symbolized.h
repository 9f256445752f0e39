/* A profile together with the names of its code, which are fetched only when they are shown. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/profile.h"

#define ANY_MODULE UINT32_MAX

typedef struct SymbolizedProfile SymbolizedProfile;

typedef Location *(*LocationReader)(void *context, CodeAddress address, GError **error);

/* The profile and the context must outlive it. */
SymbolizedProfile *symbolized_profile_new(const Profile *profile, LocationReader locate,
                                          void *context);
void symbolized_profile_free(SymbolizedProfile *symbols);

/* Fails if any location could not be read; those were given as unknown. */
bool symbolized_profile_check(const SymbolizedProfile *symbols, GError **error);

const Profile *symbolized_profile(const SymbolizedProfile *symbols);
const Transfer *symbolized_transfer(const SymbolizedProfile *symbols, uint32_t index);
const Tally *symbolized_tally(const SymbolizedProfile *symbols, uint32_t index);
const Module *symbolized_module(const SymbolizedProfile *symbols, CodeAddress address);

/* The file's name, and `@` and the start of an id if another of `modules` has that name. */
char *module_label(const Module *module, const GPtrArray *modules);

/* That label, among the profile's modules. The caller does not free it. */
const char *symbolized_module_label(const SymbolizedProfile *symbols, CodeAddress address);

/* It has at least one frame. The caller does not free it. */
const Location *symbolized_location(SymbolizedProfile *symbols, CodeAddress address);

/* The frame of the line itself, and that of the real function into which it is inlined. */
const Frame *symbolized_innermost(SymbolizedProfile *symbols, CodeAddress address);
const Frame *symbolized_outermost(SymbolizedProfile *symbols, CodeAddress address);

/* The name of a frame's function, or else `module+0xstart`. The caller frees it. */
char *symbolized_function(SymbolizedProfile *symbols, CodeAddress address, guint frame);

/* Formats a text that lasts as long as `symbols` does. Equal texts are stored once. */
const char *symbolized_format(SymbolizedProfile *symbols, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* Whether the jump lands in another function. */
bool symbolized_leaves_function(SymbolizedProfile *symbols, const Transfer *jump);

static inline const Frame *location_frame(const Location *location, guint frame)
{
    return &g_array_index(location->frames, Frame, frame);
}

static inline bool frame_has_line(const Frame *frame)
{
    return *frame->file && frame->line;
}

static inline bool transfer_is_within(const Transfer *transfer, uint32_t module)
{
    return module == ANY_MODULE ||
           (code_module(transfer->from) == module && code_module(transfer->to) == module);
}
