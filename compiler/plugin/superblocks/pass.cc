/*
 * Forms superblocks. The profile gives each as a list of marks, which is completed to a list of
 * blocks. That is cut into pieces that can be copied, and the planner says of each what a copy
 * would gain. All are first planned without a change, and then formed in the order of their gains.
 *
 * Several superblocks from one head are its modes. If a guard at the head can tell a mode from the
 * others, it is copied whole, and a run that fails that guard meets the next mode's.
 */
#include "compiler/plugin/superblocks/duplicator.h"

#include <predict.h>

#include "compiler/plugin/function_counts.h"

/* Where fewer of a mode's runs stay on its path, another mode parts from it. */
static const double LEAST_STAYING = 0.9;

enum {
    MAX_PATH_BLOCKS = 384,
    MODE_DISCOUNT = 4, /* on the size of its copy, of which much folds away */
};

namespace
{

struct Step {
    basic_block block; /* null where the way is not known */
    double count;
};

struct Candidate {
    unsigned first, end; /* in the steps */
    double gain;
};

class SuperblockFormer
{
  public:
    SuperblockFormer(TailDuplicator *its_duplicator, const BlockNumbering &its_numbering)
        : duplicator(its_duplicator), numbering(its_numbering)
    {
    }

    void form_all(MarkCounts observed);

  private:
    void add_steps(MarkCounts observed, MarkCounts superblock);
    void explain(basic_block block, const char *reason);
    unsigned describe(unsigned first, unsigned end, GimplePath *path);
    SuperblockPlan plan_for(GimplePath *path, bool explains);
    void copy(const GimplePath &path, const SuperblockPlan &plan);
    basic_block last_tail_of(basic_block block);
    bool form_mode(const Candidate &candidate);
    double follow(const Candidate &candidate, bool copies);

