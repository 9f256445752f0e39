/* Registers the dependence pass, and runs its steps on each function. plan.h has the overview. */
#include "depprof/plugin/pass.h"

#include "base/gcc/add_pass.h"
#include "depprof/plugin/steps.h"

namespace deps
{

static Techniques techniques;

static void analyze(Plan &plan)
{
    expand_min_max_calls();
    find_loops(plan);
    find_locals(plan);
    for (SourceLoop &loop : plan.loops)
        find_exits(plan, loop);
    /* Inner loops first, so that the outer ones know of the slots. */
    for (auto loop = plan.loops.rbegin(); loop != plan.loops.rend(); ++loop)
        classify_scalars(plan, *loop);
    find_accesses(plan);
    find_updates(plan);
    if (plan.techniques.classes)
        find_classes(plan);
}

static void run_pass()
{
    if (lookup_attribute("naked", DECL_ATTRIBUTES(cfun->decl)) || is_library_wrapper(cfun->decl))
        return;
    DECL_PURE_P(cfun->decl) = false;
    Plan plan;
    plan.techniques = techniques;
    analyze(plan);
    instrument(plan);
    loops_state_set(LOOPS_NEED_FIXUP);
    loop_optimizer_finalize();
    free_dominance_info(CDI_DOMINATORS);
    mark_virtual_operands_for_renaming(cfun);
    cleanup_tree_cfg(TODO_update_ssa);
}

} // namespace deps

void install_deps()
{
    using namespace deps;
    if (!plugin_option("deps"))
        return;
    std::string without = std::string(",") + (plugin_option("deps-without") ?: "") + ",";
    auto uses = [&](const char *name) {
        size_t found = without.find(std::string(",") + name + ",");
        if (found != std::string::npos)
            without.erase(found, strlen(name) + 1);
        return found == std::string::npos;
    };
    techniques = {uses("filter"), uses("classes"), uses("strides"), uses("inlining")};
    if (without.find_first_not_of(',') != std::string::npos)
        error("%<deps-without%> takes a list of filter, classes, strides and inlining");

    /* To prepare for LTO, GCC would discard what the front end knows of types and names. */
    flag_lto = nullptr;
    flag_generate_lto = false;

    register_roots();
    register_callback(PLUGIN_NAME, PLUGIN_ALL_IPA_PASSES_START, describe_sources, nullptr);
    register_callback(PLUGIN_NAME, PLUGIN_PRE_GENERICIZE, add_keyword_hints, nullptr);
    /* After the early warnings, which our hooks would disturb. */
    add_pass<gimple_opt_pass>(GIMPLE_PASS, run_pass, "nothrow", PASS_POS_INSERT_AFTER);
}
