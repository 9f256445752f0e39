/* What one run of a program left behind, and whether another run left the same. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int wait_status;
    int64_t elapsed_ns;
    char *complaint; /* the line that says why it failed, or NULL; it is freed with the rest */
    /* Set by results_learn_timings(). */
    bool has_more_than_timings;
    GPtrArray *timings; /* in words, each line with numbers that are left out; `*` stands for one */
                        /* Private. */
    GPtrArray *outputs;
    GHashTable *by_name;
} Results;

Results *results_new(int wait_status, int64_t elapsed_ns);
void results_free(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_free)

/* A stream or a file. */
void results_add(Results *results, const char *name, GBytes *contents);

/*
 * Of runs of the unchanged program, some of them slowed down. A number is a timing if it differs
 * between them, and either follows their times or is named as a time or a speed. From now on,
 * comparisons with the first run leave out those numbers, and nothing else.
 */
void results_learn_timings(const GPtrArray *runs);

/*
 * The first difference in words, which the caller frees, or NULL. Numbers with a point or an
 * exponent are equal if they differ by no more than `tolerance` times the larger.
 */
char *results_difference(const Results *expected, const Results *actual, double tolerance);
