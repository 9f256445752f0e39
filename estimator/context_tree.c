/*
 * THE TREE. A context is a sequence of steps that occurs in the samples. Each site has an empty
 * context, whose probabilities are the shares of the site's flow. A context's children append one
 * step, and its suffix link drops the first. To take a step, a path goes to the child for that
 * step, after following suffix links until there is one, as in the Aho-Corasick automaton. So a
 * path's context is always the longest end of it that the tree can supply.
 *
 * The steps that can come after a context are its outcomes. Those that a sample does show after it
 * are its extensions, and only those can lead to a child.
 *
 * A child is made when a search first reaches it, by splitting an interval of the suffix array. The
 * cost thus follows the hot paths, and not the millions of paths that a program has.
 *
 * THE PROBABILITIES. Write a context as xh: its oldest step x, and its suffix h. Counting the
 * outcomes e after xh alone would be noisy, and would waste every occurrence of h that begins a
 * sample, where the step before h is not known. With short samples those are much of the evidence.
 * So P(e | xh) starts from P(e | h), and is corrected by how much commoner e is after xh than after
 * ?h, which is h with any known step before it:
 *
 *     P(e | xh) is proportional to P(e | h) * (1 - t + t * f(e | xh) / f(e | ?h))
 *
 * The f are observed frequencies. The weight t, from 0 to 1, is n / (n + 1) for n occurrences of
 * xh, times the posterior probability that x matters to the branch at all.
 *
 * WHY IT IS SOUND. A frequency counts only occurrences that go on to show the outcome. So a sample
 * that ends early, at its depth or at code that look-ahead cannot follow, counts against no
 * outcome. Where samples are long, nearly every h has a known step before it, and P(e | h) tends to
 * f(e | ?h). With enough of them, either t tends to 1, or x does not matter and the ratio tends
 * to 1. In both cases P(e | xh) tends to f(e | xh), so a path's count tends to what the samples
 * show directly. A correlation across more steps than any sample holds is beyond the model.
 *
 * INVARIANTS. A context has its suffix's site, and is exactly one step deeper. Its outcomes are
 * among its suffix's, and its extensions among its outcomes. Each extension owns one interval of
 * the suffix array, which it splits or hands on once, when its context is made.
 */
#include "estimator/context_tree.h"

#include "base/compare.h"
#include "estimator/suffix_array.h"

enum {
    MAX_DEPTH = 3 * MAX_PATH_LENGTH,
    /* Past this, searches make do with the contexts that exist. */
    MAX_TREE_BYTES = 64 << 20,
    CHUNK_BYTES = 1 << 20,
};
G_STATIC_ASSERT((int)MAX_DEPTH <= (int)MAX_SUFFIX_DEPTH);

/* An outcome that a context was never seen to have is forgotten below this probability. */
#define LEAST_UNSEEN_PROBABILITY 1e-3
/* The weight of the Dirichlet prior, in occurrences. */
#define CONCENTRATION 8.0
/* That the oldest step matters to the branch, before any evidence. */
#define PRIOR_LOG_ODDS 1.0

/* One outcome e of a context xh. The counts are effective numbers of occurrences. */
typedef struct {
    double probability; /* P(e | h), and after smoothing P(e | xh) */
    double with_any;    /* of ?he */
    double with_this;   /* of xhe */
} Evidence;

struct ContextExtension {
    uint32_t step;
    SuffixInterval interval; /* of the context and the step */
    float preceded;          /* as in Occurrences */
    Context *context;        /* NULL until it is needed */
};

struct ContextTree {
    const FlowGraph *graph;
    const TripCounts *trips;
    Context *roots;        /* one for each site */
    SuffixArray *suffixes; /* NULL if every context has depth 0 */

    /* Contexts are small and many, so they are cut from chunks. */
    char *free_bytes;
    size_t free_size, used_bytes;

    /* Scratch space, for the outcomes of one site. */
    Occurrences *occurrences;
    Evidence *evidence;
};

