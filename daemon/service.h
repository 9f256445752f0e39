/* The daemon, from its start to the signal that ends it. */
#pragma once

#include "daemon/options.h"

/* Logs each line of the message. */
void service_log_error(const GError *error);

/* Takes over the configuration. It logs its own failures. */
bool service_run(const ServiceOptions *options, Config *config);
