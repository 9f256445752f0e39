/* Records the user's run in a trial's copy of their folder, and exports what it shows. */
#pragma once

#include "base/trial/verifier.h"
#include "query/export.h"

typedef struct {
    char *database;
    GPtrArray *modules; /* the paths, below the copy, of those that ran; the hottest first */
} Training;

/* The trial has been built. The database is made in `files`. */
bool training_record(Training *training, Verifier *verifier, const char *pathprof,
                     const char *files, GError **error);
void training_clear(Training *training);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Training, training_clear)

/* A format that is by address takes the hottest module. The trial must still be there. */
bool training_export(const Training *training, const Verifier *verifier, ExportFormat format,
                     const char *output, GError **error);
