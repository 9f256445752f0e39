/* BOLT's pre-aggregated profile, for `llvm-bolt -pa -p FILE`. It needs only addresses. */
#pragma once

#include "compiler/feedback.h"

GBytes *bolt_write(const Feedback *feedback, GError **error);
