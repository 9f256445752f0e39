#include "compiler/plugin/blocks.h"

#include <file-prefix-map.h>
#include <sys/mman.h>
#include <toplev.h>

static void add_text(inchash::hash &hash, const char *text)
{
    hash.add(text, strlen(text));
}

static bool may_have_namesakes(tree function)
{
    return !TREE_PUBLIC(function) || MAIN_NAME_P(DECL_NAME(function));
}

uint32_t unit_of(tree function)
{
    static const uint32_t unit = unit_hash_of_source(remap_debug_filename(get_src_pwd()),
                                                     remap_debug_filename(main_input_filename));
    return may_have_namesakes(function) ? unit : 0;
}

static uint32_t name_hash_of(tree function, const char *file)
{
    return name_hash(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(function)),
                     may_have_namesakes(function) ? file : "");
}

uint32_t bare_name_hash_of(tree function)
{
    return name_hash(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(function)), "");
}

uint32_t file_name_hash_of(const char *path)
{
    return name_hash("", path);
}

/* The source may have had another name in the profiled build. */
static const char *profiled_unit()
{
    const char *unit = plugin_option("unit");
    return unit && *unit ? unit : nullptr;
}

/* Marks hash the very bytes of the file's name, which a profile may spell otherwise. */
const char *profiled_file_name()
{
    static const bool was_renamed =
        profiled_unit() &&
        unit_hash(lbasename(profiled_unit())) != unit_hash(lbasename(main_input_filename));
    return was_renamed ? profiled_unit() : main_input_filename;
}

uint32_t target_hash_of(tree function)
{
    return name_hash_of(function, profiled_file_name());
}

/* The export adds the unit's hash only to names that several source files of one name define. */
static uint32_t profiled_name_hash_of(tree function)
{
    uint32_t hash = target_hash_of(function);
    if (!may_have_namesakes(function) || !plugin_option("counts"))
        return hash;
    uint32_t own =
        namesake_hash(hash, profiled_unit() ? unit_hash(profiled_unit()) : unit_of(function));
    MarkCounts counts = mark_counts_of_hash(all_mark_counts(), own);
    return counts.begin < counts.end ? own : hash;
}

/* A call's arguments are left out: one is often __LINE__, which any edit above it changes. */
static void add_statement(inchash::hash &hash, const gimple *statement)
{
    enum gimple_code code = gimple_code(statement);
    if (code == GIMPLE_CALL) {
        tree callee = gimple_call_fndecl(statement);
        add_text(hash, callee && DECL_NAME(callee) ? IDENTIFIER_POINTER(DECL_NAME(callee)) : "*");
    } else if (code == GIMPLE_COND || (code == GIMPLE_ASSIGN && !gimple_clobber_p(statement))) {
        hash.add_int(statement->subcode);
        for (unsigned i = 0; i < gimple_num_ops(statement); i++) {
            tree operand = gimple_op(statement, i);
            if (operand && TREE_CODE(operand) == INTEGER_CST)
                hash.add_hwi(TREE_INT_CST_ELT(operand, 0));
        }
    }
}

void MarkCountList::sort_and_merge()
{
    resize(mark_counts_merge(data(), size()));
}

BlockNumbering::BlockNumbering()
{
    auto_vec<int> order;
    order.safe_grow(n_basic_blocks_for_fn(cfun));
    int count = pre_and_rev_post_order_compute_fn(cfun, nullptr, order.address(), false);
    blocks.safe_push(ENTRY_BLOCK_PTR_FOR_FN(cfun));
    blocks.safe_push(EXIT_BLOCK_PTR_FOR_FN(cfun));
    for (int i = 0; i < count; i++)
        blocks.safe_push(BASIC_BLOCK_FOR_FN(cfun, order[i]));
    numbers.safe_grow_cleared(last_basic_block_for_fn(cfun));
    for (unsigned i = 0; i < blocks.length(); i++)
        numbers[blocks[i]->index] = i;

    inchash::hash checksum, without_callees;
    for (basic_block block : blocks) {
        for (edge way : block->succs)
            checksum.add_int(2 * numbers[way->dest->index] + !!(way->flags & EDGE_TRUE_VALUE));
        without_callees.add_int(EDGE_COUNT(block->succs));
        for (gimple *statement : statements_of(block)) {
            add_statement(checksum, statement);
            gcall *call = dyn_cast<gcall *>(statement);
            if (call)
                without_callees.add_int(gimple_call_num_args(call));
            else
                add_statement(without_callees, statement);
            if (call && !gimple_call_fndecl(call) && !gimple_call_internal_p(call))
                indirect_calls.safe_push(call);
        }
    }
    key = function_key(name_hash_of(current_function_decl, main_input_filename), checksum.end());
    profiled_key = function_key(profiled_name_hash_of(current_function_decl), checksum.end());
    shape = without_callees.end();
}

