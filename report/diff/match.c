/*
 * Each end of an edge gets a number that stands for its position: its address in a build that both
 * sides have, or else its line and column, after lines.c has aligned the function's versions. An
 * edge's key stands for the pair. An "own" edge is one whose key only one side has. Two passes then
 * pair own edges of the same branch by weaker evidence, each only where the pairing is unique.
 */
#include "report/diff/match.h"

#include <inttypes.h>

#include "report/diff/lines.h"

/* One build's version of a function. Every version's lines are numbered as in the first. */
typedef struct FunctionVersion {
    struct FunctionVersion *first;
    bool has_changed; /* in the first: some version is in a build that only one side has */
    GArray *positions;
    GHashTable *lines; /* from its own to the first's; NULL until it is needed */
} FunctionVersion;

/* Flags of an edge or a branch. The first two are shifted by the side. */
enum {
    SEEN = 1,
    HAS_OWN_EDGE = 1 << SIDES,
    HAS_COMMON_EDGE = 1 << 2 * SIDES,
};

typedef struct {
    SymbolizedProfile *const *symbols;
    const uint32_t *modules;
    bool *is_shared[SIDES]; /* for each module: the other side has that build too */
    GHashTable *versions;   /* FunctionVersion, by build, name and file */
    GHashTable *firsts;     /* the first of those, by name and file */
    GHashTable *numbers;    /* of the texts that stand for positions and edges, from 1 */
    GByteArray *flags;      /* by number */
    EdgeMatch **matches;
    uint32_t *branches[SIDES]; /* for each transfer, the number of its position */
} Matcher;

static void version_free(void *data)
{
    FunctionVersion *version = data;
    g_array_unref(version->positions);
    g_clear_pointer(&version->lines, g_hash_table_unref);
    g_free(version);
}

static void matcher_clear(Matcher *matcher)
{
    for (int side = 0; side < SIDES; side++) {
        g_free(matcher->is_shared[side]);
        g_free(matcher->branches[side]);
    }
    g_hash_table_unref(matcher->versions);
    g_hash_table_unref(matcher->firsts);
    g_hash_table_unref(matcher->numbers);
    g_byte_array_unref(matcher->flags);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Matcher, matcher_clear)

static GHashTable *table_by_text(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

static char *build_text(const Module *module)
{
    return g_strconcat(module->build_id, " ", module->code_hash, NULL);
}

static bool is_selected(const Matcher *matcher, int side, guint module)
{
    return matcher->modules[side] == ANY_MODULE || matcher->modules[side] == module;
}

static void find_shared_builds(Matcher *matcher, int side)
{
    const GPtrArray *own = symbolized_profile(matcher->symbols[side])->modules;
    const GPtrArray *others = symbolized_profile(matcher->symbols[!side])->modules;
    g_autoptr(GHashTable) builds = table_by_text(NULL);
    for (guint i = 0; i < others->len; i++)
        if (is_selected(matcher, !side, i))
            g_hash_table_add(builds, build_text(others->pdata[i]));
    matcher->is_shared[side] = g_new0(bool, own->len + 1);
    for (guint i = 0; i < own->len; i++) {
        g_autofree char *build = build_text(own->pdata[i]);
        matcher->is_shared[side][i] = g_hash_table_contains(builds, build);
    }
}

static bool is_shared(const Matcher *matcher, int side, CodeAddress address)
{
    return matcher->is_shared[side][code_module(address)];
}

static const Transfer *edge_of(const Matcher *matcher, int side, guint index)
{
    const Transfer *transfer = symbolized_transfer(matcher->symbols[side], index);
    bool counts =
        transfer_is_edge(transfer) && transfer_is_within(transfer, matcher->modules[side]);
    return counts ? transfer : NULL;
}

static guint transfer_count(const Matcher *matcher, int side)
{
    return symbolized_profile(matcher->symbols[side])->transfers->len;
}

/* Only the innermost frame counts, because two builds need not inline alike. */
static FunctionVersion *version_of(Matcher *matcher, int side, CodeAddress address,
                                   const Frame *frame)
{
    g_autofree char *build = build_text(symbolized_module(matcher->symbols[side], address));
    g_autofree char *name = g_strconcat(frame->function, "/", basename(frame->file), NULL);
    g_autofree char *key = g_strconcat(build, " ", name, NULL);
    FunctionVersion *version = g_hash_table_lookup(matcher->versions, key);
    if (!version) {
        version = g_new0(FunctionVersion, 1);
        version->first = g_hash_table_lookup(matcher->firsts, name) ?: version;
        version->positions = g_array_new(FALSE, FALSE, sizeof(LineColumn));
        g_hash_table_insert(matcher->versions, g_steal_pointer(&key), version);
        g_hash_table_insert(matcher->firsts, g_steal_pointer(&name), version->first);
    }
    return version;
}

static void note_position(Matcher *matcher, int side, CodeAddress address)
{
    const Frame *frame = symbolized_innermost(matcher->symbols[side], address);
    if (frame->line == 0)
        return;
    FunctionVersion *version = version_of(matcher, side, address, frame);
    version->first->has_changed |= !is_shared(matcher, side, address);
    g_array_append_vals(version->positions, &(LineColumn){frame->line, frame->column}, 1);
}

/* Takes the text. */
static uint32_t number_of(Matcher *matcher, char *text)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(matcher->numbers, text));
    if (number == 0) {
        number = matcher->flags->len;
        g_byte_array_append(matcher->flags, &(guint8){0}, 1);
    }
    g_hash_table_insert(matcher->numbers, text, GUINT_TO_POINTER(number));
    return number;
}

