"""Writes small programs whose counts are known, and reads what the compilers apply to them."""
import re

from gcc_dumps import DUMP, functions_in
from harness import Pathprof

ROUNDS = 1000
REMARKS = "-Rpass-analysis=sample-profile"
SINK = """volatile int sink;
__attribute__((noinline)) void rare(void) { sink = 1; }
__attribute__((noinline)) void usual(void) { sink = 2; }
"""


def part(entry, period, helper="step"):
    """`entry` calls a static function, which calls rare() on line 5 once in `period` times."""
    return f"""void rare(void), usual(void);
__attribute__((noinline)) static void {helper}(unsigned number)
{{
    if (number % {period} == 0)
        rare();
    usual();
    __asm__ volatile("");
}}
void {entry}(unsigned number) {{ {helper}(number); __asm__ volatile(""); }}
"""


def main(*entries, idle=()):
    """Calls each entry ROUNDS times, and the idle ones never."""
    calls = "".join(f"        {name}(i);\n" for name in entries)
    never = "".join(f"    if (count > 9) {name}(count);\n" for name in idle)
    return ("".join(f"void {name}(unsigned);\n" for name in (*entries, *idle)) +
            f"int main(int count, char **words)\n{{\n{never}"
            f"    for (volatile unsigned i = 0; i < {ROUNDS}; i++) {{\n{calls}    }}\n}}\n")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return [folder / name for name in files]


def record(folder, *command, marks=True):
    """Builds `app` in the folder, and returns its exact profile."""
    pathprof = Pathprof(folder)
    compiler, *arguments = command
    pathprof.run("cc", "--mark", compiler, "-O2", *arguments, "-o", "app",
                 *([] if marks else ["-gno-statement-frontiers"]))
    pathprof.run("record", "--source", "exact", "--", "./app")
    pathprof.run("export", "--binary", "app", "--format", "json", "-o", "app.json")
    return folder / "app.json"


def applied(remarks, source):
    """The highest count of each line, from Clang's remarks."""
    found = re.findall(rf"{re.escape(str(source))}:(\d+):\d+:.* Applied (\d+) samples", remarks)
    return dict(sorted((int(line), int(count)) for line, count in found))


def rare_calls(pathprof, profile, compiler, source, *flags, helper="step", dump="afdo"):
    """Compiles a part(). Returns the count of its call of rare(), or None, and our messages."""
    show = REMARKS if "clang" in compiler else DUMP if dump == "afdo" else "-fdump-ipa-all"
    said = pathprof.run("cc", "--profile", profile, compiler, "-O2", "-Werror", show, *flags, "-c",
                        source, "-o", "part.o").stderr
    own = "".join(re.findall(r"^pathprof:.*\n", said, re.M))
    if "clang" in compiler:
        # Under a prefix map, Clang gives the place in a note below the remark.
        counts = re.findall(r"Applied (\d+) samples from profile \((?:offset: 3\)|"
                            r"ProbeId=2,.*\n(?:.* rare\(\)|(?:.*\n){0,2}.* location for .*:5:9))",
                            said)
        return int(counts[0]) if counts else None, own
    function = functions_in(pathprof.folder, "part.c", dump).get(helper)
    # GCC 16 writes its guesses as it does counts.
    [path] = pathprof.folder.glob(f"*part.c.*.{dump}")
    if f"No afdo profile for {helper}/" in path.read_text():
        return None, own
    return function and round(function.share("rare") * ROUNDS), own
