#include "estimator/exact_windows.h"

#include <string.h>
#include <xxhash.h>

#include "base/hash.h"
#include "estimator/hot_path.h"

static uint32_t add_window(Windows *windows, uint32_t previous, uint32_t edge, uint8_t length)
{
    Window window = {.edge = edge, .previous = previous};
    g_array_append_val(windows->windows, window);
    g_byte_array_append(windows->lengths, &length, 1);
    return windows->windows->len - 1;
}

void windows_init(Windows *windows, uint32_t length)
{
    *windows = (Windows){
        .length = length,
        .windows = g_array_new(FALSE, FALSE, sizeof(Window)),
        .lengths = g_byte_array_new(),
        .far = g_hash_table_new(hash_word, NULL),
        .by_hash = g_hash_table_new(hash_word, NULL),
    };
    add_window(windows, EMPTY_WINDOW, 0, 0);
}

void windows_clear(Windows *windows)
{
    g_array_unref(windows->windows);
    g_byte_array_unref(windows->lengths);
    g_hash_table_unref(windows->far);
    g_hash_table_unref(windows->by_hash);
}

void windows_edges(const Windows *windows, uint32_t window, uint32_t *edges)
{
    for (uint32_t i = windows->lengths->data[window]; i-- > 0;) {
        edges[i] = windows_at(windows, window)->edge;
        window = windows_at(windows, window)->previous;
    }
}

/* Sets *key to where the window is, or to where it belongs. A collision moves to the next seed. */
static uint32_t look_up(const Windows *windows, const uint32_t *edges, gpointer *key)
{
    size_t size = windows->length * sizeof *edges;
    for (uint64_t seed = 0;; seed++) {
        *key = GUINT_TO_POINTER((uint32_t)XXH3_64bits_withSeed(edges, size, seed));
        uint32_t window = GPOINTER_TO_UINT(g_hash_table_lookup(windows->by_hash, *key));
        if (window == EMPTY_WINDOW)
            return window;
        uint32_t found[MAX_PATH_LENGTH];
        windows_edges(windows, window, found);
        if (memcmp(found, edges, size) == 0)
            return window;
    }
}

uint32_t windows_find(const Windows *windows, const uint32_t *edges)
{
    gpointer key = NULL;
    return look_up(windows, edges, &key);
}

static uint32_t find_or_add_successor(Windows *windows, uint32_t window, uint32_t edge)
{
    uint32_t length = windows->lengths->data[window];
    if (length + 1 < windows->length)
        return add_window(windows, window, edge, length + 1);

    uint32_t edges[MAX_PATH_LENGTH + 1];
    windows_edges(windows, window, edges);
    edges[length] = edge;
    gpointer key = NULL;
    uint32_t next = look_up(windows, edges + length + 1 - windows->length, &key);
    if (next == EMPTY_WINDOW) {
        next = add_window(windows, window, edge, windows->length);
        g_hash_table_insert(windows->by_hash, key, GUINT_TO_POINTER(next));
    }
    return next;
}

uint32_t windows_follow_far(Windows *windows, uint32_t window, uint32_t edge)
{
    for (int i = 0; i < NEAR_SUCCESSORS; i++) {
        if (windows_at(windows, window)->near[i].window != EMPTY_WINDOW)
            continue;
        uint32_t next = find_or_add_successor(windows, window, edge);
        windows_at(windows, window)->near[i].edge = edge;
        windows_at(windows, window)->near[i].window = next;
        return next;
    }
    gpointer key = GSIZE_TO_POINTER((uint64_t)window << 32 | edge);
    uint32_t next = GPOINTER_TO_UINT(g_hash_table_lookup(windows->far, key));
    if (next == EMPTY_WINDOW) {
        next = find_or_add_successor(windows, window, edge);
        g_hash_table_insert(windows->far, key, GUINT_TO_POINTER(next));
    }
    return next;
}
