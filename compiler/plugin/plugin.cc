/* Where GCC enters the plugin. */
#include "compiler/plugin/passes.h"
#include "depprof/plugin/pass.h"

#include <diagnostic-core.h>

__attribute__((visibility("default"))) int plugin_is_GPL_compatible;

static bool is_option(const char *key)
{
    for (const char *known :
         {"counts", "deps", "deps-without", "growth", "hints", "loops", "mark", "no-branch-free",
          "no-prefetch", "optimize", "receipt", "trust", "unit"})
        if (strcmp(key, known) == 0)
            return true;
    return false;
}

/*
 * Leaves out the configuration, whose paths conda rewrites in the headers but not in the compiler.
 * `pathprof cc` keeps a plugin for each configuration.
 */
static bool was_built_for(plugin_gcc_version loader)
{
    loader.configuration_arguments = gcc_version.configuration_arguments;
    return plugin_default_version_check(&loader, &gcc_version);
}

int plugin_init(plugin_name_args *plugin_info, plugin_gcc_version *version)
{
    if (!was_built_for(*version)) {
        error("%qs was built with the plugin headers of another GCC (%s of %s); install those "
              "of this one, and delete that file",
              plugin_info->full_name, gcc_version.basever, gcc_version.datestamp);
        return 1;
    }
    for (int i = 0; i < plugin_info->argc; i++)
        if (!is_option(plugin_info->argv[i].key))
            fatal_error(UNKNOWN_LOCATION,
                        "the pathprof plugin has no option %qs; see pathprof-cc(1)",
                        plugin_info->argv[i].key);
    plugin_arguments = plugin_info;
    install_deps();
    install_trust();
    install_superblocks();
    install_marks();
    install_counts();
    install_untrained();
    install_branch_free();
    install_prefetch();
    return 0;
}
