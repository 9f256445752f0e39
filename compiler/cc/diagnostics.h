/*
 * Says why code gets no marks or no counts. None of this is an error: one CC builds a tree's tools
 * and tests along with the program that was profiled, so even another program's profile cannot be
 * refused.
 */
#pragma once

#include "compiler/cc/cached_profile.h"

/* For a call that compiles sources with the plugin. Says what is lost if the link lacks it. */
void diagnose_lto(const CompilerCall *call, const char *loss);

void diagnose_source(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                     const SourceMatch *source, const NameRemap *remap);

/* Says so if the program, which was just linked, is not the one that was profiled. */
void diagnose_program(const CompilerCall *call, CachedProfile *profile);
