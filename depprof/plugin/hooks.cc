/* Adds the hooks of loops, variables and accesses, and calls on the other files for the rest. */
#include "depprof/plugin/steps.h"

namespace deps
{

static void start_function(Plan &plan, Emitter &entry)
{
    tree work = thread_variable("work");
    entry.store(work, operate(PLUS_EXPR, work, word(plan.weight)));
    if (plan.loops.empty() && !cfun->calls_setjmp)
        return;
    plan.base_frame = entry.value(thread_variable("top"));
    for (SourceLoop &loop : plan.loops)
        loop.frame =
            entry.value(operate(PLUS_EXPR, plan.base_frame, word(loop.depth * sizeof(LoopFrame))));
}

static tree field_of(tree structure, size_t offset)
{
    tree pointer = build_pointer_type(TREE_TYPE(structure));
    return build2(MEM_REF, TREE_TYPE(structure), fold_convert(pointer, structure),
                  build_int_cst(pointer, offset));
}

/* See the last fields of AccessSite. */
static Emitter unless_skipped(Emitter &check, tree site, tree address)
{
    tree countdown = field_of(site, offsetof(AccessSite, countdown));
    tree left = check.value(operate(MINUS_EXPR, countdown, word(1)));
    check.store(countdown, left);
    tree offset = operate(MINUS_EXPR, address, field_of(site, offsetof(AccessSite, skip_start)));
    return check.when(
        operate(BIT_IOR_EXPR,
                operate(GE_EXPR, offset, field_of(site, offsetof(AccessSite, skip_size))),
                operate(EQ_EXPR, left, word(0))),
        true);
}

static void instrument_access(Plan &plan, MemoryAccess &access)
{
    gcall *call = dyn_cast<gcall *>(access.statement);
    Emitter before = Emitter::before(access.statement);
    tree address = before.value(address_of(access.slot ?: touched_memory(*access.operand)));
    std::vector<Emitter> places;
    /* A result is stored as the call returns, unless the callee builds it in place. */
    bool is_result = call && access.kind() == ACCESS_WRITE;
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
            check.hook(names[access.kind()] + std::to_string(access.size),
                       {address, site_of(plan, access)});
        else
            check.hook("access", {address, site_of(plan, access), word(access.size)});
    }
}

static void instrument_lifetime(const Plan &plan, const Local &local, basic_block entry)
{
    Emitter start = Emitter::at_start(local.declared_in ? local.declared_in->loop->header : entry);
    tree address = start.value(address_of(local.variable));
    start.unless_quiet(plan, address).hook("birth", {address, DECL_SIZE_UNIT(local.variable)});
}

static void instrument_header(const Plan &plan, SourceLoop &loop)
{
    Emitter header = Emitter::at_start(loop.loop->header), skipped = header;
    if (plan.techniques.inlining) {
        header = header.when(
            operate(NE_EXPR, field_of(loop.frame, offsetof(LoopFrame, skipping)), loop_code(&loop)),
            false, &skipped);
        tree ticks = field_of(loop.frame, offsetof(LoopFrame, ticks));
        skipped.store(ticks, operate(PLUS_EXPR, ticks, word(1)));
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

static Emitter emitter_for(const ValueCheck &check)
{
    basic_block block = gimple_bb(check.statement);
    if (!is_a<gphi *>(check.statement))
        return Emitter::after(check.statement);
    return block == block->loop_father->header
               ? Emitter::on_edge(loop_preheader_edge(block->loop_father))
               : Emitter::at_start(block);
}

static void instrument_value_checks(Plan &plan)
{
    if (plan.value_checks.empty())
        return;
    free_dominance_info(CDI_DOMINATORS);
    std::set<gimple *> done; /* a nest's loops share their steps */
    for (const ValueCheck &check : plan.value_checks) {
        if (!done.insert(check.statement).second)
            continue;
        tree site = new_site(plan, check.naming, SITE_VALUE_CHECK, plan.home_of(check.statement),
                             check.place, check.place);
        emitter_for(check).when(check.condition).hook("misfit", {site});
    }
    calculate_dominance_info(CDI_DOMINATORS);
}

void instrument(Plan &plan)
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
    for (const DescriptorStore &store : plan.descriptor_stores)
        instrument_descriptor_store(plan, store);
    for (auto [statement, hazard] : plan.hazards)
        Emitter::before(statement).hook("hazard", {word(hazard), word(0)});
    for (const Local &local : plan.locals)
        if (!local.is_filtered)
            instrument_lifetime(plan, local, body);
    for (SourceLoop &loop : plan.loops)
        instrument_header(plan, loop);
    sign_returns();
}

} // namespace deps
