/* Runs a compiler for pathprof's own purposes, apart from the user's build. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    char *output, *messages; /* of standard output and standard error, in English */
    bool succeeded;
} ToolResult;

void tool_result_clear(ToolResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ToolResult, tool_result_clear)

/* Fails only if the program cannot be started. */
bool tool_run(const char *const *words, ToolResult *result, GError **error);

/* The same for a question whose answer lasts until the compiler or `input`, if not NULL, changes.
 */
bool tool_ask(const char *const *words, const char *input, ToolResult *result, GError **error);

bool tool_succeeds(const char *const *words);

/* Whether this process is part of such a run, because the compiler is a wrapper that calls us. */
bool is_inside_tool(void);