static void *allocate(ContextTree *tree, size_t size)
{
    size = (size + sizeof(void *) - 1) & -sizeof(void *);
    if (size > tree->free_size) {
        tree->free_size = MAX(size, CHUNK_BYTES);
        tree->free_bytes = SAMPLE_SET_ALLOCATE(tree->graph->set, char, tree->free_size);
    }
    tree->free_size -= size;
    tree->used_bytes += size;
    tree->free_bytes += size;
    return tree->free_bytes - size;
}

static void make_root(ContextTree *tree, uint32_t index)
{
    const FlowGraph *graph = tree->graph;
    const BranchSite *site = &graph->sites[index];
    const uint32_t *steps = graph->outcomes + site->first;
    ContextOutcome *outcomes = allocate(tree, site->count * sizeof *outcomes);
    Context *root = &tree->roots[index];
    *root = (Context){.outcomes = outcomes, .outcome_count = site->count, .site = index};
    root->extensions = allocate(tree, site->count * sizeof(ContextExtension));
    /* A probability is a flow over the site's, so the sketch of its logarithm is a difference. */
    Sketch of_site = {0};
    for (uint32_t i = 0; i < site->count; i++)
        sketch_add(&of_site, &graph->sketch[steps[i]], graph->flow[steps[i]] / site->flow);
    for (uint32_t i = 0; i < site->count; i++) {
        outcomes[i] =
            (ContextOutcome){steps[i], graph->flow[steps[i]] / site->flow, graph->sketch[steps[i]]};
        sketch_add(&outcomes[i].sketch, &of_site, -1);
        double preceded = 0;
        SuffixInterval interval = tree->suffixes
                                      ? suffix_array_of_step(tree->suffixes, steps[i], &preceded)
                                      : (SuffixInterval){0};
        if (interval.count > 0)
            root->extensions[root->extension_count++] =
                (ContextExtension){steps[i], interval, preceded, NULL};
    }
}

ContextTree *context_tree_new(const FlowGraph *graph, const TripCounts *trips)
{
    ContextTree *tree = sample_set_own(graph->set, g_new(ContextTree, 1));
    *tree = (ContextTree){
        .graph = graph,
        .trips = trips,
        .roots = SAMPLE_SET_ALLOCATE(graph->set, Context, graph->site_count),
        .suffixes = trips ? suffix_array_new(graph) : NULL,
    };
    uint32_t widest = 0;
    for (uint32_t site = 0; site < graph->site_count; site++) {
        make_root(tree, site);
        widest = MAX(widest, graph->sites[site].count);
    }
    tree->used_bytes = 0;
    tree->occurrences = SAMPLE_SET_ALLOCATE(graph->set, Occurrences, widest);
    tree->evidence = SAMPLE_SET_ALLOCATE(graph->set, Evidence, widest);
    return tree;
}

size_t context_tree_bytes(const ContextTree *tree)
{
    return tree->used_bytes;
}

/* Counts the occurrences of the suffix's outcomes, and makes an extension of each that occurs. */
static void split(ContextTree *tree, Context *context, SuffixInterval interval)
{
    const Context *suffix = context->suffix;
    for (uint32_t i = 0; i < suffix->outcome_count; i++)
        tree->occurrences[i] = (Occurrences){.step = suffix->outcomes[i].step};
    uint32_t seen = suffix_array_split(tree->suffixes, interval, context->depth, tree->occurrences,
                                       suffix->outcome_count);
    context->extensions = allocate(tree, seen * sizeof(ContextExtension));
    for (uint32_t i = 0; i < suffix->outcome_count; i++) {
        const Occurrences *each = &tree->occurrences[i];
        if (each->interval.count > 0)
            context->extensions[context->extension_count++] =
                (ContextExtension){each->step, each->interval, each->preceded, NULL};
    }
}

static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

/* The term of one count, of which `part` came after x, in the logarithm of the Bayes factor. */
static double log_split(double prior, double part, double whole)
{
    return log_gamma(prior + part) + log_gamma(prior + whole - part) - log_gamma(prior) -
           log_gamma(prior + whole);
}

