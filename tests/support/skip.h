/* The one kind of skip that a strict run allows: see tests/skips.py. */
#pragma once

/* Only for what no installation can supply: never for rights, BPF, a tool or a file. */
#define skip_for_missing_feature(feature)                                                          \
    do {                                                                                           \
        print_message("missing CPU or kernel feature: %s\n", feature);                             \
        skip();                                                                                    \
    } while (0)