/* A line that the first version lacks stays this version's own. */
static char *source_position(FunctionVersion *version, const Frame *frame)
{
    if (version != version->first && !version->lines)
        version->lines = lines_align(version->first->positions, version->positions);
    void *line =
        version->lines ? g_hash_table_lookup(version->lines, GUINT_TO_POINTER(frame->line)) : NULL;
    return g_strdup_printf("in %p %u %u", (void *)(line ? version->first : version),
                           line ? GPOINTER_TO_UINT(line) : frame->line, frame->column);
}

/*
 * 0 if it is not known. A side that spans an upgrade holds two builds. Source positions are then
 * used for the shared build too, so that its paths add up with those of the other.
 */
static uint32_t position_of(Matcher *matcher, int side, CodeAddress address)
{
    SymbolizedProfile *symbols = matcher->symbols[side];
    const Location *location = symbolized_location(symbols, address);
    const Frame *frame = location_frame(location, 0);
    FunctionVersion *version = frame->line > 0 ? version_of(matcher, side, address, frame) : NULL;
    if (version && version->first->has_changed)
        return number_of(matcher, source_position(version, frame));
    if (is_shared(matcher, side, address)) {
        g_autofree char *build = build_text(symbolized_module(symbols, address));
        return number_of(matcher, g_strdup_printf("at %s %" PRIx64, build, code_vaddr(address)));
    }
    /* So calls into a library without line tables, and PLT entries, still match. */
    if (frame->function[0] && location->function_start == code_vaddr(address))
        return number_of(matcher, g_strconcat("start ", frame->function, NULL));
    return 0;
}

/* Whether a branch is taken or falls through is the compiler's choice, so the kind is left out. */
static EdgeMatch identify(Matcher *matcher, int side, const Transfer *edge, uint32_t *branch)
{
    uint32_t target = position_of(matcher, side, edge->to);
    *branch = position_of(matcher, side, edge->from);
    if (*branch == 0 || target == 0)
        return (EdgeMatch){number_of(matcher, g_strdup_printf("edge %p", (void *)edge)),
                           UNMATCHED_NO_LINE};
    bool by_address = is_shared(matcher, side, edge->from) && is_shared(matcher, side, edge->to);
    uint32_t key = number_of(matcher, g_strdup_printf("%u %u", *branch, target));
    matcher->flags->data[key] |= SEEN << side;
    matcher->flags->data[*branch] |= SEEN << side;
    return (EdgeMatch){key, by_address ? MATCH_BY_ADDRESS : MATCH_BY_SOURCE};
}

static bool is_own(const Matcher *matcher, int side, EdgeMatch match)
{
    return match.kind == MATCH_BY_SOURCE && !(matcher->flags->data[match.key] & SEEN << !side);
}

static void note_ways(Matcher *matcher)
{
    for (guint i = 0; i < matcher->flags->len; i++)
        matcher->flags->data[i] &= HAS_OWN_EDGE - 1;
    for (int side = 0; side < SIDES; side++) {
        for (guint i = 0; i < transfer_count(matcher, side); i++) {
            EdgeMatch match = matcher->matches[side][i];
            if (match.kind == MATCH_BY_SOURCE)
                matcher->flags->data[matcher->branches[side][i]] |=
                    is_own(matcher, side, match) ? HAS_OWN_EDGE << side : HAS_COMMON_EDGE;
        }
    }
}

/* What an edge would have in common with its match, or NULL. */
typedef char *(*Likeness)(const Matcher *matcher, int side, guint index);

/* Which instruction of a statement comes first, and so the target's column, often changes. */
static char *by_target_line(const Matcher *matcher, int side, guint index)
{
    SymbolizedProfile *symbols = matcher->symbols[side];
    const Transfer *edge = symbolized_transfer(symbols, index);
    const Frame *from = symbolized_innermost(symbols, edge->from);
    const Frame *to = symbolized_innermost(symbols, edge->to);
    return g_strdup_printf("%u %" PRId64 " %s", matcher->branches[side][index],
                           (int64_t)to->line - from->line, to->function);
}

