/* Asks the kernel what it offers, by loading the smallest program that needs it. */
#pragma once

#include <stdbool.h>

/* 0, or the errno with which even that is refused. */
int probe_empty_program(void);

/* Whether a program may read the kernel's memory. */
bool probe_kernel_reads(void);