/*
 * Applies the formula at the top of this file, and returns its weight t.
 *
 * Whether x matters is a choice between two models of the occurrences of ?h. In one, those after x
 * and the others have a distribution each. In the other, they share one. With a Dirichlet prior
 * centred on the pooled frequencies, the ratio of the two likelihoods is a product of gamma
 * functions: a term for each outcome, over the same term for the totals.
 */
static double smooth(Evidence *outcomes, size_t count)
{
    double with_any = 0, with_this = 0;
    for (size_t i = 0; i < count; i++) {
        outcomes[i].with_any = MAX(outcomes[i].with_any, outcomes[i].with_this); /* rounding */
        with_any += outcomes[i].with_any;
        with_this += outcomes[i].with_this;
    }
    double log_odds = PRIOR_LOG_ODDS - log_split(CONCENTRATION, with_this, with_any);
    for (const Evidence *each = outcomes; each < outcomes + count; each++)
        if (each->with_this > 0)
            log_odds += log_split(CONCENTRATION * each->with_any / with_any, each->with_this,
                                  each->with_any);
    double t = with_this / (with_this + 1) / (1 + exp(-log_odds));

    double sum = 0;
    for (Evidence *each = outcomes; each < outcomes + count; each++) {
        if (each->with_any > 0)
            each->probability *=
                1 - t + t * (each->with_this / with_this) / (each->with_any / with_any);
        sum += each->probability;
    }
    for (size_t i = 0; i < count; i++)
        outcomes[i].probability /= sum;
    return t;
}

/*
 * Fills in the evidence, and returns the sum of the occurrences. The prior needs counts, and
 * samples have weights. So weights are scaled to add up to the number of occurrences of equal
 * weight that would have the same variance.
 */
static Occurrences gather_evidence(ContextTree *tree, const Context *suffix)
{
    Occurrences all = {0};
    for (uint32_t i = 0; i < suffix->outcome_count; i++) {
        all.weight += tree->occurrences[i].weight;
        all.squares += tree->occurrences[i].squares;
        sketch_add(&all.sketch, &tree->occurrences[i].sketch, 1);
    }
    double per_weight = all.weight / all.squares;
    uint32_t next = 0;
    for (uint32_t i = 0; i < suffix->outcome_count; i++) {
        double preceded = 0;
        if (next < suffix->extension_count &&
            suffix->extensions[next].step == suffix->outcomes[i].step)
            preceded = suffix->extensions[next++].preceded;
        tree->evidence[i] = (Evidence){suffix->outcomes[i].probability, preceded * per_weight,
                                       tree->occurrences[i].weight * per_weight};
    }
    g_assert(next == suffix->extension_count);
    return all;
}

/*
 * For its error, a probability is taken to be t * f(e | xh) + (1 - t) * P(e | h). The sketch of its
 * logarithm is then a mix of those of the two terms, each by its share of the sum.
 */
static Sketch sketch_outcome(const ContextOutcome *before, const Occurrences *seen,
                             const Occurrences *all, double t)
{
    double own = t * seen->weight / all->weight;
    own /= MAX(own + (1 - t) * before->probability, DBL_MIN);
    Sketch sketch = {0};
    sketch_add(&sketch, &before->sketch, 1 - own);
    if (own > 0) {
        sketch_add(&sketch, &seen->sketch, own / seen->weight);
        sketch_add(&sketch, &all->sketch, -own / all->weight);
    }
    return sketch;
}

static bool is_kept(const ContextTree *tree, uint32_t outcome)
{
    return tree->occurrences[outcome].interval.count > 0 ||
           tree->evidence[outcome].probability >= LEAST_UNSEEN_PROBABILITY;
}

