/* What a worker gives up. docs/security.md has the reasons. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#if defined(__SANITIZE_ADDRESS__)
#define ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#define ADDRESS_SANITIZER __has_feature(address_sanitizer)
#else
#define ADDRESS_SANITIZER 0
#endif

/* Confines this process, which must have one thread, for good. */
bool sandbox_enter(GError **error);
