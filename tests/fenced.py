"""Writes random C programs that fault if they touch any byte that their source does not.

Each array begins or ends at an unmapped page. An element that a loop skips, or does not reach,
holds an index far outside the next array, and so does one that the loop has yet to write.
"""
import random

PRELUDE = r"""
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SIZE = 1024, POISON = 0x3ffffff0 };
static jmp_buf escape;
static uint64_t state;
static const uint32_t table[256] = {7, 900, 31, [100] = 555, [255] = 1023};

static uint32_t draw(void)
{
    return (state = state * 6364136223846793005U + 1442695040888963407U) >> 33;
}

/* Of `count` numbers below SIZE, which touch the page after them, or else the one before. */
static uint32_t *fenced(size_t count, int at_end)
{
    size_t bytes = (count * 4 + 4095) / 4096 * 4096;
    char *room = (char *)mmap(0, bytes + (64 << 10), 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 32768;
    mprotect(room, bytes, PROT_READ | PROT_WRITE);
    uint32_t *numbers = at_end ? (uint32_t *)(room + bytes) - count : (uint32_t *)room;
    for (size_t i = 0; i < count; i++)
        numbers[i] = draw() % SIZE;
    return numbers;
}

__attribute__((noinline)) static void leave_if(int condition)
{
    if (condition)
        longjmp(escape, 1);
}

__attribute__((noinline, const)) static uint32_t scramble(uint32_t key)
{
    return table[key / 4] % SIZE;
}
"""

# The head of each loop, its key, and whether it goes up.
LOOPS = [("for (int i = 0; i < n; i++)", "keys[i]", True),
         ("for (size_t i = 0; i != (size_t)n; i++)", "keys[i]", True),
         ("for (unsigned i = 0; i < (unsigned)n; i += 3)", "keys[i]", True),
         ("for (long i = n - 1; i >= 0; i--)", "keys[i]", False),
         ("for (uint32_t *p = keys; p < keys + n; p++)", "*p", True),
         ("for (uint32_t i = 0, x = 7; i < n; i++, x = x * 69069 + 1)", "keys[i] ^ x >> 22", True),
         ("for (int i = 0; i < n; i += 1 + (sum & 1))", "keys[i]", True)]
# What the loop does first, and what makes that necessary. LAST is the element that it meets last.
GUARDS = [("", ""), ("", ""),
          ("if (key >= SIZE) continue;", "for (int i = 0; i < n; i += 5) keys[i] = POISON;"),
          ("if (key >= SIZE) break;", "for (int i = 0; i < n / 2; i++) (&LAST)[-i * UP] = POISON;"),
          ("leave_if(key >= SIZE);", "for (int i = 0; i < n / 2; i++) (&LAST)[-i * UP] = POISON;"),
          ("if (n > 9999) leave_if(1);", ""),
          ("if (n % 2) continue;", "if (n % 2) middle = 0;")]
WRITES_NEXT_KEY = ("if (i + 2 < n) keys[i + 2] = sum % SIZE;",
                   "for (int i = 2; i < n; i++) keys[i] = POISON;")
LEVELS = ["key", "middle[key]", "middle[middle[key]]", "table[key & 255] % SIZE", "scramble(key)",
          "middle[key * 2654435761U % divisor]", "key & 1 ? middle[key] : key / 2",
          "middle[(int)key / (int)divisor]"]
USES = ["sum += values[at];", "values[at] += sum++;",
        "while (values[at] % 2 == 0 && at + 1 < SIZE) sum += at++;",
        "if (values[at] & 1) sum += at; else sum ^= key;",
        "uint32_t *maybe = values[at] & 1 ? &values[key] : 0;\n"
        "__asm__(\"\" : \"+r\"(maybe));\nif (maybe) sum += *maybe, *maybe = sum;",
        "if (values[at] > 99) values[key] = sum; else sum += values[at / 2];",
        "uint32_t far = at + SIZE / 2;\nif (far < SIZE) sum += values[far], values[far]++;",
        "int big = values[at] % SIZE << 21;\nif (big < 1 << 30) sum += big * 2 / 8;"]


def function(generator, number):
    """The first ones put each guard in the loop that is easiest to prefetch through two levels."""
    head, key, goes_up = generator.choice(LOOPS)
    guard, poison = generator.choice(GUARDS)
    level, use = generator.choice(LEVELS), generator.choice(USES)
    if number <= len(GUARDS):
        (head, key, goes_up), level, use = LOOPS[0], LEVELS[1], USES[2]
        guard, poison = [*GUARDS, WRITES_NEXT_KEY][number]
    poison = poison.replace("LAST", "keys[n - 1]" if goes_up else "keys[0]")
    poison = poison.replace("UP", "1" if goes_up else "-1")
    shared = "restrict" * generator.randrange(2)
    return f"""
__attribute__((noipa)) static uint32_t
loop{number}(uint32_t *{shared} keys, uint32_t *{shared} middle, uint32_t *{shared} values, int n,
             uint32_t divisor)
{{
    uint32_t sum = 0;
    {head} {{
        uint32_t key = {key};
        {guard}
        uint32_t at = {level};
        {use}
    }}
    return sum;
}}

static void case{number}(int n)
{{
    uint32_t *keys = fenced(n, {int(goes_up)});
    uint32_t *middle = fenced(SIZE, 1), *values = fenced(SIZE, 1);
    {poison}
    if (!setjmp(escape))
        printf("%u ", loop{number}(keys, middle, values, n, 1 + draw() % SIZE));
    printf("%u\\n", values[draw() % SIZE]);
}}
"""


def program(seed, count):
    """Its arguments are the lengths to try."""
    generator = random.Random(seed)
    calls = "".join(f"        case{number}(atoi(argv[i]));\n" for number in range(count))
    return (PRELUDE + "".join(function(generator, number) for number in range(count)) +
            "\nint main(int argc, char **argv)\n{\n"
            f"    for (int i = 1; i < argc; i++) {{\n{calls}    }}\n}}\n")
