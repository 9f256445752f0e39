/* Finds out from the names of its crates whether a Rust program is the one that was profiled. */
#pragma once

#include "compiler/cc/cached_profile.h"
#include "compiler/cc/rustc_call.h"

/* After a link. Says so if the result can have had next to none of the profile's counts. */
void rust_names_diagnose(const RustcCall *call, CachedProfile *profile);
