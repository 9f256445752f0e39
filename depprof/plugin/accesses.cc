/*
 * Lists the function's memory accesses and calls, and applies static filtering. An access is
 * filtered out if it cannot be one end of a dependence between iterations: it reads a constant, or
 * a local whose address is never taken and that no loop writes but those in which it starts afresh.
 */
#include "depprof/plugin/steps.h"

namespace deps
{

static bool is_local(tree base)
{
    return base && DECL_P(base) &&
           (VAR_P(base) ? !is_global_var(base) && !DECL_HARD_REGISTER(base)
                        : TREE_CODE(base) == PARM_DECL || TREE_CODE(base) == RESULT_DECL) &&
           !is_gimple_reg(base) && tree_fits_uhwi_p(DECL_SIZE_UNIT(base));
}

static Local *note_mention(gimple *statement, tree operand, void *data)
{
    Plan &plan = *static_cast<Plan *>(data);
    tree base = get_base_address(operand);
    if (!is_local(base))
        return nullptr;
    auto [entry, is_new] = plan.local_numbers.insert({base, plan.locals.size()});
    if (is_new)
        plan.locals.push_back({base, plan.home_of(statement)});
    Local &local = plan.locals[entry->second];
    local.declared_in = common_loop(local.declared_in, plan.home_of(statement));
    return &local;
}

static bool note_load(gimple *statement, tree, tree operand, void *data)
{
    note_mention(statement, operand, data);
    return false;
}

static bool note_store(gimple *statement, tree, tree operand, void *data)
{
    Plan &plan = *static_cast<Plan *>(data);
    if (Local *local = note_mention(statement, operand, data))
        local->deepest_write = std::max(local->deepest_write, depth_of(plan.home_of(statement)));
    Naming naming = name_memory(plan, operand, nullptr);
    for (SourceLoop *loop = plan.home_of(statement); loop && naming.whole.empty();
         loop = loop->outer)
        plan.stored.insert({identity_of(naming.variable), loop});
    return false;
}

/* Whether an address that the statement takes ends up in a pointer variable or in memory. */
static bool is_address_kept(gimple *statement, unsigned effort = 4)
{
    tree result = is_gimple_assign(statement) ? gimple_assign_lhs(statement) : nullptr;
    if (!result || gimple_assign_load_p(statement))
        return gimple_code(statement) == GIMPLE_PHI;
    if (TREE_CODE(result) != SSA_NAME)
        return POINTER_TYPE_P(TREE_TYPE(result));
    return is_user_variable(SSA_NAME_VAR(result)) || !effort ||
           (single_user(result) && is_address_kept(single_user(result), effort - 1));
}

static bool note_address(gimple *statement, tree base, tree, void *data)
{
    Plan &plan = *static_cast<Plan *>(data);
    if (!lang_GNU_Fortran() && is_address_kept(statement))
        plan.address_copies.insert({get_base_address(base), plan.home_of(statement)});
    if (Local *local = note_mention(statement, base, data))
        local->escapes = true;
    return false;
}

void find_locals(Plan &plan)
{
    for (basic_block block : plan.blocks) {
        for (gimple *statement : statements_of(block)) {
            if (!gimple_clobber_p(statement))
                walk_stmt_load_store_addr_ops(statement, &plan, note_load, note_store,
                                              note_address);
            plan.uses_errno |= is_gimple_call(statement) &&
                               name_of(gimple_call_fndecl(statement)) == "__errno_location";
        }
    }
    for (Local &local : plan.locals) {
        while (local.declared_in && !is_declared_inside(local.variable, *local.declared_in))
            local.declared_in = local.declared_in->outer;
        local.is_filtered = !local.escapes && local.deepest_write <= depth_of(local.declared_in) &&
                            (plan.techniques.filter || TREE_CODE(local.variable) == RESULT_DECL);
    }
}

/* What is really touched: all of a bit-field's unit. */
tree touched_memory(tree operand)
{
    if (TREE_CODE(operand) == WITH_SIZE_EXPR || TREE_CODE(operand) == BIT_FIELD_REF)
        return touched_memory(TREE_OPERAND(operand, 0));
    if (TREE_CODE(operand) != COMPONENT_REF || !DECL_BIT_FIELD_TYPE(TREE_OPERAND(operand, 1)))
        return operand;
    tree unit = DECL_BIT_FIELD_REPRESENTATIVE(TREE_OPERAND(operand, 1));
    return unit ? build3(COMPONENT_REF, TREE_TYPE(unit), TREE_OPERAND(operand, 0), unit,
                         TREE_OPERAND(operand, 2))
                : TREE_OPERAND(operand, 0);
}

struct AccessFinder {
    Plan &plan;
    unsigned region = 0;
    location_t last_place = DECL_SOURCE_LOCATION(current_function_decl);

