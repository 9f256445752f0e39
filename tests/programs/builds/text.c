/* Its static function has the name of one in app.c. */
int text_class(unsigned letter);

static volatile unsigned digits;

__attribute__((noinline)) static int tally(unsigned letter)
{
    if (letter - '0' >= 10)
        return 0;
    digits++;
    return 1;
}

int text_class(unsigned letter)
{
    return letter == ' ' ? 2 : tally(letter);
}
