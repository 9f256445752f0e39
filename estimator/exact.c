/*
 * The distinct windows of up to `length` edges that a run passes through are the states of an
 * automaton, which is built as the run goes. A step that was made before costs one look-up,
 * whatever the length. A window stores only its last edge and the window from which it was first
 * reached, from which its edges can be read backwards. Only a new step reads them, to look for an
 * equal window.
 */
#include "estimator/exact.h"

#include <xxhash.h>

#include "base/compare.h"
#include "base/error.h"
#include "base/hash.h"

enum {
    /* longjmp and coroutines leave callers that are never returned to. These bound the cost. */
    MAX_CALLERS = 1 << 20,
    MAX_CALLERS_SEARCHED = 1 << 12,
    EMPTY_WINDOW = 0,
    NEAR_SUCCESSORS = 2, /* enough for every window that a conditional branch follows */
};

typedef struct {
    uint64_t count;
    uint32_t edge, previous;
    struct {
        uint32_t edge, window; /* unused while the window is EMPTY_WINDOW */
    } near[NEAR_SUCCESSORS];
} Window;

/* The end of the path that an activation, or in program scope a thread, has run so far. */
typedef struct {
    uint32_t window; /* of its allowed edges */
    uint32_t edges;  /* allowed or not, up to one less than the query's length */
} Position;

/* An activation that waits for a call to return. */
typedef struct {
    CodeAddress return_address;
    Position position;
} Caller;

typedef struct {
    Position position;
    GArray *callers; /* Caller, outermost first */
} ExactThread;

struct ExactCounter {
    const Transfer *transfers;
    PathQuery query;
    GArray *windows;     /* Window, in the order of their first appearance */
    GByteArray *lengths; /* of each window */
    GHashTable *far;     /* window << 32 | edge → window, for the successors that are not near */
    GHashTable *by_hash; /* the hash of its edges → window, for those of full length */
    GHashTable *threads; /* thread → ExactThread */
    uint64_t total;
};

static inline Window *window_at(const ExactCounter *counter, uint32_t window)
{
    return &g_array_index(counter->windows, Window, window);
}

static uint32_t add_window(ExactCounter *counter, uint32_t previous, uint32_t edge, uint8_t length)
{
    Window window = {.edge = edge, .previous = previous};
    g_array_append_val(counter->windows, window);
    g_byte_array_append(counter->lengths, &length, 1);
    return counter->windows->len - 1;
}

static void thread_free(void *data)
{
    ExactThread *run = data;
    g_array_unref(run->callers);
    g_free(run);
}

ExactCounter *exact_counter_new(const Transfer *transfers, const PathQuery *query)
{
    ExactCounter *counter = g_new(ExactCounter, 1);
    *counter = (ExactCounter){
        .transfers = transfers,
        .query = *query,
        .windows = g_array_new(FALSE, FALSE, sizeof(Window)),
        .lengths = g_byte_array_new(),
        .far = g_hash_table_new(hash_word, NULL),
        .by_hash = g_hash_table_new(hash_word, NULL),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free),
    };
    add_window(counter, EMPTY_WINDOW, 0, 0);
    return counter;
}

void exact_counter_free(ExactCounter *counter)
{
    if (!counter)
        return;
    g_array_unref(counter->windows);
    g_byte_array_unref(counter->lengths);
    g_hash_table_unref(counter->far);
    g_hash_table_unref(counter->by_hash);
    g_hash_table_unref(counter->threads);
    g_free(counter);
}

/* Writes the window's edges, oldest first. */
static void read_edges(const ExactCounter *counter, uint32_t window, uint32_t *edges)
{
    for (uint32_t i = counter->lengths->data[window]; i-- > 0;) {
        edges[i] = window_at(counter, window)->edge;
        window = window_at(counter, window)->previous;
    }
}

