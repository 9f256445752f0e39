/* The file that GCC reads with -fauto-profile. */
#pragma once

#include "compiler/profile/module_profile.h"

/* For GCC of that major version. */
GBytes *afdo_write(const ModuleProfile *profile, unsigned gcc_version, GError **error);

/* Both were written by that function for one version. GCC takes what is hot from the summary. */
GBytes *afdo_take_summary(GBytes *part, GBytes *whole);

/* Of text such as "14" or "12.2.0". 0 if it is NULL or no version. */
unsigned gcc_major_version(const char *text);
