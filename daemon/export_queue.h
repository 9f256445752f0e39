/*
 * Keeps a JSON profile of each module, and of each target, in the profile folder.
 *
 * A module with new samples waits here, with a descriptor of the very file that was sampled. Once
 * in each interval a round begins, in which all that wait then are due. They are exported one at a
 * time, the hottest first, for as long as there is credit: CPU time that exports earn as a small
 * share of the targets' own. The rest wait for more credit, and rise as their samples add up.
 * The targets of the modules that were written follow when the credit is spent, and once more when
 * no module is due.
 */
#pragma once

#include "daemon/rotation.h"

typedef struct ExportQueue ExportQueue;

ExportQueue *export_queue_new(const Config *config, TargetSet *set, Health *health);
/* Ends an export that is under way. */
void export_queue_free(ExportQueue *queue);

/* Learns which modules have new samples, and takes the descriptors that it needs. */
void export_queue_add(ExportQueue *queue, Flush *flush);

/* Never waits. It starts no export while samples wait for the database. */
void export_queue_work(ExportQueue *queue);
/* Readable when an export has ended; -1 if none runs. */
int export_queue_fd(const ExportQueue *queue);
