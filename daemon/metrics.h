/* The daemon's health in the Prometheus text format. */
#pragma once

#include "base/json/read.h"

/* Replaces the file with the figures of health_to_json(). */
bool metrics_write(json_object *health, const char *path, GError **error);
