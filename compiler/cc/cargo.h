/* What Cargo needs of a wrapper: to learn when to rebuild, and names that outlast a version. */
#pragma once

#include "compiler/cc/options.h"
#include "compiler/cc/rustc_call.h"

/* Whether it makes a build script or a procedural macro, or a build script is trying the compiler.
 */
bool cargo_builds_for_itself(const RustcCall *call);

/* Whether Cargo is asking which compiler it has. The answer then needs CARGO_VERSION_LINE. */
bool cargo_asks_version(const RustcCall *call);
#define CARGO_VERSION_LINE "wrapper: pathprof"

/* The value to put in place of Cargo's -C metadata, or NULL if the call is not Cargo's. */
char *cargo_lasting_metadata(const RustcCall *call);

/* Adds to the call's dependency file, once rustc has written it. `counts` may be NULL. */
bool cargo_add_dependencies(const RustcCall *call, const CcOptions *options, const char *counts,
                            GError **error);