/* Gives a context that has just been split its own outcomes. */
static void estimate_outcomes(ContextTree *tree, Context *context)
{
    const Context *suffix = context->suffix;
    Occurrences all = gather_evidence(tree, suffix);
    double t = smooth(tree->evidence, suffix->outcome_count);
    uint32_t kept = 0;
    double kept_probability = 0;
    for (uint32_t i = 0; i < suffix->outcome_count; i++) {
        kept += is_kept(tree, i);
        kept_probability += is_kept(tree, i) * tree->evidence[i].probability;
    }
    g_assert(kept >= context->extension_count);
    ContextOutcome *outcome = allocate(tree, kept * sizeof *outcome);
    context->outcomes = outcome;
    context->outcome_count = kept;
    for (uint32_t i = 0; i < suffix->outcome_count; i++) {
        const ContextOutcome *before = &suffix->outcomes[i];
        if (is_kept(tree, i))
            *outcome++ =
                (ContextOutcome){before->step, tree->evidence[i].probability / kept_probability,
                                 sketch_outcome(before, &tree->occurrences[i], &all, t)};
    }
}

/* The child of `prefix`, given that child's suffix. If it would know no more, it is the suffix. */
static Context *make_context(ContextTree *tree, const Context *prefix,
                             const ContextExtension *extension, Context *suffix)
{
    const Transfer *last = &tree->graph->set->transfers[extension->step];
    Context context = {
        .outcomes = suffix->outcomes,
        .outcome_count = suffix->outcome_count,
        .site = suffix->site,
        .depth = prefix->depth + 1,
        .open_calls = prefix->open_calls + transfer_is_call(last) -
                      (last->kind == TRANSFER_RETURN && prefix->open_calls > 0),
        .progress = prefix->progress,
        .suffix = suffix,
    };
    trip_counts_advance(tree->trips, &context.progress, extension->step);
    g_assert(suffix->site == tree->graph->next_site[extension->step]);
    /* If the suffix was never seen to go on, or was too long for the tree, a child adds nothing. */
    if (suffix->extension_count == 0 || suffix->depth != prefix->depth)
        return suffix;
    if (suffix->extension_count == 1) {
        /*
         * Only one step was ever seen to follow, so there is nothing to sort or to learn. Most
         * steps are like this. The interval is handed on, and a later split drops what has ended.
         */
        ContextExtension *only = allocate(tree, sizeof *only);
        *only = (ContextExtension){suffix->extensions[0].step, extension->interval, 0, NULL};
        context.extensions = only;
        context.extension_count = 1;
    } else {
        split(tree, &context, extension->interval);
        if (context.extension_count == 0)
            return suffix;
        estimate_outcomes(tree, &context);
    }
    return memcpy(allocate(tree, sizeof context), &context, sizeof context);
}

static int compare_steps(const void *step, const void *extension)
{
    uint32_t a = *(const uint32_t *)step, b = ((const ContextExtension *)extension)->step;
    return COMPARE(a, b);
}

static ContextExtension *find_extension(const Context *context, uint32_t step)
{
    if (context->extension_count == 0)
        return NULL;
    return bsearch(&step, context->extensions, context->extension_count, sizeof(ContextExtension),
                   compare_steps);
}

bool context_was_followed_by(const Context *context, uint32_t step)
{
    return find_extension(context, step) != NULL;
}

/* As context_tree_follow(), for a context of the step's own site. NULL gives the empty context. */
static Context *follow(ContextTree *tree, Context *context, uint32_t step)
{
    for (; context; context = context->suffix) {
        ContextExtension *extension = find_extension(context, step);
        if (!extension || context->depth == MAX_DEPTH)
            continue;
        if (!extension->context && tree->used_bytes < MAX_TREE_BYTES)
            extension->context =
                make_context(tree, context, extension, follow(tree, context->suffix, step));
        if (extension->context)
            return extension->context;
    }
    return &tree->roots[tree->graph->next_site[step]];
}

Context *context_tree_follow(ContextTree *tree, Context *context, uint32_t step)
{
    const FlowGraph *graph = tree->graph;
    if (graph->next_site[step] == NO_SITE)
        return NULL;
    if (!context || context->site != graph->site[step])
        context = &tree->roots[graph->site[step]];
    return follow(tree, context, step);
}