    TailDuplicator *duplicator;
    const BlockNumbering &numbering;
    auto_vec<FlowEdge> edges;
    auto_vec<Step> steps;
    hash_set<int_hash<int64_t, -1, -2>> explained;
};

void SuperblockFormer::add_steps(MarkCounts observed, MarkCounts superblock)
{
    uint32_t before = UINT32_MAX;
    for (const MarkCount *step = superblock.begin; step < superblock.end; step++) {
        if (step->block >= numbering.blocks.length())
            return;
        uint32_t route[MAX_BLOCKS_BETWEEN_MARKS];
        uint32_t length = mark_routing_find_path(observed, edges.address(), edges.length(), before,
                                                 step->block, route);
        if (length == 0)
            steps.safe_push({nullptr, 0});
        for (uint32_t i = 0; i + 1 < length; i++)
            steps.safe_push({numbering.blocks[route[i]], (double)step->count});
        steps.safe_push({numbering.blocks[step->block], (double)step->count});
        before = step->block;
    }
}

/* It reports each source location once, though many superblocks may pass it. */
void SuperblockFormer::explain(basic_block block, const char *reason)
{
    dump_user_location_t place = place_of(block);
    if (dump_enabled_p() && !explained.add(place.get_location_t()))
        dump_printf_loc(MSG_MISSED_OPTIMIZATION, place, "pathprof: no superblock, because %s\n",
                        reason);
}

/* Takes the steps from `first` on, as far as they can be copied, and returns where it stopped. */
unsigned SuperblockFormer::describe(unsigned first, unsigned end, GimplePath *path)
{
    basic_block head = steps[first].block, *tail = duplicator->tails.get(head);
    basic_block before = !tail && single_pred_p(head) ? single_pred(head) : nullptr;
    double reach = steps[first].count;
    /* The outcome of the branch that leads to the head may decide later ones, so start there. */
    if (before && can_follow(before, head) && can_copy(before))
        path->append(before, MAX(reach, as_number(before->count)));
    path->append(tail ? *tail : head, reach);
    unsigned at = first + 1;
    for (; at < MIN(end, first + MAX_PATH_BLOCKS); at++) {
        basic_block last = path->blocks.last(), next = steps[at].block;
        if (!is_alive(next) || !can_copy(last) || !can_follow(last, next))
            break;
        /* An earlier superblock may have taken these runs already. */
        if (2 * as_number(find_edge(last, next)->count()) < steps[at].count)
            break;
        reach = MIN(reach, steps[at].count);
        path->append(next, reach);
    }
    return at;
}

SuperblockPlan SuperblockFormer::plan_for(GimplePath *path, bool explains)
{
    PathCode code = path->code();
    SuperblockPlan plan = superblock_plan(&code, duplicator->budget);
    const char *reason = nullptr;
    if (plan.verdict == PLAN_NOTHING_FOLDS)
        reason = "the path decides none of its branches";
    else if (plan.verdict == PLAN_TOO_LITTLE_GAIN)
        reason = "the branches that it would lose do not pay for the copy";
    else if (may_be_vectorized(path->blocks[plan.fork]->loop_father))
        reason = "the loop may be vectorized";
    if (reason && explains)
        explain(path->blocks[plan.verdict == PLAN_MADE ? plan.fork : 0], reason);
    return reason ? SuperblockPlan{PLAN_TOO_LITTLE_GAIN, 0, 0, 0, 0, 0, 0} : plan;
}

/* Where the block's own branch is now, behind the guards of earlier modes. */
basic_block SuperblockFormer::last_tail_of(basic_block block)
{
    while (basic_block *tail = duplicator->tails.get(block))
        block = *tail;
    return block;
}

void SuperblockFormer::copy(const GimplePath &path, const SuperblockPlan &plan)
{
    if (dump_enabled_p())
        dump_printf_loc(MSG_OPTIMIZED_LOCATIONS, place_of(path.blocks[plan.fork]),
                        "pathprof: superblock of %u blocks and %u statements, with %u branches "
                        "folded and %u guarded\n",
                        plan.last - plan.fork + 1, plan.size, plan.folded, plan.guarded);
    duplicator->copy(path, plan);
}

/*
 * It is planned as if only its own runs passed the first test, which is true if every branch at
 * which another mode parts is folded.
 */
bool SuperblockFormer::form_mode(const Candidate &candidate)
{
    basic_block head = steps[candidate.first].block;
    if (!is_alive(head) || !maybe_hot_count_p(cfun, as_count(steps[candidate.first].count)))
        return false;
    std::vector<Step> own = {{last_tail_of(head), steps[candidate.first].count}};
    for (unsigned at = candidate.first + 1;
         at < MIN(candidate.end, candidate.first + MAX_PATH_BLOCKS); at++) {
        basic_block last = own.back().block, next = steps[at].block;
        if (!is_alive(next) || !can_copy(last) || !can_follow(last, next) ||
            next->loop_father->header == next)
            break;
        own.push_back(steps[at]);
        if (single_succ_p(last) && last_tail_of(next) != next)
            own = {{last_tail_of(next), steps[at].count}};
    }
    GimplePath path;
    bool has_branched = false;
    for (const Step &step : own) {
        path.append(step.block, has_branched ? own.back().count
                                             : MAX(as_number(step.block->count), own.back().count));
        has_branched |= EDGE_COUNT(step.block->succs) > 1;
    }
    PathCode code = path.code();
    code.starts_at_first = true;
    SuperblockPlan plan = superblock_plan(&code, MODE_DISCOUNT * duplicator->budget);
    if (plan.verdict != PLAN_MADE || path.descriptions[plan.fork].decision != BRANCH_GUARDED ||
        may_be_vectorized(head->loop_father))
        return false;
    for (uint32_t i = 0; i + 1 < own.size(); i++)
        if (own[i + 1].count < LEAST_STAYING * own[i].count && i != plan.fork &&
            (i < plan.fork || i > plan.last || path.descriptions[i].decision != BRANCH_FOLDED))
            return false;
    plan.size /= MODE_DISCOUNT;
    copy(path, plan);
    return true;
}

/* Returns the gain of its best piece. Unless it `copies`, nothing is changed. */
double SuperblockFormer::follow(const Candidate &candidate, bool copies)
{
    double best_gain = 0;
    for (unsigned at = candidate.first; at < candidate.end && duplicator->budget > 0;) {
        if (!is_alive(steps[at].block) || !maybe_hot_count_p(cfun, as_count(steps[at].count))) {
            at++;
            continue;
        }
        GimplePath path;
        unsigned end = describe(at, candidate.end, &path), length = path.blocks.length();
        SuperblockPlan plan = plan_for(&path, !copies && length > 3);
        best_gain = MAX(best_gain, plan.gain);
        at = MAX(at + 1, plan.verdict == PLAN_MADE ? end + plan.last + 1 - length : end - 1);
        if (plan.verdict != PLAN_MADE || !copies)
            continue;
        copy(path, plan);
    }
    return best_gain;
}

int best_first(const void *left, const void *right)
{
    const auto *a = static_cast<const Candidate *>(left),
               *b = static_cast<const Candidate *>(right);
    return COMPARE(b->gain, a->gain) ?: COMPARE(a->first, b->first);
}

/* Superblocks overlap, and one that is formed cuts the others short, so the best go first. */
void SuperblockFormer::form_all(MarkCounts observed)
{
    numbering.list_edges(&edges);
    auto_vec<Candidate> candidates;
    MarkCounts all = mark_counts_of_kind(observed, COUNT_OF_STEP);
    FOR_EACH_GROUP (some, all) {
        duplicator->prepare();
        unsigned first = steps.length();
        add_steps(observed, some);
        if (steps.length() < first + 2)
            continue;
        /* The first of its steps only says that the way to it is not known. */
        Candidate candidate = {first + 1, steps.length(), 0};
        candidate.gain = follow(candidate, false);
        candidates.safe_push(candidate);
    }
    std::map<basic_block, unsigned> with_head;
    for (const Candidate &candidate : candidates)
        with_head[steps[candidate.first].block]++;
    for (Candidate &candidate : candidates)
        if (with_head[steps[candidate.first].block] > 1 && form_mode(candidate))
            candidate.gain = 0;
    candidates.qsort(best_first);
    for (const Candidate &candidate : candidates)
        if (candidate.gain > 0)
            follow(candidate, true);
}

} // namespace

static void form_superblocks()
{
    if (profile_status_for_fn(cfun) != PROFILE_READ || optimize_function_for_size_p(cfun) ||
        cfun->calls_setjmp || cfun->has_nonlocal_label)
        return;
    BlockNumbering numbering;
    TailDuplicator duplicator;
    SuperblockFormer(&duplicator, numbering).form_all(counts_of_function(current_function_decl));
    thread_dispatches(&duplicator, numbering);
    duplicator.finish();
}

void install_superblocks()
{
    if (growth_percent() > 0 && plugin_option("counts"))
        add_pass_over_functions("pathprof-superblocks", form_superblocks, "profile",
                                PASS_POS_INSERT_AFTER);
}
