/* The gzipped protocol buffer that pprof and fleet profile stores read. */
#pragma once

#include "compiler/feedback.h"

GBytes *pprof_write(const Feedback *feedback, GError **error);
