/* The Valgrind tool's connection to the recorder. Without one, everything sent is dropped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Connects this process, in place of any connection that it inherited, and lists its code. */
void sender_connect(const char *folder);
bool sender_is_connected(void);

void sender_add(uint64_t head, uint64_t value);
void sender_flush(void);
/* The code that now runs at the address is no module's, so it ends the run. */
void sender_hide(uint64_t address);

/* Describes the executable memory in a range. */
void sender_describe(uint64_t start, uint64_t size);
