/*
 * A profile may have several bodies under one name, from several releases. The body with the
 * function's checksum gives its counts as they are. Each other is matched block by block, and the
 * results add up. If that gives nothing, the counts by line may still fit.
 *
 * A function whose name the profiled program did not have may be an old one that was renamed or
 * moved. The candidates are the sampled functions that had its name in another file, or its
 * checksum, or were in its file. None may be defined in this file any more, so this waits until all
 * functions have been seen. The most similar pairs are taken first.
 */
#include "compiler/plugin/function_counts.h"

#include "compiler/plugin/receipt.h"
#include "compiler/plugin/signature.h"

extern "C" {
#include "compiler/plugin/stale/translation.h"
}

/* Of the old counts, that must find a place for the result to be used. */
static const double LEAST_SHARE_BY_BLOCKS = 0.5, LEAST_SHARE_BY_LINES = 0.8;
/* Of the blocks of two functions with different names. */
static const double LEAST_SIMILARITY = 0.7, LEAST_SIMILARITY_OF_PART = 0.5;
/* A file must have lost this share of the whole profile, so at most 100 files say so. */
static const double SHARE_WORTH_A_NOTICE = 0.01;

enum {
    /* With the entry and the exit. Smaller functions are too often alike by chance. */
    LEAST_BLOCKS_OF_RENAMED = 5,
    /* So many blocks are not alike by chance. They may be one part of a function that was divided.
     */
    LEAST_BLOCKS_OF_PART = 20,
    MAX_NAMESAKES_OR_TWINS = 16,   /* more cannot be told apart */
    MAX_BLOCKS_COMPARED = 1 << 20, /* in one file's search for old names */
};

namespace
{

struct NewFunction {
    tree function;
    MarkCountList signature;
};

struct Renaming {
    double similarity;
    const NewFunction *current;
    FunctionKey old;
    bool may_be_part;
};

} // namespace

static std::map<tree, MarkCountList> counts_by_function;
static std::vector<NewFunction> new_functions;
static std::set<uint32_t> names_in_file;
static std::map<uint32_t, uint32_t> new_names; /* by the old ones */

/* Of the functions that have changed since they were profiled. */
static struct {
    unsigned count;
    double weight, most_weight;
    const char *heaviest;
} lost;

template <typename... Values>
static void explain(bool is_good, const char *format, Values... values)
{
    if (dump_enabled_p())
        dump_printf_loc(is_good ? MSG_OPTIMIZED_LOCATIONS : MSG_MISSED_OPTIMIZATION,
                        dump_user_location_t::from_function_decl(current_function_decl), format,
                        cgraph_node::get(current_function_decl)->name(), values...);
}

static size_t block_count_of(MarkCounts signature)
{
    MarkCounts blocks = mark_counts_of_kind(signature, SIGNATURE_BLOCK);
    return blocks.end - blocks.begin;
}

/* Superblocks are numbered anew, so that those of two bodies stay apart. */
static void add_counts(MarkCounts added)
{
    MarkCountList &counts = counts_by_function[current_function_decl];
    MarkCounts steps = mark_counts_of_kind(counts, COUNT_OF_STEP);
    uint32_t first_superblock = steps.begin < steps.end ? steps.end[-1].from + 1 : 0;
    for (const MarkCount *each = added.begin; each < added.end; each++)
        if (mark_is_counted(each))
            counts.push_back({0, each->kind,
                              each->from + (each->kind == COUNT_OF_STEP ? first_superblock : 0),
                              each->to, each->block, each->count});
    counts.sort_and_merge();
}

/* Returns the share that was taken. */
static double add_translation(Translation translation, double least_share)
{
    bool fits = translation.share > 0 && translation.share >= least_share;
    if (fits)
        add_counts({translation.records, translation.records + translation.count});
    free(translation.records);
    return fits ? translation.share : 0;
}

