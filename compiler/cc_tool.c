#include "compiler/cc_tool.h"

#include <signal.h>
#include <sys/prctl.h>

#define INSIDE_TOOL "PATHPROF_CC_NESTED"

void tool_result_clear(ToolResult *result)
{
    g_free(result->output);
    g_free(result->messages);
}

static void end_with_parent(void *unused G_GNUC_UNUSED)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

bool tool_run(const char *const *words, ToolResult *result, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();
    /* With these set, GCC would add our run to the build's dependency file. */
    environment = g_environ_unsetenv(environment, "DEPENDENCIES_OUTPUT");
    environment = g_environ_unsetenv(environment, "SUNPRO_DEPENDENCIES");
    environment = g_environ_setenv(environment, "LC_ALL", "C", TRUE);
    environment = g_environ_setenv(environment, INSIDE_TOOL, "1", TRUE);
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)words, environment, G_SPAWN_SEARCH_PATH, end_with_parent, NULL,
                      &result->output, &result->messages, &status, error))
        return false;
    result->succeeded = status == 0;
    return true;
}

bool tool_succeeds(const char *const *words)
{
    g_auto(ToolResult) result = {0};
    return tool_run(words, &result, NULL) && result.succeeded;
}

bool is_inside_tool(void)
{
    return g_getenv(INSIDE_TOOL);
}
