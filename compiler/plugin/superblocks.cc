/* Forms the profile's superblocks where they pay. docs/superblocks.md says where that is. */
#include "compiler/plugin/path_copy.h"

#include <predict.h>

extern "C" {
#include "compiler/plugin/mark_path.h"
}

enum {
    MAX_PATH_BLOCKS = 384,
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

class Former
{
  public:
    Former(Copier *its_copier, const Numbering &its_numbering)
        : copier(its_copier), numbering(its_numbering)
    {
    }

    void form_all(FactRange facts);

  private:
    void add_steps(FactRange facts, FactRange superblock);
    void explain(basic_block block, const char *reason);
    unsigned describe(unsigned first, unsigned end, Path *path);
    SuperblockPlan plan_for(Path *path, bool aloud);
    double follow(const Candidate &candidate, bool in_earnest);

    Copier *copier;
    const Numbering &numbering;
    auto_vec<FlowEdge> edges;
    auto_vec<Step> steps;
    hash_set<int_hash<int64_t, -1, -2>> explained;
};

void Former::add_steps(FactRange facts, FactRange superblock)
{
    uint32_t before = UINT32_MAX;
    for (const MarkFact *fact = superblock.begin; fact < superblock.end; fact++) {
        if (fact->block >= numbering.blocks.length())
            return;
        uint32_t route[MAX_BLOCKS_BETWEEN_MARKS];
        uint32_t length =
            mark_path_between(facts, edges.address(), edges.length(), before, fact->block, route);
        if (length == 0)
            steps.safe_push({nullptr, 0});
        for (uint32_t i = 0; i + 1 < length; i++)
            steps.safe_push({numbering.blocks[route[i]], (double)fact->count});
        steps.safe_push({numbering.blocks[fact->block], (double)fact->count});
        before = fact->block;
    }
}

/* Once for each place, though many superblocks may pass it. */
void Former::explain(basic_block block, const char *reason)
{
    dump_user_location_t place = place_of(block);
    if (dump_enabled_p() && !explained.add(place.get_location_t()))
        dump_printf_loc(MSG_MISSED_OPTIMIZATION, place, "pathprof: no superblock, because %s\n",
                        reason);
}

/* Takes the steps from `first` on, as far as they can be copied, and returns where it stopped. */
unsigned Former::describe(unsigned first, unsigned end, Path *path)
{
    basic_block head = steps[first].block, *tail = copier->tails.get(head);
    basic_block before = !tail && single_pred_p(head) ? single_pred(head) : nullptr;
    double reach = steps[first].count;
    /* The branch that leads here is the first thing that the path knows. */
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

SuperblockPlan Former::plan_for(Path *path, bool aloud)
{
    PathCode code = path->code();
    SuperblockPlan plan = superblock_plan(&code, copier->budget);
    const char *reason = nullptr;
    if (plan.verdict == PLAN_NOTHING_FOLDS)
        reason = "the path decides none of its branches";
    else if (plan.verdict == PLAN_TOO_LITTLE_GAIN)
        reason = "the branches that it would lose do not pay for the copy";
    else if (may_be_vectorized(path->blocks[plan.fork]->loop_father))
        reason = "the loop may be vectorized";
    if (reason && aloud)
        explain(path->blocks[plan.verdict == PLAN_MADE ? plan.fork : 0], reason);
    return reason ? SuperblockPlan{PLAN_TOO_LITTLE_GAIN, 0, 0, 0, 0, 0, 0} : plan;
}

/* Returns the gain of its best piece. Unless it is in earnest, nothing is changed. */
double Former::follow(const Candidate &candidate, bool in_earnest)
{
    double best_gain = 0;
    for (unsigned at = candidate.first; at < candidate.end && copier->budget > 0;) {
        if (!is_alive(steps[at].block) || !maybe_hot_count_p(cfun, as_count(steps[at].count))) {
            at++;
            continue;
        }
        Path path;
        unsigned end = describe(at, candidate.end, &path), length = path.blocks.length();
        SuperblockPlan plan = plan_for(&path, !in_earnest && length > 3);
        best_gain = MAX(best_gain, plan.gain);
        at = MAX(at + 1, plan.verdict == PLAN_MADE ? end + plan.last + 1 - length : end - 1);
        if (plan.verdict != PLAN_MADE || !in_earnest)
            continue;
        if (dump_enabled_p())
            dump_printf_loc(MSG_OPTIMIZED_LOCATIONS, place_of(path.blocks[plan.fork]),
                            "pathprof: superblock of %u blocks and %u statements, with %u branches "
                            "folded and %u guarded\n",
                            plan.last - plan.fork + 1, plan.size, plan.folded, plan.guarded);
        copier->copy(path, plan);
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
void Former::form_all(FactRange facts)
{
    numbering.list_edges(&edges);
    auto_vec<Candidate> candidates;
    FactRange all = facts_of_kind(facts, FACT_STEP);
    FOR_EACH_GROUP (some, all) {
        copier->prepare();
        unsigned first = steps.length();
        add_steps(facts, some);
        Candidate candidate = {first, steps.length(), 0};
        candidate.gain = follow(candidate, false);
        candidates.safe_push(candidate);
    }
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
    Numbering numbering;
    Copier copier;
    Former(&copier, numbering).form_all(facts_of_body(numbering.profiled_key));
    thread_dispatches(&copier, numbering);
    copier.finish();
}

void install_superblocks()
{
    if (growth_percent() > 0 && plugin_option("counts"))
        add_pass_over_functions("pathprof-superblocks", form_superblocks, "profile",
                                PASS_POS_INSERT_AFTER);
}