/* If one way of a conditional branch is the same, so is the other. */
static char *by_elimination(const Matcher *matcher, int side, guint index)
{
    uint32_t branch = matcher->branches[side][index];
    bool applies = symbolized_transfer(matcher->symbols[side], index)->kind <= TRANSFER_TAKEN &&
                   matcher->flags->data[branch] & HAS_COMMON_EDGE;
    return applies ? g_strdup_printf("%u", branch) : NULL;
}

typedef struct {
    uint32_t keys[SIDES];
    bool is_ambiguous;
} Pair;

/* Joins the edges that only one side has, where just one of each side is alike. */
static void pair_own_edges(Matcher *matcher, Likeness likeness)
{
    g_autoptr(GHashTable) pairs = table_by_text(g_free);
    g_autofree Pair **pair_of_key = g_new0(Pair *, matcher->flags->len);
    note_ways(matcher);
    for (int side = 0; side < SIDES; side++) {
        for (guint i = 0; i < transfer_count(matcher, side); i++) {
            EdgeMatch match = matcher->matches[side][i];
            g_autofree char *text =
                is_own(matcher, side, match) ? likeness(matcher, side, i) : NULL;
            if (!text)
                continue;
            Pair *pair = g_hash_table_lookup(pairs, text);
            if (!pair) {
                pair = g_new0(Pair, 1);
                g_hash_table_insert(pairs, g_steal_pointer(&text), pair);
            }
            pair->is_ambiguous |= pair->keys[side] != 0 && pair->keys[side] != match.key;
            pair->keys[side] = match.key;
            pair_of_key[match.key] = pair;
        }
    }
    for (guint i = 0; i < transfer_count(matcher, SIDE_B); i++) {
        EdgeMatch *match = &matcher->matches[SIDE_B][i];
        const Pair *pair = pair_of_key[match->key];
        if (pair && !pair->is_ambiguous && pair->keys[SIDE_A] != 0) {
            match->key = pair->keys[SIDE_A];
            matcher->flags->data[match->key] |= SEEN << SIDE_B;
        }
    }
}

/*
 * An own edge still matches if the other side has its branch and merely never took this way. It
 * does not if that branch has an own edge too: then the two builds lead to different places.
 */
static MatchKind judge_own_edge(const Matcher *matcher, int side, uint32_t branch)
{
    guint8 flags = matcher->flags->data[branch];
    if (!(flags & SEEN << !side))
        return UNMATCHED_BRANCH;
    return flags & HAS_OWN_EDGE << !side ? UNMATCHED_TARGET : MATCH_BY_SOURCE;
}

static void find_positions(Matcher *matcher)
{
    for (int side = 0; side < SIDES; side++) {
        find_shared_builds(matcher, side);
        for (guint i = 0; i < transfer_count(matcher, side); i++) {
            const Transfer *transfer = symbolized_transfer(matcher->symbols[side], i);
            if (!transfer_is_within(transfer, matcher->modules[side]))
                continue;
            note_position(matcher, side, transfer->from);
            note_position(matcher, side, transfer->to);
        }
    }
}

void edges_match(SymbolizedProfile *const symbols[SIDES], const uint32_t modules[SIDES],
                 EdgeMatch *matches[SIDES])
{
    g_auto(Matcher) matcher = {
        .symbols = symbols,
        .modules = modules,
        .matches = matches,
        .versions = table_by_text(version_free),
        .firsts = table_by_text(NULL),
        .numbers = table_by_text(NULL),
        .flags = g_byte_array_append(g_byte_array_new(), &(guint8){0}, 1),
    };
    find_positions(&matcher);
    for (int side = 0; side < SIDES; side++) {
        matches[side] = g_new0(EdgeMatch, transfer_count(&matcher, side) + 1);
        matcher.branches[side] = g_new0(uint32_t, transfer_count(&matcher, side) + 1);
        for (guint i = 0; i < transfer_count(&matcher, side); i++) {
            const Transfer *edge = edge_of(&matcher, side, i);
            if (edge)
                matches[side][i] = identify(&matcher, side, edge, &matcher.branches[side][i]);
        }
    }
    pair_own_edges(&matcher, by_target_line);
    pair_own_edges(&matcher, by_elimination);
    note_ways(&matcher);
    for (int side = 0; side < SIDES; side++)
        for (guint i = 0; i < transfer_count(&matcher, side); i++)
            if (is_own(&matcher, side, matches[side][i]))
                matches[side][i].kind = judge_own_edge(&matcher, side, matcher.branches[side][i]);
}
