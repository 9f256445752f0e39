/* Gives each batch the source positions of the addresses that no earlier batch had. */
#pragma once

#include "base/batch.h"

typedef struct BatchLocator BatchLocator;

typedef int (*ModuleFd)(void *context, uint32_t module);

BatchLocator *locator_new(ModuleFd module_fd, void *context);
void locator_free(BatchLocator *locator);

/* Later batches get positions as if there had been no earlier ones. */
void locator_forget(BatchLocator *locator);

/* Damaged debug information costs only names, so it is logged and is no failure. */
void locator_fill(BatchLocator *locator, Batch *batch);