    gimple *needs_other_hook(gimple *statement)
    {
        if (SourceLoop *home = plan.home_of(statement))
            home->has_only_accesses = false;
        return statement;
    }

    MemoryAccess &add(gimple *statement, uint32_t traits, uint64_t size)
    {
        plan.first_access.insert({statement, plan.accesses.size()});
        MemoryAccess &access = plan.accesses.emplace_back();
        access.statement = statement;
        access.size = size;
        access.home = plan.home_of(statement);
        access.traits = traits | is_regular(access.home, statement) * SITE_REGULAR;
        access.region = region;
        access.place = access.read_place = last_place;
        return access;
    }

    void add_memory(gimple *statement, tree *operand, uint32_t traits)
    {
        if (!*operand || !(REFERENCE_CLASS_P(*operand) || DECL_P(*operand)) ||
            is_gimple_reg(*operand))
            return;
        tree memory = touched_memory(*operand), base = get_base_address(memory),
             type = TREE_TYPE(memory);
        if (!base || TREE_CODE(base) == SSA_NAME || CONSTANT_CLASS_P(base) ||
            TREE_CODE(base) == CONST_DECL || (VAR_P(base) && DECL_HARD_REGISTER(base)) ||
            int_size_in_bytes(type) <= 0 || is_empty_type(type) ||
            !ADDR_SPACE_GENERIC_P(TYPE_ADDR_SPACE(type)))
            return;
        /* To write some bits is to keep the others. */
        if (memory != *operand && traits == ACCESS_WRITE)
            traits = ACCESS_UPDATE;
        MemoryAccess &access = add(statement, traits, int_size_in_bytes(type));
        access.operand = operand;
        access.naming = name_memory(plan, memory, access.home);
        access.traits |=
            FLOAT_TYPE_P(type) * SITE_FLOATING | POINTER_TYPE_P(type) * SITE_IRREDUCIBLE;
        bool is_constant =
            VAR_P(base) && is_global_var(base) && TREE_READONLY(base) && !TREE_THIS_VOLATILE(base);
        auto local = plan.local_numbers.find(base);
        access.is_filtered = local != plan.local_numbers.end()
                                 ? plan.locals[local->second].is_filtered
                                 : plan.techniques.filter && is_constant;
        /* Each thread of a parallel loop would see another. */
        if (VAR_P(base) && DECL_THREAD_LOCAL_P(base))
            plan.hazards.emplace_back(needs_other_hook(statement), HAZARD_THREADS);
    }

    void add_slot(gimple *statement, tree value, AccessKind kind)
    {
        auto slot = plan.slots.find(SSA_NAME_VAR(value));
        if (slot == plan.slots.end())
            return;
        /* A read that is sure to get a value of this same iteration can carry nothing. */
        gimple *definition = SSA_NAME_DEF_STMT(value);
        if (kind == ACCESS_READ && gimple_code(definition) != GIMPLE_PHI && gimple_bb(definition) &&
            plan.home_of(definition) == plan.home_of(statement))
            return;
        MemoryAccess &access =
            add(statement, kind | SITE_SCALAR_SLOT | slot->second.number << SITE_SLOT_SHIFT,
                sizeof(uint64_t));
        access.slot = slot->second.memory;
        access.naming = name_memory(plan, slot->first, access.home);
    }

