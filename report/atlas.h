/* A profile together with the names of its code, which are fetched only when they are shown. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/profile.h"

#define ANY_MODULE UINT32_MAX

typedef struct Atlas Atlas;

typedef Location *(*Locator)(void *context, CodeAddress address, GError **error);

/* The profile and the context must outlive it. */
Atlas *atlas_new(const Profile *profile, Locator locate, void *context);
void atlas_free(Atlas *atlas);

/* Fails if any location could not be read; those were given as unknown. */
bool atlas_check(const Atlas *atlas, GError **error);

const Profile *atlas_profile(const Atlas *atlas);
const Transfer *atlas_transfer(const Atlas *atlas, uint32_t index);
const Module *atlas_module(const Atlas *atlas, CodeAddress address);

/* The file's name, and `@` and the start of an id if another of `modules` has that name. */
char *module_label(const Module *module, const GPtrArray *modules);

/* That label, among the profile's modules. It stays the atlas's. */
const char *atlas_module_label(const Atlas *atlas, CodeAddress address);
bool atlas_has_namesake(const Atlas *atlas, CodeAddress address);

/* It stays the atlas's, and has at least one frame. */
const Location *atlas_location(Atlas *atlas, CodeAddress address);

/* The name of a frame's function, or else `module+0xstart`. The caller frees it. */
char *atlas_function(Atlas *atlas, CodeAddress address, guint frame);

/* Whether the jump lands in another function. */
bool atlas_leaves_function(Atlas *atlas, const Transfer *jump);

static inline const Frame *location_frame(const Location *location, guint frame)
{
    return &g_array_index(location->frames, Frame, frame);
}

static inline bool transfer_is_within(const Transfer *transfer, uint32_t module)
{
    return module == ANY_MODULE ||
           (code_module(transfer->from) == module && code_module(transfer->to) == module);
}

/* What follows the last slash. */
const char *path_tail(const char *path);
