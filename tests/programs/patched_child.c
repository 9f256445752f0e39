/* Moves its text. A child then patches two pages of its own copy, which the parent never does. */
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char moved_start[], moved_end[], first[], second[];
void warm_up(long rounds), call_both(long rounds), ask_second(long rounds);

/* The loops are slow, so that samples begin in them and not in the two functions. */
__asm__(".macro slow\n .rept 40\n rdtsc\n .endr\n .endm\n"
        ".macro begin name\n .globl \\name\n .type \\name, @function\n \\name:\n .endm\n"
        ".macro end name\n ret\n .size \\name, . - \\name\n .endm\n"
        ".text\n .balign 4096\n moved_start:\n"
        "begin warm_up\n 1: slow\n dec %rdi\n jnz 1b\n end warm_up\n"
        "begin call_both\n 1: slow\n call first\n call second\n dec %rdi\n jnz 1b\n end call_both\n"
        "begin ask_second\n 1: slow\n call second\n test %eax, %eax\n jz 2f\n call never\n"
        "2: dec %rdi\n jnz 1b\n end ask_second\n"
        "begin never\n test %eax, %eax\n jz 1f\n 1:\n end never\n"
        ".balign 4096, 0x90\n begin first\n mov $0, %eax\n end first\n"
        ".balign 4096, 0xcc\n begin second\n mov $0, %eax\n end second\n"
        ".balign 4096, 0xf4\n moved_end:\n");

static void run_for(void (*loop)(long), int milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        loop(20000);
}

int main(void)
{
    size_t size = (size_t)moved_end - (size_t)moved_start;
    char *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, moved_start, size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, moved_start) == MAP_FAILED)
        return 1;
    run_for(warm_up, 500);
    if (fork() == 0) {
        first[1] = second[1] = 1; /* the value that each returns */
        run_for(call_both, 200);
        _exit(0);
    }
    wait(NULL);
    run_for(ask_second, 500);
    return 0;
}
