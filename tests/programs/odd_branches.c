/* Runs every kind of branch, and then some library code. The labels are for the tests. */
#include <stdlib.h>

void odd_branches(void);

__asm__(".text\n"
        "odd_branches: mov $3, %ecx\n"
        "1:  jrcxz 2f\n"
        "    loop 1b\n"
        "    jmp 1b\n"
        "2:  xor %eax, %eax\n"
        "own_fall_through: jz after_fall_through\n"
        "after_fall_through: lea 3f(%rip), %rax\n"
        "    notrack jmp *%rax\n"
        "trap: ud2\n"
        "3:  lea leaf(%rip), %rax\n"
        "    notrack call *%rax\n"
        "direct_call: .byte 0xf2; call leaf\n"
        "wide: movabs $0x9090909090909090, %rdx\n"
        "    mov $39, %eax\n" /* getpid */
        "    syscall\n"
        "    .fill 200, 1, 0x90\n"
        "    test %eax, %eax\n"
        "never_taken: .byte 0xf2; jz trap\n"
        "direct_jump: .byte 0xf2; jmp leaf\n"
        "before_leaf: nop\n"
        "leaf: repz ret\n"
        "far_away: .fill 140000, 1, 0x90\n"
        "far_end: ret\n");

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int main(void)
{
    odd_branches();
    int numbers[24];
    for (int i = 0; i < 24; i++)
        numbers[i] = i * 17 % 24;
    qsort(numbers, 24, sizeof *numbers, compare);
    return numbers[0];
}
