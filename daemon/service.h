/*
 * The daemon, from its start to the signal that ends it. The recorder's threads sample and
 * symbolize. The main thread does all else, in one loop that wakes at each flush and at least once
 * a second: it looks for targets, commits flushes, starts exports, and reports its health.
 */
#pragma once

#include "daemon/config_load.h"

/* A reload replaces the contents of `config`. It logs its own failures. */
bool service_run(const DaemonOptions *options, Config *config);
