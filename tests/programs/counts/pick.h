/* Each branch under test calls left_NAME or right_NAME, which the test defines and which count. */
#pragma once

#ifdef __cplusplus
#define LINKAGE extern "C"
#else
#define LINKAGE
#endif

#define SIDES(name)                                                                                \
    LINKAGE __attribute__((nothrow)) void left_##name(void);                                       \
    LINKAGE __attribute__((nothrow)) void right_##name(void)
#define APART __attribute__((noinline))
/* Keeps a call from being a tail call, with an instruction of no bytes. */
#define JOIN __asm__ volatile("")
