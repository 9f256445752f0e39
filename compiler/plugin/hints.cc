/*
 * A hint has the line of its instruction, and those of the calls through which that was inlined.
 * The new build inlines other calls, so the two lists must agree only as far as both go.
 */
#include "compiler/plugin/hints.h"

enum {
    MAX_FOLDING_USERS = 2,
};

namespace
{

/* DWARF has only the plain name of a C++ function that is local to its file. */
struct LinePlace {
    LinePlace(tree function, location_t location)
    {
        uint32_t offset = LOCATION_LINE(location) - DECL_SOURCE_LINE(function);
        by_name =
            DECL_NAME(function) ? hint_place(IDENTIFIER_POINTER(DECL_NAME(function)), offset) : 0;
        by_symbol = DECL_ASSEMBLER_NAME_SET_P(function)
                        ? hint_place(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(function)), offset)
                        : 0;
    }

    uint32_t by_name, by_symbol;
};

} // namespace

static std::pair<const Hint *, const Hint *> all_hints()
{
    static size_t size;
    static const auto *first = static_cast<const Hint *>(
        plugin_option("hints") ? map_option_file("hints", &size) : nullptr);
    return {first, first + size / sizeof(Hint)};
}

bool has_hints()
{
    return all_hints().first != all_hints().second;
}

static std::vector<LinePlace> places_of(location_t location)
{
    std::vector<LinePlace> places;
    tree last = NULL_TREE;
    /* A part that GCC split from a function counts as that function. */
    auto add = [&](tree function) {
        function = DECL_ORIGIN(function);
        if (function != last || LOCATION_LINE(location) != DECL_SOURCE_LINE(function))
            places.emplace_back(function, location);
        last = function;
    };
    for (tree scope = LOCATION_BLOCK(location); scope && TREE_CODE(scope) == BLOCK;
         scope = BLOCK_SUPERCONTEXT(scope)) {
        tree origin =
            inlined_function_outer_scope_p(scope) ? BLOCK_ABSTRACT_ORIGIN(scope) : NULL_TREE;
        if (origin && TREE_CODE(origin) == FUNCTION_DECL) {
            add(origin);
            location = BLOCK_SOURCE_LOCATION(scope);
        }
    }
    add(current_function_decl);
    return places;
}

static bool agrees(const Hint &hint, const std::vector<LinePlace> &places)
{
    for (size_t i = 1; i < MIN(places.size(), HINT_PLACES) && hint.places[i]; i++)
        if (hint.places[i] != places[i].by_name && hint.places[i] != places[i].by_symbol)
            return false;
    return true;
}

/* Each hint counts once, however many of the locations are on its line. */
template <typename Filter>
static InstructionProfile sum_at(const std::vector<location_t> &locations, Filter is_wanted)
{
    std::set<const Hint *> found;
    auto [first, end] = all_hints();
    for (location_t location : locations) {
        if (LOCATION_LOCUS(location) == UNKNOWN_LOCATION || first == end)
            continue;
        std::vector<LinePlace> places = places_of(location);
        for (uint32_t own : {places[0].by_name, places[0].by_symbol}) {
            const Hint *hint = std::partition_point(
                first, end, [own](const Hint &each) { return each.places[0] < own; });
            for (; hint < end && hint->places[0] == own; hint++)
                if (is_wanted(hint->profile) && agrees(*hint, places))
                    found.insert(hint);
        }
    }
    InstructionProfile sum = {};
    for (const Hint *hint : found)
        hint_add(&sum, &hint->profile);
    return sum;
}

/* An instruction that both loads and computes has the line of the computation. */
static std::vector<location_t> locations_of_load(gimple *load)
{
    std::vector<location_t> locations;
    gimple *statement = load;
    do {
        locations.push_back(gimple_location(statement));
        tree value = is_gimple_assign(statement) ? gimple_assign_lhs(statement) : NULL_TREE;
        statement = value && TREE_CODE(value) == SSA_NAME ? single_user(value) : nullptr;
    } while (statement && !gimple_vuse(statement) && gimple_bb(statement) == gimple_bb(load) &&
             locations.size() <= MAX_FOLDING_USERS);
    return locations;
}

InstructionProfile hint_of_scattered(gimple *load)
{
    for (InstructionKind kind : {INSTRUCTION_PREFETCH, INSTRUCTION_LOAD}) {
        InstructionProfile sum =
            sum_at(locations_of_load(load), [kind](const InstructionProfile &each) {
                return each.kind == kind && instruction_is_scattered(&each);
            });
        if (sum.runs > 0)
            return sum;
    }
    return {};
}

int stride_of(gimple *load)
{
    HOST_WIDE_INT size = int_size_in_bytes(TREE_TYPE(gimple_assign_rhs1(load)));
    return (int)sum_at(locations_of_load(load),
                       [size](const InstructionProfile &each) {
                           return each.kind == INSTRUCTION_LOAD && each.size == size &&
                                  instruction_is_strided(&each);
                       })
        .stride;
}

bool load_stalls(gimple *statement)
{
    if (!gimple_assign_load_p(statement))
        return false;
    InstructionProfile hint = hint_of_scattered(statement);
    return instruction_stalls(&hint);
}

/* GCC gives a move the line of the test, or that of the assignment in an arm. */
InstructionProfile hint_of_moves(basic_block block, InstructionKind kind)
{
    std::vector<location_t> locations = {gimple_location(last_nondebug_stmt(block))};
    for (edge way : block->succs) {
        if (single_pred_p(way->dest) && single_succ_p(way->dest)) {
            if (gimple *last = last_nondebug_stmt(way->dest))
                locations.push_back(gimple_location(last));
            way = single_succ_edge(way->dest);
            for (gphi *phi : phis_of(way->dest))
                locations.push_back(gimple_phi_arg_location_from_edge(phi, way));
        }
    }
    return sum_at(locations, [kind](const InstructionProfile &each) { return each.kind == kind; });
}

/*
 * A line may hold several branches, as a macro does. So the line tells how much of a rarer outcome
 * history fails to predict, and the counts tell how rare that is here.
 */
InstructionProfile hint_of_test(basic_block block)
{
    InstructionProfile line =
        sum_at({gimple_location(last_nondebug_stmt(block))},
               [](const InstructionProfile &each) { return each.kind == INSTRUCTION_BRANCH; });
    double balance = MIN(share_of(EDGE_SUCC(block, 0)), share_of(EDGE_SUCC(block, 1)));
    line.missed = MIN(line.missed / MAX(instruction_balance(&line), 0.01), 1) * balance;
    for (InstructionKind kind : {INSTRUCTION_MOVE_IF_LESS, INSTRUCTION_MOVE_IF_EQUAL}) {
        InstructionProfile moves = hint_of_moves(block, kind);
        moves.missed = MIN(moves.missed, balance);
        if (instruction_is_unpredictable(&moves) && moves.missed > line.missed)
            line = moves;
    }
    return line;
}
