/* Functions whose symbols are not the names that DWARF gives them. */
#include <coroutine>

#include "pick.h"

SIDES(constructor);
SIDES(destructor);
SIDES(virtual_base);
SIDES(coroutine);
SIDES(cloned);
struct Plain {
    unsigned x;
    Plain(unsigned y) : x(y)
    {
        if (y % 10 < 1)
            left_constructor();
        else
            right_constructor();
        JOIN;
    }
    ~Plain()
    {
        if (x % 10 < 2)
            left_destructor();
        else
            right_destructor();
        JOIN;
    }
};

struct Base {
    virtual ~Base() = default;
};

struct Virtual : virtual Base {
    Virtual(unsigned y)
    {
        if (y % 10 < 3)
            left_virtual_base();
        else
            right_virtual_base();
        JOIN;
    }
};

struct Task {
    struct promise_type {
        Task get_return_object()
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
    std::coroutine_handle<promise_type> handle;
};

APART static Task coroutine(unsigned count)
{
    for (unsigned x = 0; x < count; x++) {
        if (x % 10 < 4)
            left_coroutine();
        else
            right_coroutine();
        JOIN;
        co_await std::suspend_always{};
    }
}

APART static void cloned(unsigned x, unsigned modulus)
{
    if (x % modulus == 0)
        left_cloned();
    else
        right_cloned();
    JOIN;
}

int main()
{
    Task task = coroutine(1000);
    while (!task.handle.done())
        task.handle.resume();
    task.handle.destroy();
    for (unsigned i = 0; i < 1000; i++) {
        Plain plain(i);
        Virtual derived(i);
        cloned(i, 10);
    }
}
