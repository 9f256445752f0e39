/*
 * Equivalence classes, after Yu and Li: of the accesses that always share an address in an
 * iteration, only one, the representative, is checked.
 *
 * An access gets a representative if an earlier one dominates it, lies in the same region, and has
 * the same address. The earlier one has then always run in the same iteration of every loop. If it
 * was a write, a later read sees a value of this iteration, and a later write conflicts with other
 * iterations exactly where the first does. If it was a read, the same holds for later reads. A read
 * and then a write become one update, which is checked at the write. So no dependence between
 * iterations is lost, though it is reported at the representative's position.
 */
#include "depprof/plugin/steps.h"

namespace deps
{

static const int WINDOW = 64; /* accesses that are searched, so that the time stays linear */

static bool may_overlap(const MemoryAccess &left, const MemoryAccess &right)
{
    if (!left.operand || !right.operand)
        return left.slot == right.slot;
    return refs_may_alias_p(*left.operand, *right.operand, true);
}

/* Whether `second` follows `first` with no store between that may touch the first one's memory. */
bool is_unchanged_between(const MemoryAccess *first, const MemoryAccess *second)
{
    if (!first || !second || first->region != second->region || second <= first ||
        second - first > WINDOW)
        return false;
    return std::none_of(first + 1, second, [&](const MemoryAccess &other) {
        return other.traits & ACCESS_WRITE && other.region == first->region &&
               may_overlap(*first, other);
    });
}

static bool same_operands(Plan &plan, tree left, tree right, unsigned effort)
{
    if (TREE_CODE(left) != TREE_CODE(right) || !EXPR_P(left))
        return false;
    if (TREE_CODE(left) != ADDR_EXPR && !types_compatible_p(TREE_TYPE(left), TREE_TYPE(right)))
        return false;
    for (int i = 0; i < TREE_OPERAND_LENGTH(left); i++)
        if (!same_value(plan, TREE_OPERAND(left, i), TREE_OPERAND(right, i), effort))
            return false;
    return true;
}

tree without_copies(tree value)
{
    while (TREE_CODE(value) == SSA_NAME && gimple_assign_ssa_name_copy_p(SSA_NAME_DEF_STMT(value)))
        value = gimple_assign_rhs1(SSA_NAME_DEF_STMT(value));
    return value;
}

static bool is_mathematical(Plan &plan, gimple *statement)
{
    gcall *call = dyn_cast<gcall *>(statement);
    return call && gimple_call_builtin_p(call, BUILT_IN_NORMAL) &&
           classify_call(plan, call).kind == CallKind::ignored &&
           (gimple_call_flags(call) & ECF_CONST || FLOAT_TYPE_P(gimple_call_return_type(call)));
}

/* Of values or of places in memory. Two loads are the same if no store can come between. */
bool same_value(Plan &plan, tree left, tree right, unsigned effort)
{
    if (!left || !right)
        return left == right;
    left = without_copies(left);
    right = without_copies(right);
    if (left == right || (CONSTANT_CLASS_P(left) && operand_equal_p(left, right, 0)))
        return true;
    if (TREE_CODE(left) != SSA_NAME || TREE_CODE(right) != SSA_NAME)
        return same_operands(plan, left, right, effort);
    gimple *first = SSA_NAME_DEF_STMT(left), *second = SSA_NAME_DEF_STMT(right);
    if (!effort || gimple_code(first) != gimple_code(second) ||
        gimple_num_ops(first) != gimple_num_ops(second) || gimple_has_volatile_ops(first) ||
        !types_compatible_p(TREE_TYPE(left), TREE_TYPE(right)))
        return false;
    if (is_gimple_assign(first) ? rhs_code(first) != rhs_code(second)
                                : !is_mathematical(plan, first))
        return false;
    for (unsigned i = 1; i < gimple_num_ops(first); i++)
        if (!same_value(plan, gimple_op(first, i), gimple_op(second, i), effort - 1))
            return false;
    if (!gimple_assign_load_p(first) || gimple_vuse(first) == gimple_vuse(second))
        return true;
    const MemoryAccess *a = access_of(plan, first, ACCESS_READ),
                       *b = access_of(plan, second, ACCESS_READ);
    return is_unchanged_between(a, b) || is_unchanged_between(b, a);
}

bool same_place(Plan &plan, const MemoryAccess &left, const MemoryAccess &right)
{
    if (!left.operand || !right.operand)
        return left.slot == right.slot;
    return left.size == right.size && same_value(plan, *left.operand, *right.operand);
}

void make_update(MemoryAccess &load, MemoryAccess &store, bool drops_load)
{
    gcc_assert(load.traits & ACCESS_READ && store.traits & ACCESS_WRITE);
    store.traits |= ACCESS_UPDATE;
    store.read_place = load.place;
    if (drops_load)
        load.representative = &store;
}

/* The run-time will not see the dependence between two of a class, so it becomes a fact. */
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

/* An access that accumulates stands for no other, because the run-time treats it differently. */
static void find_representative(Plan &plan, MemoryAccess &access, MemoryAccess *oldest)
{
    bool is_plain = !site_operator(access.traits);
    for (MemoryAccess *earlier = &access; earlier-- != oldest;) {
        if (earlier->region != access.region || !earlier->is_checked() ||
            site_operator(earlier->traits) ||
            !dominated_by_p(CDI_DOMINATORS, gimple_bb(access.statement),
                            gimple_bb(earlier->statement)) ||
            !same_place(plan, *earlier, access))
            continue;
        if (earlier->traits & ACCESS_WRITE || (access.kind() == ACCESS_READ && is_plain)) {
            list_dependence(*earlier, access);
            access.representative = earlier;
        } else if (is_plain && gimple_bb(access.statement) == gimple_bb(earlier->statement) &&
                   is_unchanged_between(earlier, &access)) {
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