void BlockNumbering::list_edges(vec<FlowEdge> *edges) const
{
    for (basic_block block : blocks)
        for (edge way : block->succs)
            edges->safe_push({numbers[block->index], numbers[way->dest->index], share_of(way), 0});
}

double as_number(profile_count count)
{
    return count.initialized_p() ? (double)count.to_gcov_type() : 0;
}

profile_count as_count(double count)
{
    return profile_count::from_gcov_type((gcov_type)__builtin_ceil(count));
}

profile_probability as_probability(double share)
{
    const gcov_type steps = 1 << 24;
    return profile_probability::probability_in_gcov_type(
        (gcov_type)__builtin_ceil(MIN(share, 1) * steps), steps);
}

double share_of(edge way)
{
    return way->probability.initialized_p()
               ? (double)way->probability.to_reg_br_prob_base() / REG_BR_PROB_BASE
               : 1.0 / EDGE_COUNT(way->src->succs);
}

const void *map_option_file(const char *option, size_t *size)
{
    const char *path = plugin_option(option);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status = {};
    void *start = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0)
        start = mmap(nullptr, MAX(status.st_size, 1), PROT_READ, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED)
        fatal_error(UNKNOWN_LOCATION, "cannot read the %s in %qs: %m", option, path);
    close(fd);
    *size = status.st_size;
    return start;
}

static MarkCounts whole_file()
{
    static size_t size;
    static const void *start = map_option_file("counts", &size);
    return mark_counts_at(start, size / sizeof(MarkCount));
}

uint64_t profile_peak()
{
    return whole_file().begin->count;
}

double profile_weight()
{
    return (double)whole_file().begin->function;
}

MarkCounts all_mark_counts()
{
    return {whole_file().begin + 1, whole_file().end};
}

MarkCounts mark_counts_of_body(FunctionKey key)
{
    return mark_counts_of_functions(all_mark_counts(), key, key);
}

MarkCounts mark_counts_of_name(tree function)
{
    return mark_counts_of_hash(all_mark_counts(), profiled_name_hash_of(function));
}

namespace
{

struct PassOverFunctions : simple_ipa_opt_pass {
    PassOverFunctions(const pass_data &data, void (*each)(), void (*last)())
        : simple_ipa_opt_pass(data, g), visit(each), finish(last)
    {
    }

    bool gate(function *) override
    {
        return !in_lto_p && !seen_error();
    }

    unsigned execute(function *) override
    {
        cgraph_node *node = nullptr;
        FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node) {
            function *body = DECL_STRUCT_FUNCTION(node->decl);
            if (!body || !body->cfg || !opt_for_fn(node->decl, optimize))
                continue;
            push_cfun(body);
            visit();
            pop_cfun();
        }
        if (finish)
            finish();
        return 0;
    }

    void (*visit)();
    void (*finish)();
};

} // namespace

void add_pass_over_functions(const char *name, void (*visit)(), const char *neighbour,
                             pass_positioning_ops side, void (*finish)())
{
    pass_data data = {SIMPLE_IPA_PASS, name, OPTGROUP_IPA, TV_PLUGIN_RUN, 0, 0, 0, 0, 0};
    register_pass_info place = {new PassOverFunctions(data, visit, finish), neighbour, 1, side};
    register_callback(PLUGIN_NAME, PLUGIN_PASS_MANAGER_SETUP, nullptr, &place);
}
