/* Real compilers and binutils for unit tests, run in a scratch folder. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/code/image.h"

/* A group's set-up and tear-down. In between, $PROGRAMS names tests/programs. */
int scratch_enter(void **state);
int scratch_leave(void **state);

/* Runs a shell command, which must succeed. The caller frees its output. */
char *shell_output(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define shell(...) g_free(shell_output(__VA_ARGS__))

Image *must_open_image(const char *path);
uint64_t symbol_address(const char *path, const char *name);
