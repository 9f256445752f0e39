/* The steps of the pass, and the hooks of loops, variables and accesses. */
#include "depprof/plugin/deps.h"

namespace deps
{

static Techniques techniques;

static void start_function(Plan &plan, Emitter &entry)
{
    tree work = thread_variable("work");
    entry.store(work, fold_build2(PLUS_EXPR, TREE_TYPE(work), work, word(plan.weight)));
    if (plan.loops.empty() && !cfun->calls_setjmp)
        return;
    plan.base_frame = entry.value(thread_variable("top"));
    for (SourceLoop &loop : plan.loops)
        loop.frame = entry.value(fold_build2(PLUS_EXPR, TREE_TYPE(work), plan.base_frame,
                                             word(loop.depth * sizeof(LoopFrame))));
}

static tree field_of(tree structure, size_t offset)
{
    tree pointer = build_pointer_type(TREE_TYPE(structure));
    return build2(MEM_REF, TREE_TYPE(structure), fold_convert(pointer, structure),
                  build_int_cst(pointer, offset));
}

static Emitter unless_skipped(Emitter &check, tree site, tree address)
{
    tree type = TREE_TYPE(address), countdown = field_of(site, offsetof(AccessSite, countdown));
    tree left = check.value(fold_build2(MINUS_EXPR, type, countdown, word(1)));
    check.store(countdown, left);
    tree offset =
        fold_build2(MINUS_EXPR, type, address, field_of(site, offsetof(AccessSite, skip_start)));
    return check.when(build2(BIT_IOR_EXPR, boolean_type_node,
                             build2(GE_EXPR, boolean_type_node, offset,
                                    field_of(site, offsetof(AccessSite, skip_size))),
                             build2(EQ_EXPR, boolean_type_node, left, word(0))),
                      true);
}

static void instrument_access(Plan &plan, MemoryAccess &access)
{
    gcall *call = dyn_cast<gcall *>(access.statement);
    Emitter before = Emitter::before(access.statement);
    tree address = before.value(address_of(access.slot ?: touched_memory(*access.operand)));
    std::vector<Emitter> places;
    /* A result is stored as the call returns, unless the callee builds it in place. */
    bool is_result = call && (access.traits & SITE_ACCESS) == ACCESS_WRITE;
    if (!is_result || gimple_call_return_slot_opt_p(call) || gimple_call_must_tail_p(call))
        places.push_back(before);
    if (is_result && !gimple_call_noreturn_p(call) && !gimple_call_must_tail_p(call))
        places.push_back(Emitter::after(call));

    static const char *const names[] = {"", "read", "write", "update"};
    for (auto place = places.rbegin(); place != places.rend(); ++place) {
        Emitter check = place->unless_quiet(plan, address);
        if (plan.techniques.inlining && access.home)
            check = unless_skipped(check, site_of(plan, access), address);
        if (plan.techniques.inlining && access.size <= 8 && pow2p_hwi(access.size))
            check.hook(names[access.traits & SITE_ACCESS] + std::to_string(access.size),
                       {address, site_of(plan, access)});
        else
            check.hook("access", {address, site_of(plan, access), word(access.size)});
    }
}

static void instrument_lifetime(const Plan &plan, const Local &local, basic_block entry)
{
    Emitter start = Emitter::at_start(local.born_in ? local.born_in->loop->header : entry);
    tree address = start.value(address_of(local.variable));
    start.unless_quiet(plan, address)
        .hook("lifetime_start", {address, DECL_SIZE_UNIT(local.variable)});
}

static void instrument_header(const Plan &plan, SourceLoop &loop)
{
    Emitter header = Emitter::at_start(loop.loop->header), skipped = header;
    if (plan.techniques.inlining) {
        header = header.when(fold_build2(NE_EXPR, boolean_type_node,
                                         field_of(loop.frame, offsetof(LoopFrame, skipping)),
                                         loop_code(&loop)),
                             false, &skipped);
        tree ticks = field_of(loop.frame, offsetof(LoopFrame, ticks));
        skipped.store(ticks, fold_build2(PLUS_EXPR, TREE_TYPE(ticks), ticks, word(1)));
    }
    header.hook("tick", {loop_code(&loop), loop.frame});
}

/* The block that stands for longjmp(), and holds no code. */
static bool is_dispatcher(basic_block block)
{
    return last_nondebug_stmt(block) &&
           gimple_call_internal_p(last_nondebug_stmt(block), IFN_ABNORMAL_DISPATCHER);
}

static void instrument_exits(Plan &plan)
{
    std::set<edge> done;
    std::set<basic_block> landings;
    std::vector<std::pair<SourceLoop *, edge>> exits;
    /* An outer loop comes first, and ends the inner ones with it. */
    for (SourceLoop &loop : plan.loops)
        for (edge exit : get_loop_exit_edges(loop.loop))
            if (done.insert(exit).second)
                exits.emplace_back(&loop, exit);
    for (auto [loop, exit] : exits) {
        auto known = loop->exits.find(exit);
        tree how = word(known == loop->exits.end() ? EXIT_EARLY : known->second);
        if (!(exit->flags & EDGE_COMPLEX)) {
            Emitter::on_edge(exit).hook("leave", {loop->frame, how, stack_top()});
        } else if (landings.insert(exit->dest).second && !is_dispatcher(exit->dest)) {
            SourceLoop *around = plan.by_number[exit->dest->loop_father->num];
            Emitter::at_start(exit->dest).hook("land", {around ? around->frame : plan.base_frame});
        }
    }
}

/* For `make bench`: its reads and its writes, at first and after each technique. */
static void print_statistics(const Plan &plan)
{
    unsigned counts[3][2] = {};
    for (const MemoryAccess &access : plan.accesses) {
        bool writes = access.traits & ACCESS_WRITE;
        counts[0][writes]++;
        counts[1][writes] += !access.is_filtered;
        counts[2][writes] += access.is_checked();
    }
    fprintf(stderr, "pathprof-sites %s %u %u %u %u %u %u\n", function_name(cfun), counts[0][0],
            counts[0][1], counts[1][0], counts[1][1], counts[2][0], counts[2][1]);
}

static void make_plan(Plan &plan)
{
    open_selections();
    find_loops(plan);
    find_locals(plan);
    for (SourceLoop &loop : plan.loops) {
        find_inductions(plan, loop);
        find_exits(plan, loop);
    }
    /* Inner loops first, so that the outer ones know of the slots. */
    for (auto loop = plan.loops.rbegin(); loop != plan.loops.rend(); ++loop)
        explain_scalars(plan, *loop);
    find_accesses(plan);
    find_updates(plan);
    if (plan.techniques.classes)
        find_classes(plan);
    if (plugin_option("deps-statistics"))
        print_statistics(plan);
}

static void instrument(Plan &plan)
{
    edge entry_edge = single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun));
    basic_block body = split_edge(entry_edge);
    Emitter entry = Emitter::on_edge(entry_edge);
    start_function(plan, entry);
    instrument_value_checks(plan);
    /* Backwards, since copying a loop renames its values in the code that follows. */
    for (auto block = plan.blocks.rbegin(); block != plan.blocks.rend(); ++block) {
        SourceLoop *loop = plan.by_number[(*block)->loop_father->num];
        if (plan.techniques.strides && loop && loop->loop->header == *block)
            add_range_version(plan, *loop);
    }
    instrument_exits(plan);
    free_dominance_info(CDI_DOMINATORS);

    /* Backwards, since splitting a block moves what follows. */
    for (auto access = plan.accesses.rbegin(); access != plan.accesses.rend(); ++access)
        if (access->is_checked())
            instrument_access(plan, *access);
    for (auto call = plan.calls.rbegin(); call != plan.calls.rend(); ++call)
        instrument_call(plan, *call);
    for (const Described &described : plan.described)
        instrument_described(plan, described);
    for (auto [statement, hazard] : plan.hazards)
        Emitter::before(statement).hook("hazard", {word(hazard), word(0)});
    for (const Local &local : plan.locals)
        if (!local.is_filtered)
            instrument_lifetime(plan, local, body);
    for (SourceLoop &loop : plan.loops)
        instrument_header(plan, loop);
    sign_returns();
}

