/* A reader that lags by any amount gets each trace that was written, whole and in order. */
#include "tests/support/toolchain.h"

#include "collector/decoder/trace_spool.h"

typedef struct {
    TraceSpool spool;
    GQueue spans; /* SpoolSpan, handed over and not yet read */
    uint32_t written, read, last_block;
    Trace trace;
} Pipe;

static int pipe_new(void **state)
{
    Pipe *pipe = *state = g_new0(Pipe, 1);
    pipe->spool.memory = g_new0(SpoolMemory, 1);
    return 0;
}

static int pipe_free(void **state)
{
    Pipe *pipe = *state;
    g_free(pipe->spool.memory);
    g_free(pipe);
    return 0;
}

static void hand_over(Pipe *pipe)
{
    SpoolSpan span;
    if (trace_spool_take(&pipe->spool, &span))
        g_queue_push_tail(&pipe->spans, g_memdup2(&span, sizeof span));
}

static uint32_t length_of(uint32_t number)
{
    return 1 + number * 2654435761U % TRACE_MAX_JUMPS;
}

static bool write_next(Pipe *pipe)
{
    Trace *trace = &pipe->trace;
    trace->jump_count = length_of(pipe->written);
    trace->jumps[trace->jump_count - 1].to = pipe->written;
    if (!trace_spool_fits(&pipe->spool, trace))
        hand_over(pipe);
    bool is_written = trace_spool_write(&pipe->spool, trace, (TraceWorth){.cpu_ns = pipe->written});
    pipe->written += is_written;
    pipe->last_block = MAX(pipe->last_block, pipe->spool.open.block);
    return is_written;
}

static bool read_span(Pipe *pipe)
{
    g_autofree SpoolSpan *span = g_queue_pop_head(&pipe->spans);
    TraceWorth worth;
    for (const Trace *trace; span && (trace = trace_spool_read(pipe->spool.memory, span, &worth));
         pipe->read++) {
        assert_int_equal(worth.cpu_ns, pipe->read);
        assert_int_equal(trace->jump_count, length_of(pipe->read));
        assert_int_equal(trace->jumps[trace->jump_count - 1].to, pipe->read);
    }
    return span != NULL;
}

static void read_all(Pipe *pipe)
{
    hand_over(pipe);
    while (read_span(pipe))
        continue;
    assert_int_equal(pipe->read, pipe->written);
}

static void a_reader_that_keeps_up_needs_two_blocks(void **state)
{
    Pipe *pipe = *state;
    for (int i = 0; i < 1000; i++) {
        assert_true(write_next(pipe));
        read_span(pipe);
    }
    read_all(pipe);
    assert_int_equal(pipe->last_block, 1);
}

static void a_full_spool_refuses_and_overwrites_nothing(void **state)
{
    Pipe *pipe = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5; round++) {
        while (write_next(pipe))
            if (g_rand_int_range(random, 0, 10) == 0)
                hand_over(pipe);
        assert_int_equal(pipe->last_block, SPOOL_BLOCKS - 1);
        for (int spans = g_rand_int_range(random, 1, 60); spans > 0; spans--)
            read_span(pipe);
    }
    read_all(pipe);
    assert_true(write_next(pipe));
    read_all(pipe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_reader_that_keeps_up_needs_two_blocks, pipe_new,
                                        pipe_free),
        cmocka_unit_test_setup_teardown(a_full_spool_refuses_and_overwrites_nothing, pipe_new,
                                        pipe_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
