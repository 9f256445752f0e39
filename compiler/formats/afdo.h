/* The file that GCC reads with -fauto-profile. */
#pragma once

#include "compiler/feedback.h"
#include "compiler/gcc_versions.h"

/* For GCC of that major version. */
GBytes *afdo_write(const Feedback *feedback, unsigned gcc_version, GError **error);

/* Of text such as "14" or "12.2.0". 0 if it is NULL or no version. */
unsigned gcc_major_version(const char *text);
