"""A command that works without `cc` has the same results with it."""
import os
import subprocess

import pytest

from projects import SINK, main, part, record, write

# Both parts have a static function of one name, so a command with both is divided.
FILES = {"a.c": part("run_a", 10), "b.c": part("run_b", 4), "sink.c": SINK,
         "main.c": main("run_a", "run_b")}
ALL = " ".join(FILES)
BOTH = ["gcc", "clang-19"]
COMMANDS = {
    "header": (BOTH, "$CC all.h"),
    "header-by-language": (BOTH, "$CC -x c-header all.h -o all.gch"),
    "long-compile": (BOTH, f"$CC --compile {ALL}"),
    "long-assemble": (BOTH, f"$CC --assemble {ALL}"),
    "long-preprocess": (BOTH, f"$CC --preprocess {ALL}"),
    "long-output": (BOTH, f"$CC {ALL} --output app && $CC --output=again {ALL}"),
    "long-language": (BOTH, f"$CC --language c {ALL} && $CC --language=c {ALL}"),
    "values": (BOTH, f"$CC {ALL} --define-macro X -F . -o app"),
    "version": (BOTH, f"$CC --version {ALL}"),
    "analyze": (["clang-19"], f"$CC --analyze {ALL} && $CC -emit-ast {ALL}"),
    "configuration": (["clang-19"], f"$CC {ALL} --config ./options -o app"),
    "piped-options": (["clang-19"], f"$CC @<(echo {ALL} -o app)"),
    "long-line": (["clang-19"], f"$CC {ALL} @long -o app"),
    "partial-link": (["gcc"], "echo -r >partial; $CC @partial a.c b.c -o ab.o && readelf -n ab.o"),
    "dependencies": (BOTH, f"$CC -MD {ALL} && cat *.d"),
    # Clang warns of its own assembly under DWARF 5.
    "saved-files": (BOTH, f"$CC -gdwarf-4 -save-temps {ALL} && "
                          f"$CC -gdwarf-4 -save-temps {ALL} -o app"),
    "saved-elsewhere": (BOTH, f"mkdir out; $CC -gdwarf-4 -save-temps=obj {ALL} -o out/app && "
                              f"ls out && $CC -gdwarf-4 -save-temps=cwd {ALL} -o out/app"),
    "split-dwarf": (BOTH, f"$CC -g -gsplit-dwarf {ALL} && $CC -g -gsplit-dwarf {ALL} -o app"),
    "database": (["clang-19"], f"$CC -MJ db {ALL} && $CC -c -MJ db {ALL} && $CC -MJmore {ALL} && "
                               "cut -d, -f2 db more"),
    "probe": (BOTH, "$CC -O0 sink.c main.c a.c b.c -o /dev/null"),
}


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    folders = {compiler: tmp_path_factory.mktemp("app") for compiler in BOTH}
    return {compiler: record(folder, compiler, *write(folder, FILES), marks=compiler != "gcc")
            for compiler, folder in folders.items()}


def outcome(folder, line, *compiler):
    # No command line can hold a word as long as that of `long`.
    write(folder, {**FILES, "all.h": "void rare(void);\n", "options": "-DX\n",
                   "long": "-D" + "X" * 200_000})
    result = subprocess.run(["bash", "-c", line], cwd=folder, text=True, capture_output=True,
                            env={**os.environ, "XDG_CACHE_HOME": str(folder.parent / "cache"),
                                 "CC": " ".join(map(str, [*compiler, "-O2", "-Werror"]))})
    return result.returncode, result.stdout, result.stderr, sorted(os.listdir(folder))


@pytest.mark.parametrize("compiler,line", [
    pytest.param(compiler, line, id=f"{name}-{compiler}")
    for name, (compilers, line) in COMMANDS.items() for compiler in compilers])
def test_a_command_has_the_same_results(pathprof, profiles, compiler, line):
    alone = outcome(pathprof.folder / "alone", line, compiler)
    assert alone[0] == 0, alone
    for mode in (["--mark"], ["--profile", profiles[compiler]]):
        prefix = pathprof.command("cc", *mode)
        assert outcome(pathprof.folder / mode[0], line, *prefix, compiler) == alone
