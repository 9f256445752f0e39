"""Programs that a careless read ahead or conditional move breaks. An argument makes a run long."""
from dataclasses import dataclass

from bench.false_profiles import functions_within, with_invented_stalls

PRELUDE = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noipa))
#define STIR(h) h = (h ^ h >> 7) * 31 + 5, h = (h ^ h >> 9) * 33 + 1, h = (h ^ h >> 3) * 37 + 3
#define WORK(h) STIR(h), STIR(h), STIR(h)
"""


@dataclass
class Case:
    remark: str
    text: str
    flags: tuple = ()
    compiler: str = "gcc"
    file: str = "app.c"


CASES = {
    "a byte past the flags is no _Bool": Case("rounds ahead", r"""
        const struct { unsigned base; char rest[131068]; } kinds[2] = {{1}, {3}};
        struct { _Bool flags[500]; char behind[500]; } data __attribute__((aligned(4096)));
        unsigned long table[808];
        APART unsigned long sum(const _Bool *flags, const unsigned long *table, long count) {
            unsigned long h = 0;
            for (long i = 0; i < count; i++) {
                unsigned base = kinds[flags[i]].base;
                h = (h ^ base) + table[base + i]; /* stalls */
                WORK(h);
            }
            return h;
        }
        int main(void) {
            memset(data.behind, 255, sizeof data.behind);
            printf("%lu\n", sum(data.flags, table, 500));
        }"""),
    "an index is overwritten by a float": Case("rounds ahead", r"""
        APART void convert(int *in, float *out, const long *near, const long *far, long count) {
            for (long i = 0; i < count; i++) {
                long at = near[in[i]];
                unsigned long h = far[at]; /* stalls */
                WORK(h);
                out[i] = (int)(h & 1023) + 1.0f;
            }
        }
        int main(void) {
            void *both = calloc(1000, 4);
            convert(both, both, calloc(1000, 8), calloc(1000, 8), 1000);
            printf("%g\n", ((float *)both)[5]);
        }"""),
    "an array is allocated just before its loop": Case("rounds ahead", r"""
        unsigned long table[80];
        APART unsigned long sum(long count) {
            unsigned long h = 0;
            long i = 0;
            unsigned *keys = calloc(count, sizeof *keys);
            do {
                h += table[keys[i]]; /* stalls */
                WORK(h);
            } while (++i < count);
            return h;
        }
        int main(void) { printf("%lu\n", sum(500)); }"""),
    "a tail call must stay one": Case("strides ahead", r"""
        typedef long Handler(const unsigned char *, long);
        extern Handler *handlers[2];
        long table[256];
        long add(const unsigned char *code, long h) {
            unsigned operand = code[1]; /* strides */
            h += table[operand]; /* stalls */
            return handlers[code[2]](code + 2, h);
        }
        long halt(const unsigned char *code, long h) { return h; }
        Handler *handlers[2] = {add, halt};
        int main(int argc, char **argv) {
            long length = argc > 1 ? 4000000 : 1000;
            unsigned char *code = calloc(length + 2, 1);
            code[length] = table[0] = 1;
            printf("%ld\n", handlers[0](code, 0));
        }""", ("-fno-inline",)),
    "a large frame stays out of a recursion": Case("no prefetch", r"""
        long table[1024];
        APART void fill(char *buffer) { buffer[0] = 1; }
        long look_up(unsigned key) {
            char buffer[65536];
            fill(buffer);
            return table[key & 1023] + buffer[0]; /* stalls */
        }
        APART long descend(int depth) {
            long h = 0;
            for (unsigned i = 0; i < 50; i++)
                h += look_up(i * 77 + depth);
            return depth ? (h ^ descend(depth - 1)) / 3 : h;
        }
        int main(int argc, char **argv) { printf("%ld\n", descend(argc > 1 ? 1000 : 20)); }"""),
    "a computed goto leads to the load": Case("no prefetch", r"""
        unsigned char code[500];
        unsigned keys[500];
        unsigned long table[80];
        APART unsigned long run(long count) {
            static void *const labels[] = {&&fetch, &&step, &&load};
            unsigned long h = 0;
            for (long i = 0; i < count; i++) {
                unsigned at = h & 7;
                goto *labels[code[i]];
            fetch: at = keys[i], h++; /* strides */
            step: at += 3, h ^= 5;
            load: h += table[at]; /* stalls */
                WORK(h);
            }
            return h;
        }
        int main(void) {
            for (int i = 0; i < 500; i++)
                code[i] = i % 3, keys[i] = i % 7;
            printf("%lu\n", run(500));
        }"""),
    "a division throws": Case("", r"""
        unsigned long table[80];
        APART unsigned long sum(unsigned size, unsigned count) {
            unsigned long h = 0;
            try {
                for (unsigned i = 0; i < count; i++) {
                    h += table[i * 2654435761u % size]; /* stalls */
                    WORK(h);
                }
            } catch (int) { return 7; }
            return h;
        }
        int main(int argc, char **) {
            signal(SIGFPE, [](int) { throw 1; });
            printf("%lu\n", sum(argc > 1 ? 0 : 80, 500));
        }""", ("-fnon-call-exceptions",), "g++", "app.cc"),
    "a load that is skipped has no address": Case("conditional moves", r"""
        APART int or_else(const int *pointer, int has_value, int value) {
            if (has_value)
                value = *pointer;
            return value;
        }
        APART float or_else_float(const float *pointer, int has_value, float value) {
            if (has_value)
                value = *pointer;
            return value;
        }
        int main(void) {
            int number = 3, sum = 0;
            float real = 4;
            for (int i = 0; i < 1000; i++) {
                int has_value = rand() >> 8 & 1;
                sum += or_else(has_value ? &number : 0, has_value, i);
                sum += or_else_float(has_value ? &real : 0, has_value, i);
            }
            printf("%d\n", sum);
        }"""),
    "a value is set only where it is used": Case("may be uninitialized", r"""
        APART void use(int value) {}
        APART int pick(int has_index, const int *numbers) {
            int index, result = 0;
            if (has_index)
                use(0), index = numbers[1];
            use(1);
            if (has_index)
                result = index * 3;
            return result;
        }
        int main(void) {
            int numbers[] = {4, 5}, sum = 0;
            for (int i = 0; i < 1000; i++)
                sum += pick(rand() >> 8 & 1, numbers);
            printf("%d\n", sum);
        }""", ("-fno-thread-jumps",)),
}


def falsified(profile, case):
    """Every branch is a coin toss, and the loads do what the comments on their lines say."""
    lines = dict(enumerate((PRELUDE + case.text).splitlines(), 1))
    starts = {each["name"]: each["line"] for each in functions_within(profile["functions"])}
    claims = []
    for claim in with_invented_stalls(profile, 1, stalling=1)["instructions"]:
        place = claim["places"][0]
        line = lines.get(starts[place["function"]] + place["offset"], "")
        if claim["kind"] == "branch" or (not claim["strided"] and "/* stalls */" in line):
            claims.append(claim)
        elif not claim["strided"] and "/* strides */" in line:
            claims += [{**claim, "size": size, "strided": 1, "stride": size} for size in (1, 4)]
    return {**profile, "instructions": claims}
