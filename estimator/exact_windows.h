/*
 * The distinct windows of up to `length` edges that a run passes through, as an automaton: a step
 * that was made before costs one look-up, whatever the length. A window stores only its last edge
 * and the window from which it was first reached, from which its edges can be read backwards.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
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

typedef struct {
    uint32_t length;
    GArray *windows;     /* Window, in the order of their first appearance */
    GByteArray *lengths; /* of each window */
    GHashTable *far;     /* window << 32 | edge → window, for the other successors */
    GHashTable *by_hash; /* the hash of its edges → window, for those of full length */
} Windows;

void windows_init(Windows *windows, uint32_t length);
void windows_clear(Windows *windows);

static inline Window *windows_at(const Windows *windows, uint32_t window)
{
    return &g_array_index(windows->windows, Window, window);
}

uint32_t windows_follow_far(Windows *windows, uint32_t window, uint32_t edge);

/* The window after one more edge, which is made if it is new. */
static inline uint32_t windows_follow(Windows *windows, uint32_t window, uint32_t edge)
{
    const Window *from = windows_at(windows, window);
    for (int i = 0; i < NEAR_SUCCESSORS; i++)
        if (from->near[i].edge == edge && from->near[i].window != EMPTY_WINDOW)
            return from->near[i].window;
    return windows_follow_far(windows, window, edge);
}

static inline gboolean windows_is_full(const Windows *windows, uint32_t window)
{
    return windows->lengths->data[window] == windows->length;
}

/* Writes the window's edges, oldest first. */
void windows_edges(const Windows *windows, uint32_t window, uint32_t *edges);

/* The full window with these edges, or EMPTY_WINDOW. */
uint32_t windows_find(const Windows *windows, const uint32_t *edges);
