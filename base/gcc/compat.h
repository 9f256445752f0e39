/*
 * All that differs between the versions of GCC. The rest of the plugin uses the newest names, or
 * the functions here, and has no test of the version.
 */
#pragma once

/* GCC's headers forbid parts of the standard library, and so include it first on request. */
#define INCLUDE_ALGORITHM
#define INCLUDE_LIST
#define INCLUDE_MAP
#define INCLUDE_MEMORY
#define INCLUDE_SET
#define INCLUDE_STRING
#define INCLUDE_VECTOR

/* GCC's headers must come in this order. */
/* clang-format off */
#include <gcc-plugin.h>
#include <plugin-version.h>
#include <tree.h>
#include <gimple.h>
#include <tree-cfg.h>
#include <coverage.h>
#include <c-family/c-common.h>
#include <diagnostic.h>
/* clang-format on */

#if GCCPLUGIN_VERSION_MAJOR >= 16
#include <diagnostics/file-cache.h>
#endif

#if GCCPLUGIN_VERSION_MAJOR < 14
inline gimple *last_nondebug_stmt(basic_block block)
{
    return last_stmt(block);
}
#endif

/* Empty if it cannot be read. */
inline std::string source_line(const char *file, int number)
{
#if GCCPLUGIN_VERSION_MAJOR < 14
    auto line = location_get_source_line(file, number);
#else
    auto line = global_dc->get_file_cache().get_source_line(file, number);
#endif
    return {line.get_buffer() ?: "", line.length()};
}

/* From version 15, GCC deletes a debug statement that repeats the location of a neighbour. */
inline gimple *distinct_copy(gimple *debug_statement, [[maybe_unused]] int number)
{
    gimple *copy = gimple_copy(debug_statement);
#if GCCPLUGIN_VERSION_MAJOR >= 15
    gimple_set_location(copy, location_with_discriminator(gimple_location(copy), number));
#endif
    return copy;
}

/* As GCC would read it from the file of one instrumented run. */
inline gcov_summary summary_of_one_run(gcov_type highest_count)
{
#if GCCPLUGIN_VERSION_MAJOR < 16
    return {1, highest_count};
#else
    const gcov_type least_reliable_count = 1;
    return {1, highest_count, least_reliable_count};
#endif
}
