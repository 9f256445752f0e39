/*
 * A look-ahead cannot read the vector and mask registers, and a tick often falls just after a slow
 * load into one. Where there is only one way to reach the interrupted instruction, those before it
 * have just run, and running the vector ones again gives back what they computed.
 */
#pragma once

#include "binary/image.h"

enum {
    MAX_REWOUND_INSTRUCTIONS = 12,
};

typedef struct {
    size_t count;
    uint64_t vaddrs[MAX_REWOUND_INSTRUCTIONS]; /* the latest first */
    uint8_t lengths[MAX_REWOUND_INSTRUCTIONS];
} Rewind;

typedef struct Rewinder Rewinder;

Rewinder *rewinder_new(void);
void rewinder_free(Rewinder *rewinder);

/*
 * The instructions to run again before that at `vaddr`, with every vector and mask register
 * unknown. They write nothing else. The image must outlive the rewinder.
 */
Rewind rewinder_find(Rewinder *rewinder, Image *image, uint64_t vaddr);
