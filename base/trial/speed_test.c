#include "base/trial/speed_test.h"

#include <math.h>

#include "base/clock.h"

#define LEAST_GAIN 1.01
#define MOST_NS (180 * NS_PER_SECOND)

enum {
    LEAST_ROUNDS = 3,
    MOST_ROUNDS = 30,
};

double speed_test_gain(const SpeedTest *test)
{
    return exp(test->mean);
}

double speed_test_error(const SpeedTest *test)
{
    return test->rounds > 1 ? sqrt(test->squares / (test->rounds - 1) / test->rounds) : 0;
}

SpeedVerdict speed_test_add(SpeedTest *test, int64_t before_ns, int64_t after_ns)
{
    bool is_first = test->rounds++ == 0;
    test->wins += after_ns < before_ns;
    test->before_ns = is_first || before_ns < test->before_ns ? before_ns : test->before_ns;
    test->after_ns = is_first || after_ns < test->after_ns ? after_ns : test->after_ns;
    test->spent_ns += before_ns + after_ns;
    double ratio = log((double)before_ns / (double)after_ns), change = ratio - test->mean;
    test->mean += change / test->rounds;
    test->squares += change * (ratio - test->mean);
    if (test->rounds < LEAST_ROUNDS)
        return SPEED_UNDECIDED;

    /* Few rounds tell little of the noise. With this bar, about one in 20 idle changes passes. */
    double error = speed_test_error(test), bar = 2.4 + 30.0 / (test->rounds * (test->rounds - 1.0));
    if (test->mean >= log(LEAST_GAIN) && test->mean >= bar * error)
        return SPEED_FASTER;
    bool is_hopeless = test->mean + bar / 2 * error < log(LEAST_GAIN);
    return is_hopeless || test->rounds == MOST_ROUNDS || test->spent_ns >= MOST_NS
               ? SPEED_NO_FASTER
               : SPEED_UNDECIDED;
}
