"""How long the HTML report of a large program takes to write, open and search."""
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.browser import chromium
from bench.figures import Figure
from bench.session import Session

ROUNDS = 5
BYTES_PER_MB = 1 << 20
# Milliseconds from `start` until the next frame has been drawn.
AFTER_NEXT_FRAME = """
    const done = arguments[0];
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""
ACTIONS = {"to list the functions": "go('functions')", "to search": "setSearch('handler 77')",
           "to show a path": "setSearch(''); go('paths/1')"}


def write_program(path: Path, functions: int) -> None:
    """Every function runs, and the nth hottest about 1/n as often as the first."""
    generator = random.Random(1)
    with path.open("w") as file:
        for number in range(functions):
            file.write(f"""
                static unsigned request_handler_of_the_service_{number}(unsigned x) {{
                    for (unsigned i = 0; i < x % {generator.randint(2, 5)}; i++)
                        if (x >> {generator.randint(8, 20)} & 1)
                            x += i;
                    return x & {1 << generator.randint(8, 20)} ? x * 69069 + 1 : x * 33 + 7;
                }}""")
        names = ",".join(f"request_handler_of_the_service_{number}" for number in range(functions))
        file.write(f"""
            static unsigned (*const handlers[])(unsigned) = {{{names}}};
            int main(void) {{
                unsigned x = 1;
                for (int n = 0; n < {functions}; n++)
                    for (int turn = 0; turn < 3 + {functions} / (n + 1); turn++)
                        x = handlers[n](x);
            }}""")


def opening(session: Session) -> Iterator[Figure]:
    """the report of programs with 1,000 and 10,000 functions, in headless Chromium"""
    for functions in (1000, 10000):
        write_program(session.folder / "many.c", functions)
        session.run("cc", "-g", "many.c", "-o", "many")
        database, page = session.new_database(), session.folder / f"{functions}.html"
        session.run(*session.recorder("exact", database), "./many")
        usage = session.measure(session.pathprof, "report", "--db", database, "-o", page)
        times: dict[str, list[float]] = {name: [] for name in ("to open", *ACTIONS)}
        with chromium() as browser:
            for _ in range(ROUNDS):
                browser.get("about:blank")
                browser.get(page.as_uri())
                times["to open"].append(
                    browser.execute_async_script(f"const start = 0; {AFTER_NEXT_FRAME}"))
                for name, action in ACTIONS.items():
                    times[name].append(browser.execute_async_script(
                        f"const start = performance.now(); {action}; {AFTER_NEXT_FRAME}"))
            listed = browser.execute_script("return listedFunctions.length")
        yield Figure("functions in the page", listed, at_least=functions)
        yield Figure("  CPU time to write it, with Graphviz's", usage.cpu_seconds, "s")
        yield Figure("  peak memory", usage.peak_mb, "MB")
        yield Figure("  size", page.stat().st_size / BYTES_PER_MB, "MB")
        for name, values in times.items():
            yield Figure(f"  time {name}", statistics.median(values), "ms", at_most=2000,
                         may_be_zero=name in ACTIONS)
