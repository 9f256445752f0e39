/* Lists what the function does with memory, and filters out what can carry no dependence. */
#include "depprof/plugin/deps.h"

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
    local.born_in = common_loop(local.born_in, plan.home_of(statement));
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

static bool is_put_aside(gimple *statement, unsigned effort = 4)
{
    tree result = is_gimple_assign(statement) ? gimple_assign_lhs(statement) : nullptr;
    if (!result || gimple_assign_load_p(statement))
        return gimple_code(statement) == GIMPLE_PHI;
    if (TREE_CODE(result) != SSA_NAME)
        return POINTER_TYPE_P(TREE_TYPE(result));
    use_operand_p use;
    gimple *user;
    return is_users(SSA_NAME_VAR(result)) || !effort ||
           (single_imm_use(result, &use, &user) && is_put_aside(user, effort - 1));
}

static bool note_address(gimple *statement, tree base, tree, void *data)
{
    Plan &plan = *static_cast<Plan *>(data);
    if (!lang_GNU_Fortran() && is_put_aside(statement))
        plan.leaks.insert({get_base_address(base), plan.home_of(statement)});
    if (Local *local = note_mention(statement, base, data))
        local->escapes = true;
    return false;
}

void find_locals(Plan &plan)
{
    for (basic_block block : plan.blocks)
        for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at))
            if (!is_gimple_debug(gsi_stmt(at)) && !gimple_clobber_p(gsi_stmt(at)))
                walk_stmt_load_store_addr_ops(gsi_stmt(at), &plan, note_load, note_store,
                                              note_address);
    for (basic_block block : plan.blocks) {
        for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
            tree callee = is_gimple_call(gsi_stmt(at)) ? gimple_call_fndecl(gsi_stmt(at)) : nullptr;
            plan.uses_errno |= callee && name_of(callee) == "__errno_location";
        }
    }
    for (Local &local : plan.locals) {
        while (local.born_in && !is_declared_inside(local.variable, *local.born_in))
            local.born_in = local.born_in->outer;
        /* No loop that it outlives writes it. */
        local.is_filtered = !local.escapes && local.deepest_write <= depth_of(local.born_in) &&
                            (plan.techniques.filter || TREE_CODE(local.variable) == RESULT_DECL);
    }
}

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

static bool is_constant(tree base)
{
    return CONSTANT_CLASS_P(base) || TREE_CODE(base) == CONST_DECL ||
           (VAR_P(base) && is_global_var(base) && TREE_READONLY(base) && !TREE_THIS_VOLATILE(base));
}

namespace
{

struct Collector {
    Plan &plan;
    unsigned epoch = 0;
    location_t last_place = DECL_SOURCE_LOCATION(current_function_decl);

    MemoryAccess &add(gimple *statement, uint32_t traits, uint64_t size)
    {
        plan.first_access.insert({statement, plan.accesses.size()});
        MemoryAccess &access = plan.accesses.emplace_back();
        access.statement = statement;
        access.size = size;
        access.home = plan.home_of(statement);
        access.traits = traits | is_regular(access.home, statement) * SITE_REGULAR;
        access.epoch = epoch;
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
        auto local = plan.local_numbers.find(base);
        access.is_filtered = local != plan.local_numbers.end()
                                 ? plan.locals[local->second].is_filtered
                                 : plan.techniques.filter && is_constant(base);
        /* Each thread of a parallel loop would see another. */
        if (VAR_P(base) && DECL_THREAD_LOCAL_P(base))
            plan.hazards.emplace_back(statement, HAZARD_THREADS);
    }

    void add_slot(gimple *statement, tree value, AccessKind kind)
    {
        auto slot = plan.slots.find(SSA_NAME_VAR(value));
        if (slot == plan.slots.end())
            return;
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
            loop->hazards |= hazards_of_threading(plan, statement);
        Call call = classify_call(plan, statement);
        if (call.kind != CallKind::harmless) {
            find_pointers(plan, call);
            plan.calls.push_back(call);
            epoch = ++plan.serial;
        }
        add_memory(statement, gimple_call_lhs_ptr(statement), ACCESS_WRITE);
    }

    void add_statement(gimple *statement)
    {
        if (is_gimple_debug(statement) || gimple_clobber_p(statement))
            return;
        if (LOCATION_LOCUS(gimple_location(statement)) > BUILTINS_LOCATION)
            last_place = gimple_location(statement);
        ssa_op_iter iterator;
        tree value;
        FOR_EACH_SSA_TREE_OPERAND (value, statement, iterator, SSA_OP_USE)
            add_slot(statement, value, ACCESS_READ);
        if (gcall *call = dyn_cast<gcall *>(statement)) {
            add_call(call);
        } else if (gimple_assign_single_p(statement)) {
            if (!only_checks_status(statement))
                add_memory(statement, gimple_assign_rhs1_ptr(statement), ACCESS_READ);
            add_memory(statement, gimple_assign_lhs_ptr(statement), ACCESS_WRITE);
            add_described(statement);
        } else if (gasm *assembly = dyn_cast<gasm *>(statement)) {
            if (*gimple_asm_string(assembly) &&
                (gimple_asm_volatile_p(assembly) || gimple_vuse(assembly))) {
                plan.hazards.emplace_back(statement, HAZARD_ASSEMBLY);
                epoch = ++plan.serial;
            }
        }
        FOR_EACH_SSA_TREE_OPERAND (value, statement, iterator, SSA_OP_DEF)
            add_slot(statement, value, ACCESS_WRITE);
    }

    void add_described(gimple *statement)
    {
        tree address = gimple_assign_rhs1(statement);
        if (!lang_GNU_Fortran() || !gimple_store_p(statement) ||
            !POINTER_TYPE_P(TREE_TYPE(address)))
            return;
        Naming naming = name_target(plan, address, plan.home_of(statement));
        if (naming.variable && (TREE_CODE(type_of_variable(naming.variable)) == ARRAY_TYPE ||
                                is_allocatable(naming.variable)))
            plan.described.push_back({statement, naming});
    }
};

} // namespace

void find_accesses(Plan &plan)
{
    Collector collector{plan};
    std::vector<unsigned> last_epochs(last_basic_block_for_fn(cfun));
    for (basic_block block : plan.blocks) {
        collector.epoch = last_epochs[EDGE_PRED(block, 0)->src->index];
        for (edge in : block->preds)
            if (last_epochs[in->src->index] != collector.epoch || in->flags & EDGE_COMPLEX ||
                in->src->loop_father != block->loop_father)
                collector.epoch = 0;
        if (!collector.epoch)
            collector.epoch = ++plan.serial;
        for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at))
            collector.add_statement(gsi_stmt(at));
        last_epochs[block->index] = collector.epoch;
    }
    for (MemoryAccess &access : plan.accesses)
        if (access.home)
            access.home->accesses.push_back(&access);
    for (const Call &call : plan.calls) {
        if (call.home)
            call.home->is_straight = false;
        for (SourceLoop *loop = call.home; loop; loop = loop->outer)
            loop->calls |= call.kind != CallKind::library;
    }
    for (const Described &described : plan.described)
        if (SourceLoop *home = plan.home_of(described.statement))
            home->is_straight = false;
    for (auto [statement, hazard] : plan.hazards)
        if (SourceLoop *home = plan.home_of(statement))
            home->is_straight = false;
}

} // namespace deps
