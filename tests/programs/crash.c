/* Works and naps by turns, which the stop source judges safe. Then it crashes with a large core. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SIZE = 32 << 20,
};

int main(void)
{
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(memory, 1, SIZE);
    for (int i = 0; i < 100; i++) {
        for (volatile int j = 0; j < 300000; j++)
            continue;
        usleep(3000);
    }
    __builtin_trap();
}