static double add_by_blocks(MarkCounts old, MarkCounts signature, double least_share)
{
    if (block_count_of(old) == 0)
        return 0;
    BlockMatching matching = stale_match_blocks(old, signature);
    Translation translation = stale_counts_by_blocks(old, signature, &matching);
    free(matching.new_number);
    double share = add_translation(translation, least_share);
    if (share > 0)
        receipt_note(old.begin->function, MATCH_BLOCKS, share);
    return share;
}

static void note_loss(double weight)
{
    if (weight <= 0 || is_in_many_files(current_function_decl))
        return;
    lost.count++;
    lost.weight += weight;
    if (weight > lost.most_weight) {
        lost.most_weight = weight;
        lost.heaviest = xstrdup(cgraph_node::get(current_function_decl)->name());
    }
}

/* A file that was not profiled may define a name that was, as a stub for a tool does. */
static void report_losses()
{
    const char *unit = plugin_option("unit");
    double share = lost.weight / MAX(profile_weight(), 1);
    if (share >= SHARE_WORTH_A_NOTICE && (!unit || *unit))
        fnotice(
            stderr,
            "pathprof: %s: %.0f%% of the profile's weight is lost, because %s%s not as profiled; "
            "record a build of this source with this compiler and these options\n",
            main_input_filename, 100 * share, lost.heaviest,
            lost.count > 1 ? " and other functions are" : " is");
}

/* `others` are the bodies of the function's name that ran, but for the one that it has now. */
static void add_other_bodies(const BlockNumbering &numbering, const std::vector<MarkCounts> &others,
                             bool has_own)
{
    MarkCountList signature = signature_of(numbering);
    std::vector<FunctionKey> unmatched;
    double all = 0, placed = 0, by_lines = 0;
    for (MarkCounts body : others) {
        double share = add_by_blocks(body, signature, LEAST_SHARE_BY_BLOCKS);
        all += mark_counts_weight(body);
        placed += share * mark_counts_weight(body);
        if (share == 0)
            unmatched.push_back(body.begin->function);
    }
    if (!has_own && placed == 0) {
        bool blocks_differ = block_count_of(others.front()) > 0;
        FunctionKey name = function_key(key_name_hash(numbering.profiled_key), 0);
        MarkCounts lines = mark_counts_of_kind(mark_counts_of_body(name), COUNT_OF_LINE);
        by_lines = add_translation(
            stale_counts_by_lines(lines, lines_of(numbering), signature, blocks_differ),
            LEAST_SHARE_BY_LINES);
        placed = by_lines * all;
    }
    for (FunctionKey key : unmatched)
        receipt_note(key, MATCH_LINES, by_lines);
    if (has_own)
        return;
    note_loss(all - placed);
    if (placed > 0) {
        explain(
            true,
            "pathprof: %s has changed since it was profiled, and gets %d%% of its counts by %s\n",
            (int)__builtin_round(100 * placed / all), by_lines > 0 ? "lines" : "blocks");
        return;
    }
    explain(false, "pathprof: %s has changed since it was profiled, and gets no counts\n");
}

static void find_counts()
{
    BlockNumbering numbering;
    names_in_file.insert(key_name_hash(numbering.profiled_key));
    MarkCounts named = mark_counts_of_name(current_function_decl);
    if (named.begin == named.end && !MAIN_NAME_P(DECL_NAME(current_function_decl)))
        new_functions.push_back({current_function_decl, signature_of(numbering)});
    std::vector<MarkCounts> others;
    bool has_own = false;
    FOR_EACH_BODY (body, named) {
        if (mark_counts_weight(body) == 0)
            continue;
        if (body.begin->function != numbering.profiled_key) {
            others.push_back(body);
            continue;
        }
        has_own = true;
        add_counts(body);
        receipt_note(numbering.profiled_key, MATCH_SAME, 1);
    }
    if (!others.empty())
        add_other_bodies(numbering, others, has_own);
}

