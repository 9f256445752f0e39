/* What CMake's cache says of the build that a call is part of. */
#pragma once

#include "compiler/cc/call.h"

typedef struct {
    char *source_folder;   /* NULL unless CMake made the call */
    bool links_without_us; /* pathprof is the launcher of its compiler, but not of its linker */
} CmakeBuild;

CmakeBuild cmake_build_of(const CompilerCall *call);
void cmake_build_clear(CmakeBuild *build);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CmakeBuild, cmake_build_clear)
