/* A program without libc, short enough to single-step, with the rarer encodings of branches. */
#include "truth_work.h"

static void rare_branches(void)
{
    char bytes[64];
    __asm__ volatile("    sub $128, %%rsp\n" /* past the red zone */
                     "    mov $64, %%ecx\n"
                     "    rep stosb\n"
                     "    jrcxz 1f\n"
                     "    nop\n"
                     "1:  mov $3, %%ecx\n"
                     "    jrcxz 1b\n"
                     "2:  loop 2b\n"
                     "    mov $3, %%ecx\n"
                     "    cmp %%ecx, %%ecx\n"
                     "3:  loope 3b\n"
                     "    loopne 4f\n"
                     "    %{disp32%} jne 4f\n"
                     "    .byte 0xf2; je 4f\n"
                     "    nop\n"
                     "4:  xor %%eax, %%eax\n" /* a branch that Valgrind can decide beforehand */
                     "    jz 5f\n"
                     "    nop\n"
                     "5:  lea 6f(%%rip), %%r8\n"
                     "    notrack jmp *%%r8\n"
                     "6:  lea 8f(%%rip), %%r8\n"
                     "    push %%r8\n"
                     "    call *(%%rsp)\n"
                     "    .byte 0xf2; call 7f\n"
                     "    jmp 9f\n"
                     "7:  rep ret\n"
                     "8:  ret $8\n"
                     "9:  add $128, %%rsp\n"
                     : "=m"(bytes), "+D"((char *){bytes})
                     :
                     : "rax", "rcx", "r8", "cc");
}

void _start(void);

__attribute__((force_align_arg_pointer)) void _start(void)
{
    rare_branches();
    uint32_t sum = 0;
    for (uint32_t i = 0; i < 200; i++)
        sum = work_switch(i * 7919, sum);
    __asm__ volatile("syscall" : : "a"(60), "D"(0), "S"(sum)); /* exit */
}
