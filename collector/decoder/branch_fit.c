#include "collector/decoder/branch_fit.h"

#include "binary/code/flow.h"

enum {
    MAX_VOTERS = 512,
    MAX_VOTER_SPAN = 1 << 20,
    MIN_VOTES = 4,
    MAX_SEARCH_DECODES = 20000000,
};

static bool branch_fits(Image *image, Branch branch)
{
    uint8_t bytes[MAX_INSTRUCTION_BYTES];
    Flow flow = flow_decode(bytes, image_read(image, branch.from, bytes, sizeof bytes));
    return flow.class == FLOW_BRANCH && image_segment_at(image, branch.to) &&
           (!flow_is_direct(flow) || branch.to == branch.from + flow.length + flow.displacement);
}

static uint64_t offset_to_vaddr(const Image *image, uint64_t offset)
{
    const CodeSegment *segment = image_segment_at_offset(image, offset);
    return segment ? offset - segment->offset + segment->vaddr : UINT64_MAX;
}

static BranchFit fit_offsets(Image *image, const Branch *branches, size_t count)
{
    BranchFit fit = {.tried = count};
    for (size_t i = 0; i < count; i++)
        fit.fitted += branch_fits(image, (Branch){offset_to_vaddr(image, branches[i].from),
                                                  offset_to_vaddr(image, branches[i].to)});
    return fit;
}

static BranchFit fit_at_bias(Image *image, uint64_t bias, const Branch *branches, size_t count)
{
    BranchFit fit = {.bias = bias};
    for (size_t i = 0; i < count; i++) {
        Branch branch = {branches[i].from - bias, branches[i].to - bias};
        if (image_segment_at(image, branch.from) && image_segment_at(image, branch.to)) {
            fit.tried++;
            fit.fitted += branch_fits(image, branch);
        }
    }
    return fit;
}

typedef struct {
    GArray *voters;    /* Branch */
    GHashTable *votes; /* bias → count */
    uint64_t best_bias;
    size_t best_votes;
} Election;

static void vote_in_page(Election *election, Image *image, uint64_t first, uint64_t page)
{
    uint8_t bytes[BASE_PAGE_BYTES + MAX_INSTRUCTION_BYTES];
    size_t size = image_read(image, first, bytes, sizeof bytes);
    for (guint i = 0; i < election->voters->len; i++) {
        Branch branch = g_array_index(election->voters, Branch, i);
        uint64_t vaddr = page + branch.from % BASE_PAGE_BYTES, at = vaddr - first;
        if (at >= size)
            continue;
        Flow flow = flow_decode(bytes + at, size - at);
        if (flow.class != FLOW_BRANCH || !flow_is_direct(flow) ||
            branch.to != branch.from + flow.length + flow.displacement)
            continue;
        void *bias = GSIZE_TO_POINTER(branch.from - vaddr);
        size_t votes = GPOINTER_TO_SIZE(g_hash_table_lookup(election->votes, bias)) + 1;
        g_hash_table_insert(election->votes, bias, GSIZE_TO_POINTER(votes));
        if (votes > election->best_votes) {
            election->best_votes = votes;
            election->best_bias = branch.from - vaddr;
        }
    }
}

static BranchFit search_bias(Image *image, const Branch *branches, size_t count)
{
    size_t segment_count = 0, pages = 0;
    const CodeSegment *segments = image_segments(image, &segment_count);
    for (size_t i = 0; i < segment_count; i++)
        pages += segments[i].size / BASE_PAGE_BYTES + 1;
    g_autoptr(GArray) voters = g_array_new(FALSE, FALSE, sizeof(Branch));
    size_t stride = count / MIN(MAX_VOTERS, MAX_SEARCH_DECODES / MAX(pages, 1) + 1) + 1;
    for (size_t i = 0; i < count; i += stride)
        if (branches[i].to - branches[i].from + MAX_VOTER_SPAN < 2 * (uint64_t)MAX_VOTER_SPAN)
            g_array_append_val(voters, branches[i]);

    g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
    Election election = {.voters = voters, .votes = votes};
    for (const CodeSegment *segment = segments; segment < segments + segment_count; segment++)
        for (uint64_t page = segment->vaddr & BASE_PAGE_MASK; page < segment->vaddr + segment->size;
             page += BASE_PAGE_BYTES)
            vote_in_page(&election, image, MAX(page, segment->vaddr), page);
    return election.best_votes < MIN_VOTES
               ? (BranchFit){0}
               : fit_at_bias(image, election.best_bias, branches, count);
}

BranchFit branch_fit_measure(Image *image, FitMode mode, const Branch *branches, size_t count)
{
    if (mode == FIT_OFFSETS)
        return fit_offsets(image, branches, count);
    BranchFit unmoved = fit_at_bias(image, 0, branches, count);
    return branch_fit_is_good(unmoved) ? unmoved : search_bias(image, branches, count);
}
