/* Accesses that always share an address in an iteration, and so need only one check. */
#include "depprof/plugin/deps.h"

namespace deps
{

enum {
    WINDOW = 64 /* accesses that are searched, so that the time stays linear */
};

static MemoryAccess *access_of(Plan &plan, gimple *statement, AccessKind kind)
{
    auto first = plan.first_access.find(statement);
    for (size_t i = first == plan.first_access.end() ? SIZE_MAX : first->second;
         i < plan.accesses.size() && plan.accesses[i].statement == statement; i++)
        if (plan.accesses[i].operand && (plan.accesses[i].traits & SITE_ACCESS) == kind)
            return &plan.accesses[i];
    return nullptr;
}

static bool may_overlap(const MemoryAccess &left, const MemoryAccess &right)
{
    if (!left.operand || !right.operand)
        return left.slot == right.slot;
    return refs_may_alias_p(*left.operand, *right.operand, true);
}

static bool is_unchanged_between(const MemoryAccess &first, const MemoryAccess &second)
{
    if (first.epoch != second.epoch || &second < &first || &second - &first > WINDOW)
        return false;
    return std::none_of(&first + 1, &second, [&](const MemoryAccess &other) {
        return other.traits & ACCESS_WRITE && other.epoch == first.epoch &&
               may_overlap(first, other);
    });
}

bool is_unchanged_between(const Plan &plan, gimple *load, gimple *later)
{
    const MemoryAccess *first = access_of(const_cast<Plan &>(plan), load, ACCESS_READ);
    const MemoryAccess *second = access_of(const_cast<Plan &>(plan), later, ACCESS_READ);
    return first && second && is_unchanged_between(*first, *second);
}

static bool same_place(const Plan &plan, const MemoryAccess &left, const MemoryAccess &right)
{
    if (!left.operand || !right.operand)
        return left.slot == right.slot;
    return left.size == right.size && same_value(plan, *left.operand, *right.operand);
}

static void make_update(MemoryAccess &load, MemoryAccess &store, bool absorbs)
{
    store.traits |= ACCESS_UPDATE;
    store.read_place = load.place;
    if (absorbs)
        load.representative = &store;
}

static bool has_other_uses(tree value, gimple *user)
{
    use_operand_p use;
    gimple *only;
    return !single_imm_use(value, &use, &only) || only != user;
}

/* x = x + invariant, whatever else is done with the old value and the new. */
static void find_step(Plan &plan, MemoryAccess &store)
{
    tree sum = gimple_assign_rhs1(store.statement);
    gassign *addition = assignment_of(sum);
    if (!addition || (gimple_assign_rhs_code(addition) != PLUS_EXPR &&
                      gimple_assign_rhs_code(addition) != POINTER_PLUS_EXPR))
        return;
    tree old = gimple_assign_rhs1(addition), step = gimple_assign_rhs2(addition);
    auto is_invariant = [&](tree value) {
        return TREE_CODE(value) == SSA_NAME && store.home &&
               !is_inside(*store.home, SSA_NAME_DEF_STMT(value));
    };
    if (is_invariant(old))
        std::swap(old, step);
    bool is_fixed =
        !FLOAT_TYPE_P(TREE_TYPE(sum)) && (TREE_CODE(step) == INTEGER_CST || is_invariant(step));
    MemoryAccess *load = TREE_CODE(old) == SSA_NAME && is_fixed
                             ? access_of(plan, SSA_NAME_DEF_STMT(old), ACCESS_READ)
                             : nullptr;
    if (!load || gimple_bb(load->statement) != gimple_bb(store.statement) ||
        !same_place(plan, *load, store) || !is_unchanged_between(*load, store))
        return;
    /* Fortran counts a DO loop with a step by a variable of its own. */
    if (lang_GNU_Fortran() && store.home &&
        LOCATION_LINE(store.place) == LOCATION_LINE(store.home->keyword))
        add_fact(*store.home, store.naming.name, USE_COUNTER);
    store.traits |= SITE_STEP | REDUCE_ADD << SITE_OPERATOR_SHIFT;
    store.step = store.naming.whole.empty() ? step_operand(store.naming.name, TREE_TYPE(sum), step)
                                            : NO_OPERAND;
    make_update(*load, store,
                !has_other_uses(old, addition) && !has_other_uses(sum, store.statement));
}

static void find_accumulation(Plan &plan, MemoryAccess &load)
{
    Accumulation found = memory_reduction(plan, load.statement);
    MemoryAccess *store = found.store ? access_of(plan, found.store, ACCESS_WRITE) : nullptr;
    if (!store)
        return;
    uint32_t traits = found.operation << SITE_OPERATOR_SHIFT;
    /* In memory, not every value that enters a loop passes an access. */
    if (is_wider_than_truth(found, TREE_TYPE(*load.operand)))
        traits |= SITE_IRREDUCIBLE;
    load.traits |= traits;
    store->traits |= traits;
    add_value_checks(plan, found, load.statement, store->naming, store->place);
    make_update(load, *store,
                gimple_bb(load.statement) == gimple_bb(found.store) &&
                    is_unchanged_between(load, *store));
    for (gimple *other : found.other_loads)
        if (MemoryAccess *again = access_of(plan, other, ACCESS_READ))
            again->representative = &load;
}

void find_updates(Plan &plan)
{
    for (MemoryAccess &access : plan.accesses)
        if (access.operand && is_gimple_assign(access.statement) &&
            (access.traits & SITE_ACCESS) == ACCESS_WRITE)
            find_step(plan, access);
    for (MemoryAccess &access : plan.accesses)
        if (access.operand && access.is_checked() && gimple_assign_load_p(access.statement) &&
            (access.traits & SITE_ACCESS) == ACCESS_READ)
            find_accumulation(plan, access);
}

static bool is_plain(const MemoryAccess &access)
{
    return !site_operator(access.traits);
}

/* The profile will not see it, so the compiler reports it. */
static void list_dependence(const MemoryAccess &first, const MemoryAccess &second)
{
    if (!(first.traits & second.traits & SITE_REGULAR) || !first.operand)
        return;
    bool after_write = first.traits & ACCESS_WRITE;
    if (after_write && second.traits & ACCESS_READ)
        add_fact(*first.home, first.naming.name, 0, 0, "", DEPENDENCE_FLOW, first.place,
                 second.read_place);
    if (second.traits & ACCESS_WRITE)
        add_fact(*first.home, first.naming.name, 0, 0, "",
                 after_write ? DEPENDENCE_OUTPUT : DEPENDENCE_ANTI, first.place, second.place);
}

/*
 * After a write, nothing at its address can be exposed to another iteration or conflict with one
 * that the write does not. After a read, the same holds for reads.
 */
static void find_representative(const Plan &plan, MemoryAccess &access, MemoryAccess *oldest)
{
    for (MemoryAccess *earlier = &access; earlier-- != oldest;) {
        if (earlier->epoch != access.epoch || !earlier->is_checked() || !is_plain(*earlier) ||
            !dominated_by_p(CDI_DOMINATORS, gimple_bb(access.statement),
                            gimple_bb(earlier->statement)) ||
            !same_place(plan, *earlier, access))
            continue;
        if (earlier->traits & ACCESS_WRITE ||
            ((access.traits & SITE_ACCESS) == ACCESS_READ && is_plain(access))) {
            list_dependence(*earlier, access);
            access.representative = earlier;
        } else if (is_plain(access) &&
                   gimple_bb(access.statement) == gimple_bb(earlier->statement) &&
                   is_unchanged_between(*earlier, access)) {
            list_dependence(*earlier, access);
            make_update(*earlier, access, true);
        }
        return;
    }
}

void find_classes(Plan &plan)
{
    for (size_t i = 1; i < plan.accesses.size(); i++) {
        MemoryAccess &access = plan.accesses[i];
        if (access.is_checked() && !(access.traits & SITE_STEP) &&
            !is_gimple_call(access.statement))
            find_representative(plan, access, &access - std::min<size_t>(i, WINDOW));
    }
}

} // namespace deps
