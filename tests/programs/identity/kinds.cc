// Functions that Clang names in more than one way. A comment gives how often its line runs.
#include <coroutine>

#define APART __attribute__((noinline))

extern "C" void rare(), usual();

struct Steps {
    struct promise_type {
        Steps get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };

    void finish()
    {
        while (!handle.done())
            handle.resume();
        handle.destroy();
    }

    std::coroutine_handle<promise_type> handle;
};

APART Steps coroutine(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++) {
        if (i % 8 == 0)
            rare(); // 125
        else
            usual(); // 875
        co_await std::suspend_always{};
    }
}

static Steps inlined_coroutine(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++) {
        if (i % 25 == 0)
            rare(); // 40
        else
            usual(); // 960
        co_await std::suspend_always{};
    }
}

struct Base {
    APART explicit Base(unsigned number) : value(number)
    {
        if (number % 10 == 0)
            rare(); // 200
        usual();
    }
    APART virtual ~Base()
    {
        if (value % 5 == 0)
            rare(); // 400
        usual();
    }
    unsigned value;
};

struct Derived : virtual Base {
    APART explicit Derived(unsigned number) : Base(number)
    {
        if (number % 4 == 0)
            rare(); // 250
        usual();
    }
};

extern "C" __attribute__((target_clones("sse2", "default"))) void cloned(unsigned number)
{
    if (number % 20 == 0)
        rare(); // 50
    usual();
}

int main()
{
    volatile unsigned rounds = 1000;
    coroutine(rounds).finish();
    inlined_coroutine(rounds).finish();
    for (unsigned i = 0; i < rounds; i++) {
        Derived derived(i);
        Base *volatile base = new Base(i);
        delete base;
        cloned(i);
    }
}
