/* Loops with their verdicts. Each `shown` points at some Finding, in order. */
#pragma once

#include "base/json/write.h"
#include "depprof/findings.h"
#include "report/format/table.h"
#include "report/symbols/source_text.h"

void loops_print_table(const Findings *findings, const GPtrArray *shown, const Console *console);
void loops_print_details(const GPtrArray *shown, const Console *console);
void loops_print_json(const Findings *findings, const GPtrArray *shown, FILE *stream);
void loops_print_dot(const GPtrArray *shown, FILE *stream);

typedef enum {
    LOOP_FOR_USER,
    LOOP_FOR_PROFILE, /* with the full names of files, and only the dependences that it carries */
} LoopAudience;

/* As in schemas/loops.schema.json. */
json_object *finding_to_json(const Finding *finding, LoopAudience audience);

typedef struct {
    const Dependence *dependence;
    bool blocks;
} ListedDependence;

/* Those that block the loop, the other carried ones, the rest; each by kind, then by count. */
GArray *finding_list_dependences(const Finding *finding);

/* "a.c:12", with the column if the line has several loops. The caller frees it. */
char *finding_label(const Finding *finding);

/* The short name of the loop's function. The caller frees it. */
char *finding_function(const Finding *finding);

/* "12 loops: 3 parallel, 9 dependent". The caller frees it. */
char *findings_summary(const Findings *findings);

static inline Citation cite_loop(const Finding *finding, const SourcePlace *place)
{
    return (Citation){place->file, .hash = finding_source_hash(finding, place->file)};
}

/*
 * One loop's graph, with at most `most` arrows; the caller frees it. `sources` may be NULL. `ids`
 * gets a uint32_t for each of finding_list_dependences(): its arrow n has the id `dn`, and
 * UINT32_MAX means that it was left out.
 */
char *dot_loop(const Finding *finding, SourceText *sources, guint most, GArray *ids);
