/* With an argument it takes paths that it never takes without. */
#include <stdio.h>

static volatile unsigned sink = 12345;
static volatile int digit_count = 15;

__attribute__((noinline)) static unsigned only_called_off_the_path(unsigned number)
{
    return number / 7;
}

__attribute__((noinline)) static void write_digits(long double number, char *text)
{
    for (int left = digit_count; left > 0; left--) {
        int digit = (int)number;
        *text++ = (char)('0' + digit);
        number = (number - digit) * 10;
    }
}

int main(int argc, char **argv)
{
    char text[20] = "";
    for (unsigned i = 0; i < 1000; i++) {
        write_digits(i / 1000.0L, text);
        if (argc > 1 && argv[1][0])
            sink = sink / 10 + only_called_off_the_path(i);
    }
    printf("%s %u\n", text, sink);
    return 0;
}
