/* Says why the kernel will not take the BPF program, and what would help. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* What can be told at once, without the program. */
bool refusal_check_prerequisites(GError **error);

/* After loading has failed with the errno `number`. `verifier_log` may be empty. Returns false. */
bool refusal_explain(int number, const char *verifier_log, GError **error);