/* Sets *key to where the window is, or to where it belongs. A collision moves to the next seed. */
static uint32_t look_up(const ExactCounter *counter, const uint32_t *edges, gpointer *key)
{
    size_t size = counter->query.length * sizeof *edges;
    for (uint64_t seed = 0;; seed++) {
        *key = GUINT_TO_POINTER((uint32_t)XXH3_64bits_withSeed(edges, size, seed));
        uint32_t window = GPOINTER_TO_UINT(g_hash_table_lookup(counter->by_hash, *key));
        if (window == EMPTY_WINDOW)
            return window;
        uint32_t found[MAX_PATH_LENGTH];
        read_edges(counter, window, found);
        if (memcmp(found, edges, size) == 0)
            return window;
    }
}

static uint32_t find_or_add_successor(ExactCounter *counter, uint32_t window, uint32_t edge)
{
    uint32_t length = counter->lengths->data[window];
    if (length + 1 < counter->query.length)
        return add_window(counter, window, edge, length + 1);

    uint32_t edges[MAX_PATH_LENGTH + 1];
    read_edges(counter, window, edges);
    edges[length] = edge;
    gpointer key = NULL;
    uint32_t next = look_up(counter, edges + length + 1 - counter->query.length, &key);
    if (next == EMPTY_WINDOW) {
        next = add_window(counter, window, edge, counter->query.length);
        g_hash_table_insert(counter->by_hash, key, GUINT_TO_POINTER(next));
    }
    return next;
}

static G_GNUC_NO_INLINE uint32_t follow_slowly(ExactCounter *counter, uint32_t window,
                                               uint32_t edge)
{
    for (int i = 0; i < NEAR_SUCCESSORS; i++) {
        if (window_at(counter, window)->near[i].window != EMPTY_WINDOW)
            continue;
        uint32_t next = find_or_add_successor(counter, window, edge);
        window_at(counter, window)->near[i].edge = edge;
        window_at(counter, window)->near[i].window = next;
        return next;
    }
    gpointer key = GSIZE_TO_POINTER((uint64_t)window << 32 | edge);
    uint32_t next = GPOINTER_TO_UINT(g_hash_table_lookup(counter->far, key));
    if (next == EMPTY_WINDOW) {
        next = find_or_add_successor(counter, window, edge);
        g_hash_table_insert(counter->far, key, GUINT_TO_POINTER(next));
    }
    return next;
}

/* The window after one more edge, which is made if it is new. */
static inline uint32_t follow(ExactCounter *counter, uint32_t window, uint32_t edge)
{
    const Window *from = window_at(counter, window);
    for (int i = 0; i < NEAR_SUCCESSORS; i++)
        if (from->near[i].edge == edge && from->near[i].window != EMPTY_WINDOW)
            return from->near[i].window;
    return follow_slowly(counter, window, edge);
}

static inline void count_edge(ExactCounter *counter, Position *position, uint32_t edge)
{
    if (position->edges + 1 == counter->query.length)
        counter->total++;
    else
        position->edges++;
    if (counter->query.allowed && !counter->query.allowed[edge]) {
        position->window = EMPTY_WINDOW;
        return;
    }
    position->window = follow(counter, position->window, edge);
    window_at(counter, position->window)->count++;
}

static void enter_callee(ExactThread *run, const Transfer *call)
{
    if (run->callers->len == MAX_CALLERS)
        g_array_remove_range(run->callers, 0, MAX_CALLERS / 2);
    Caller caller = {call->from + call->length, run->position};
    g_array_append_val(run->callers, caller);
    run->position = (Position){0};
}

/* The callers that it passes were left by longjmp or an exception. */
static void return_to(ExactThread *run, CodeAddress target)
{
    run->position = (Position){0};
    guint lowest = run->callers->len - MIN(run->callers->len, MAX_CALLERS_SEARCHED);
    for (guint i = run->callers->len; i-- > lowest;) {
        const Caller *caller = &g_array_index(run->callers, Caller, i);
        if (caller->return_address == target) {
            run->position = caller->position;
            g_array_set_size(run->callers, i);
            return;
        }
    }
}

