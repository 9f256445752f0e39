/* Opens the file in which a look-ahead met code that is not decoded. */
#pragma once

#include "collector/lookahead/program.h"
#include "collector/pipeline.h"

typedef enum {
    OFFER_MADE,
    OFFER_TOO_LATE, /* the process or the mapping has gone */
    OFFER_NEEDLESS, /* it holds text that was moved from another file */
    OFFER_FAILED,
} Offer;

/* Gives it to the pipeline only if it is the very file that was mapped. A later trace may retry. */
Offer offer_wanted_file(const Trace *trace, Program *program, Pipeline *pipeline);