    void add_call(gcall *statement)
    {
        for (unsigned i = 0; i < gimple_call_num_args(statement); i++)
            add_memory(statement, gimple_call_arg_ptr(statement, i), ACCESS_READ);
        for (SourceLoop *loop = plan.home_of(statement); loop; loop = loop->outer)
            loop->hazards |= uses_thread_state(plan, statement) ? +HAZARD_HIDDEN_STATE : 0;
        Call call = classify_call(plan, statement);
        if (call.kind != CallKind::ignored) {
            find_pointers(plan, call);
            plan.calls.push_back(call);
            needs_other_hook(statement);
            for (SourceLoop *loop = call.home; loop; loop = loop->outer)
                loop->calls |= call.kind != CallKind::library;
            region = ++plan.serial;
        }
        add_memory(statement, gimple_call_lhs_ptr(statement), ACCESS_WRITE);
    }

    void add_statement(gimple *statement)
    {
        if (gimple_clobber_p(statement))
            return;
        if (LOCATION_LOCUS(gimple_location(statement)) > BUILTINS_LOCATION)
            last_place = gimple_location(statement);
        for (tree value : operands_of(statement, SSA_OP_USE))
            add_slot(statement, value, ACCESS_READ);
        if (gcall *call = dyn_cast<gcall *>(statement)) {
            add_call(call);
        } else if (gimple_assign_single_p(statement)) {
            if (!only_checks_status(statement))
                add_memory(statement, gimple_assign_rhs1_ptr(statement), ACCESS_READ);
            add_memory(statement, gimple_assign_lhs_ptr(statement), ACCESS_WRITE);
            add_descriptor_store(statement);
        } else if (gasm *assembly = dyn_cast<gasm *>(statement)) {
            if (*gimple_asm_string(assembly) &&
                (gimple_asm_volatile_p(assembly) || gimple_vuse(assembly))) {
                plan.hazards.emplace_back(needs_other_hook(statement), HAZARD_ASSEMBLY);
                region = ++plan.serial;
            }
        }
        for (tree value : operands_of(statement, SSA_OP_DEF))
            add_slot(statement, value, ACCESS_WRITE);
    }

    void add_descriptor_store(gimple *statement)
    {
        tree address = gimple_assign_rhs1(statement);
        if (!lang_GNU_Fortran() || !gimple_store_p(statement) ||
            !POINTER_TYPE_P(TREE_TYPE(address)))
            return;
        Naming naming = name_pointee(plan, address, plan.home_of(statement));
        if (naming.variable && (TREE_CODE(type_of_variable(naming.variable)) == ARRAY_TYPE ||
                                is_allocatable(naming.variable)))
            plan.descriptor_stores.push_back({needs_other_hook(statement), naming});
    }
};

void find_accesses(Plan &plan)
{
    AccessFinder finder{plan};
    std::vector<unsigned> last_regions(last_basic_block_for_fn(cfun));
    for (basic_block block : plan.blocks) {
        /* A block continues a region if all its predecessors end in that, in the same loop. */
        finder.region = last_regions[EDGE_PRED(block, 0)->src->index];
        for (edge in : block->preds)
            if (last_regions[in->src->index] != finder.region || in->flags & EDGE_COMPLEX ||
                in->src->loop_father != block->loop_father)
                finder.region = 0;
        if (!finder.region)
            finder.region = ++plan.serial;
        for (gimple *statement : statements_of(block))
            finder.add_statement(statement);
        last_regions[block->index] = finder.region;
    }
    for (MemoryAccess &access : plan.accesses)
        if (access.home)
            access.home->accesses.push_back(&access);
}

MemoryAccess *access_of(Plan &plan, gimple *statement, AccessKind kind)
{
    auto first = plan.first_access.find(statement);
    for (size_t i = first == plan.first_access.end() ? SIZE_MAX : first->second;
         i < plan.accesses.size() && plan.accesses[i].statement == statement; i++)
        if (plan.accesses[i].operand && plan.accesses[i].kind() == kind)
            return &plan.accesses[i];
    return nullptr;
}

} // namespace deps