/* Then it has not moved: it is in one of several files of that name, which was never sampled. */
static bool has_static_namesake(const NewFunction &current, uint32_t file)
{
    uint32_t name = current.signature.front().from;
    FOR_EACH_COUNT (entry, mark_counts_of_body(index_key(name)), INDEX_ENTRY) {
        MarkCounts old = mark_counts_of_body(function_key(entry->from, entry->to));
        FOR_EACH_COUNT (names, old, SIGNATURE_NAMES)
            if (names->to == file && entry->from != name && !TREE_PUBLIC(current.function))
                return true;
    }
    return false;
}

static void add_renamings(const NewFunction &current, std::vector<Renaming> *found)
{
    static size_t compared;
    const MarkCount &names = current.signature.front();
    size_t size = block_count_of(current.signature);
    uint32_t file = file_name_hash_of(profiled_file_name());
    if (has_static_namesake(current, file))
        return;
    for (uint32_t hash : {names.from, (uint32_t)names.function, file}) {
        if (hash != names.from && size < LEAST_BLOCKS_OF_RENAMED)
            return;
        MarkCounts entries = mark_counts_of_body(index_key(hash));
        if (hash != file && entries.end - entries.begin > MAX_NAMESAKES_OR_TWINS)
            continue;
        FOR_EACH_COUNT (entry, entries, INDEX_ENTRY) {
            if (compared++ > MAX_BLOCKS_COMPARED)
                return;
            FunctionKey key = function_key(entry->from, entry->to);
            MarkCounts old =
                names_in_file.count(entry->from) ? MarkCounts{} : mark_counts_of_body(key);
            size_t old_size = block_count_of(old);
            if (old_size == 0 || (size < LEAST_BLOCKS_OF_PART && old_size > 2 * size))
                continue;
            compared += size + old_size;
            BlockMatching matching = stale_match_blocks(old, current.signature);
            free(matching.new_number);
            double similarity = matching_similarity(&matching);
            bool is_part = matching.alike >= LEAST_BLOCKS_OF_PART &&
                           matching.alike >= LEAST_SIMILARITY_OF_PART * matching.new_size;
            if (similarity >= LEAST_SIMILARITY || is_part)
                found->push_back({similarity + (hash == names.from), &current, key, is_part});
        }
    }
}

static void follow_renamings()
{
    std::vector<Renaming> found;
    for (const NewFunction &each : new_functions)
        add_renamings(each, &found);
    std::stable_sort(found.begin(), found.end(), [](const Renaming &a, const Renaming &b) {
        return a.similarity > b.similarity;
    });
    for (const Renaming &each : found) {
        tree function = each.current->function;
        if (counts_by_function.count(function) ||
            (!new_names.emplace(key_name_hash(each.old), target_hash_of(function)).second &&
             !each.may_be_part))
            continue;
        push_cfun(DECL_STRUCT_FUNCTION(function));
        MarkCounts bodies = mark_counts_of_hash(all_mark_counts(), key_name_hash(each.old));
        FOR_EACH_BODY (body, bodies)
            add_by_blocks(body, each.current->signature,
                          each.may_be_part ? 0 : LEAST_SHARE_BY_BLOCKS);
        if (counts_by_function.count(function))
            explain(true, "pathprof: %s was renamed or moved, and gets its old counts\n");
        pop_cfun();
    }
    new_functions.clear();
}

static void rename_call_targets()
{
    for (auto &function : counts_by_function) {
        for (MarkCount &each : function.second)
            if (each.kind == COUNT_OF_CALL && new_names.count(each.to))
                each.to = new_names[each.to];
        function.second.sort_and_merge();
    }
}

static void finish_search()
{
    follow_renamings();
    if (!new_names.empty())
        rename_call_targets();
    report_losses();
    receipt_finish();
}

void install_function_counts(const char *next_pass)
{
    add_pass_over_functions("pathprof-match", find_counts, next_pass, PASS_POS_INSERT_BEFORE,
                            finish_search);
}

MarkCounts counts_of_function(tree function)
{
    auto found = counts_by_function.find(function);
    return found == counts_by_function.end() ? MarkCounts{} : found->second;
}

bool was_sampled(tree function)
{
    return counts_by_function.count(function) ||
           mark_counts_show_a_run(mark_counts_of_name(function));
}