static void count_in_function(ExactCounter *counter, ExactThread *run, uint32_t step)
{
    const Transfer *transfer = &counter->transfers[step];
    if (counter->query.tail_calls && counter->query.tail_calls[step]) {
        run->position = (Position){0};
        return;
    }
    if (transfer_is_edge(transfer))
        count_edge(counter, &run->position, step);
    if (transfer_is_call(transfer))
        enter_callee(run, transfer);
    else if (transfer->kind == TRANSFER_RETURN)
        return_to(run, transfer->to);
}

static bool is_over_the_limit(const ExactCounter *counter)
{
    return counter->windows->len > EXACT_MAX_DISTINCT_PATHS;
}

void exact_counter_add(uint32_t thread, const uint32_t *steps, size_t step_count, void *context)
{
    ExactCounter *counter = context;
    ExactThread *run = g_hash_table_lookup(counter->threads, GUINT_TO_POINTER(thread));
    if (!run) {
        run = g_new(ExactThread, 1);
        *run = (ExactThread){.callers = g_array_new(FALSE, FALSE, sizeof(Caller))};
        g_hash_table_insert(counter->threads, GUINT_TO_POINTER(thread), run);
    }
    for (size_t i = 0; i < step_count && !is_over_the_limit(counter); i++) {
        if (counter->query.scope == SCOPE_FUNCTION)
            count_in_function(counter, run, steps[i]);
        else if (transfer_is_edge(&counter->transfers[steps[i]]))
            count_edge(counter, &run->position, steps[i]);
    }
}

static bool is_wanted(const ExactCounter *counter, uint32_t window)
{
    if (!counter->query.wanted)
        return true;
    for (uint32_t i = 0; i < counter->query.length; i++) {
        const Window *last = window_at(counter, window);
        if (counter->query.wanted[last->edge])
            return true;
        window = last->previous;
    }
    return false;
}

static int compare_hotter_first(gconstpointer a, gconstpointer b, gpointer counter)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    uint64_t left_count = window_at(counter, left)->count;
    uint64_t right_count = window_at(counter, right)->count;
    return COMPARE(right_count, left_count) ?: COMPARE(left, right);
}

static void keep_hottest(const ExactCounter *counter, GArray *candidates, uint32_t top)
{
    g_array_sort_with_data(candidates, compare_hotter_first, (gpointer)counter);
    g_array_set_size(candidates, MIN(candidates->len, top));
}

bool exact_counter_top(const ExactCounter *counter, HotPaths *result, GError **error)
{
    if (is_over_the_limit(counter))
        return fail(error,
                    "the run has more than %d different paths of length %u; "
                    "ask for shorter paths, or record a shorter run",
                    EXACT_MAX_DISTINCT_PATHS, counter->query.length);
    uint32_t top = counter->query.top;
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint64_t count_to_beat = 0;
    for (uint32_t window = 0; window < counter->windows->len; window++) {
        if (counter->lengths->data[window] < counter->query.length)
            continue;
        uint64_t count = window_at(counter, window)->count;
        if (count <= count_to_beat || !is_wanted(counter, window))
            continue;
        g_array_append_val(candidates, window);
        if (candidates->len == 2 * (uint64_t)top) {
            keep_hottest(counter, candidates, top);
            count_to_beat = window_at(counter, g_array_index(candidates, uint32_t, top - 1))->count;
        }
    }
    keep_hottest(counter, candidates, top);

    *result = (HotPaths){
        .paths = g_array_sized_new(FALSE, FALSE, sizeof(HotPath), candidates->len),
        .total = counter->total,
    };
    for (guint i = 0; i < candidates->len; i++) {
        uint32_t window = g_array_index(candidates, uint32_t, i);
        HotPath path = {.count = window_at(counter, window)->count};
        read_edges(counter, window, path.edges);
        g_array_append_val(result->paths, path);
    }
    return true;
}

uint64_t exact_counter_count(const ExactCounter *counter, const uint32_t *edges)
{
    gpointer key = NULL;
    return window_at(counter, look_up(counter, edges, &key))->count;
}

size_t exact_counter_distinct(const ExactCounter *counter)
{
    return g_hash_table_size(counter->by_hash);
}

uint32_t exact_counter_length(const ExactCounter *counter)
{
    return counter->query.length;
}
