/* SPDX-License-Identifier: MIT */
/* The ways in which the run-time can follow memory. */
#pragma once

typedef enum {
    TRACKER_TAGS,
    TRACKER_HASH,   /* the complete graph, slowly */
    TRACKER_SURVEY, /* no dependences: only what depprof/slices.h needs */
} TrackerKind;