static const pass_data description = {
    GIMPLE_PASS, "pathprof_deps", OPTGROUP_NONE, TV_NONE, PROP_ssa | PROP_cfg, 0, 0, 0, 0,
};

struct Pass : gimple_opt_pass {
    Pass() : gimple_opt_pass(description, g)
    {
    }

    unsigned execute(function *fun) override
    {
        if (lookup_attribute("naked", DECL_ATTRIBUTES(fun->decl)) || is_library_wrapper(fun->decl))
            return 0;
        DECL_PURE_P(fun->decl) = false;
        Plan plan;
        plan.techniques = techniques;
        make_plan(plan);
        instrument(plan);
        loops_state_set(LOOPS_NEED_FIXUP);
        loop_optimizer_finalize();
        free_dominance_info(CDI_DOMINATORS);
        mark_virtual_operands_for_renaming(fun);
        return TODO_update_ssa | TODO_cleanup_cfg;
    }
};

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

    /* To prepare for it, GCC would discard what the front end knows of types and names. */
    flag_lto = nullptr;
    flag_generate_lto = false;

    register_roots();
    register_callback(PLUGIN_NAME, PLUGIN_ALL_IPA_PASSES_START, announce_sources, nullptr);
    register_callback(PLUGIN_NAME, PLUGIN_PRE_GENERICIZE, mark_keywords, nullptr);
    /* After the early warnings, which our hooks would disturb. */
    register_pass_info position = {new Pass, "nothrow", 1, PASS_POS_INSERT_AFTER};
    register_callback(PLUGIN_NAME, PLUGIN_PASS_MANAGER_SETUP, nullptr, &position);
}
