"""`check` on real builds of a program whose functions' weights are known."""
import json
import re
import shutil
import subprocess

import pytest

from harness import BUILD, PROGRAMS, Pathprof
from projects import write

GCC, CLANG, OLD_CLANG = "gcc", "clang-19", "clang-14"


def loop(name, body="sink += i;", prefix="__attribute__((noinline))"):
    return f"""{prefix} void {name}(void)
{{
    for (volatile int i = 0; i < 3000; i++)
        if (i % 3)
            {{ {body} }}
}}
"""


HEAD = "extern volatile int sink;\n"
REWRITTEN = """void two(void)
{
    extern int puts(const char *);
    switch (sink) { case 1: puts("a"); case 5: puts("b"); break; case 9: puts("c"); }
    if (sink > 99) puts("d"); else if (sink < -5) puts("e"); else if (sink == 42) puts("f");
}
"""
MAIN = "volatile int sink;\nvoid one(void), two(void);\nint main(void) { one(); two(); }\n"
# Each function is half of the run. That of one.c is static, and left only as an inlined copy.
FILES = {
    "main.c": MAIN,
    "one.c": HEAD + loop("first", prefix="static") + "void one(void) { first(); }\n",
    "two.c": HEAD + loop("two", "sink ^= i;"),
}


class Project:
    """The program that is sanitized runs `check`, and the quicker one all else."""

    def __init__(self, folder):
        self.folder, self.pathprof = folder, Pathprof(folder)
        self.quick = Pathprof(folder, BUILD / "pathprof")

    def tool(self, *command):
        subprocess.run(command, cwd=self.folder, check=True)

    def record(self, *modules, program="./app", output="app.json"):
        database = f"{output}.db"
        self.quick.run("record", "--db", database, "--source", "exact", "--", program)
        self.quick.run("export", "--db", database, *(modules or ["--binary", program]),
                       "--format", "json", "-o", output)

    def profile(self, compiler, *flags, files=FILES, output="app.json"):
        write(self.folder, files)
        self.quick.run("cc", "--mark", compiler, "-O2", *flags, *files, "-o", "app")
        self.record(output=output)

    def cc(self, compiler, *arguments, profile="app.json"):
        self.quick.run("cc", "--profile", profile, compiler, "-O2", "-Werror", *arguments)

    def check(self, *builds, profile="app.json"):
        answer = self.pathprof.query("check", "--profile", profile, *builds)
        assert answer["applied"] + sum(answer["lost_by"].values()) == pytest.approx(1, abs=1e-4)
        return answer


def missed(answer):
    return {each["function"]: each["reason"] for each in answer["missed"] if each["share"] > 0.05}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(params=["plugin", "gcc by line", CLANG, OLD_CLANG])
def compiler(request, project):
    name = request.param if "clang" in request.param else GCC
    project.profile(name, *["-gno-statement-frontiers"] * (request.param == "gcc by line"))
    project.way = request.param
    return name


def test_receipts_survive_archives_collection_and_link_time_optimization(project, compiler):
    for flags in (["-ffunction-sections"], ["-flto"]):
        if "clang" in compiler and "-flto" in flags:
            flags = ["-flto=thin"]
        for source in FILES:
            project.cc(compiler, *flags, "-c", source)
        (project.folder / "lib.a").unlink(missing_ok=True)
        project.tool("llvm-ar-19" if "clang" in compiler else "gcc-ar", "rc", "lib.a", "one.o",
                     "two.o")
        project.tool(compiler, "-O2", *flags, "main.o", "lib.a", "-Wl,--gc-sections", "-o", "new")
        if project.way != "gcc by line":
            project.tool("strip", "new")
        answer = project.check("new")
        assert answer["enough"] and answer["applied"] > 0.99 and answer["missed"] == []
        assert (answer["assumed"] > 0.99) == (project.way in ("gcc by line", OLD_CLANG))


def test_each_miss_has_its_reason(project, compiler):
    project.cc(compiler, "-c", "main.c", "one.c")
    project.cc(compiler, "-O0", "-c", "two.c")
    project.tool(compiler, "main.o", "one.o", "two.o", "-o", "part")
    answer = project.check("part")
    assert missed(answer) == {"two": "file_without_profile"}
    assert answer["applied"] == pytest.approx(0.5, abs=0.08)

    write(project.folder, {"two.c": REWRITTEN.replace("two", "deux").replace("{", "{" + HEAD, 1),
                           "main.c": MAIN.replace("two", "deux")})
    project.cc(compiler, *FILES, "-o", "gone")
    assert missed(project.check("gone")) == {"two": "gone"}

    if project.way in ("plugin", CLANG):
        write(project.folder, {"two.c": HEAD + REWRITTEN, "main.c": MAIN})
        project.cc(compiler, *FILES, "-o", "changed")
        assert missed(project.check("changed")) == {"two": "changed_too_much"}


def test_no_profile_or_another_is_never_a_pass(project, compiler):
    project.profile(compiler, files={**FILES, "main.c": MAIN.replace("one();", "one(); one();")},
                    output="other.json")
    project.cc(compiler, *FILES, "-o", "better", profile="other.json")
    for build, reason in (("app", "no_profile"), ("better", "other_profile")):
        answer = project.check(build)
        assert answer["applied"] == 0 and answer["lost_by"][reason] > 0.99
    both = project.check("better", "app", profile="other.json")
    assert both["applied"] == pytest.approx(0.5, abs=0.01)


def test_receipts_change_no_code_and_hold_no_path(project, compiler, monkeypatch):
    spy = write(project.folder, {f"spy/{compiler}": f"""#!/usr/bin/python3
import os, re, sys
line = re.sub(r"-Xclang\\0-record-command-line\\0-Xclang\\0|[^\\0]*_pathprof_receipt[^\\0]*\\0", "",
              "\\0".join(sys.argv[1:]))
os.execvp("{compiler}", ["{compiler}", *line.split("\\0")])
"""})[0]
    spy.chmod(0o755)
    project.cc(spy, "-c", "two.c", "-o", "without.o")
    project.cc(compiler, "-c", "two.c", "-o", "with.o")
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "elsewhere"))
    shutil.copy(project.folder / "app.json", project.folder / "copy.json")
    project.cc(compiler, "-c", "two.c", "-o", "again.o", profile="copy.json")
    without, ours, again = ((project.folder / f"{name}.o").read_bytes()
                            for name in ("without", "with", "again"))
    assert ours == again and b"_pathprof_receipt" in ours and b"_pathprof_receipt" not in without
    code = [subprocess.check_output(["objdump", "-dr", name], cwd=project.folder).split(b"\n")[2:]
            for name in ("without.o", "with.o")]
    assert code[0] == code[1]


def test_ccache_keeps_the_receipt_and_a_job_can_fail(project):
    project.profile(GCC)
    for _ in range(2):
        for source in ("main.c", "one.c"):
            project.quick.run("cc", "--profile", "app.json", "ccache", GCC, "-O2", "-c", source)
    project.tool(GCC, "-O2", "main.o", "one.o", "two.c", "-o", "part")
    check = ["check", "--profile", "app.json", "part", "--min-applied"]
    project.pathprof.run(*check, "40%")
    result = project.pathprof.run(*check, "90", status=1)
    assert re.search(r"only [45]\d\.\d% of the profile was applied", result.stderr)
    assert re.search(r"% +two \(two.c\) +its file was compiled without", result.stdout)


def test_only_the_modules_that_are_named_count(project):
    write(project.folder, FILES)
    library = ["-shared", "-fPIC", "two.c", "-o"]
    program = ["main.c", "one.c", "./libtwo.so.1", "-o"]
    project.quick.run("cc", "--mark", GCC, "-O2", *library, "libtwo.so.1")
    project.quick.run("cc", "--mark", GCC, "-O2", *program, "app")
    (project.folder / "both").mkdir()
    project.record(output="both/app.json")
    project.record("--binary", "libtwo.so.1", output="both/two.json")
    project.cc(GCC, *program, "renamed", profile="both")
    project.cc(GCC, *library, "libtwo.so.2", profile="both/two.json")

    alone = project.check("renamed", profile="both")
    assert alone["applied"] > 0.99
    assert sorted(module["builds"] for module in alone["modules"]) == [[], ["renamed"]]
    assert project.check("renamed", "libtwo.so.2", profile="both")["applied"] > 0.99
    assert project.check("renamed", profile="both/app.json")["applied"] > 0.99
    assert missed(project.check("renamed", "libtwo.so.1", profile="both")) == {"two": "no_profile"}


def test_inline_functions_of_cxx_and_code_without_lines(project):
    shared = HEAD + loop("both", prefix="template <int> __attribute__((noinline))")
    files = {"main.cc": MAIN, "one.cc": shared + "void one() { both<1>(); }\n",
             "two.cc": shared + 'extern "C" void bare();\nvoid two() { both<1>(); bare(); }\n'}
    write(project.folder, {"bare.c": HEAD + loop("bare")})
    project.tool(GCC, "-O2", "-c", "bare.c")
    project.profile("g++", "bare.o", files=files)
    project.cc("g++", "bare.o", *files, "-o", "new")
    answer = project.check("new")
    assert missed(answer) == {"": "no_debug_information"}
    assert answer["applied"] == pytest.approx(2 / 3, abs=0.05)
    project.tool("g++", "-O2", "bare.o", *files, "-o", "new")
    assert missed(project.check("new"))["both<1>"] == "no_profile"


@pytest.mark.parametrize("name", [GCC, CLANG])
def test_a_function_that_was_seen_only_in_what_it_inlined(project, name):
    shutil.copy(PROGRAMS / "manual" / "app.c", project.folder)
    project.quick.run("cc", "--mark", name, "-O2", "app.c", "-o", "app")
    project.quick.run("record", "--source", "exact", "--db", "exact.db", "--", "./app",
                      env={"LETTERS": "200000"})
    project.quick.run("simulate", "--exact", "exact.db", "--samples", 50)
    project.quick.run("export", "--binary", "app", "--format", "json", "-o", "app.json")
    project.cc(name, "app.c", "-o", "app")
    answer = project.check("app")
    assert answer["applied"] > 0.99 and answer["assumed"] == 0


def test_the_other_compiler_gets_only_some(project):
    project.profile(GCC)
    project.cc(OLD_CLANG, *FILES, "-o", "new")
    answer = project.check("new")
    assert 0 < answer["applied"] < 0.95 and set(missed(answer).values()) == {"other_compiler"}


def test_an_inline_function_is_assumed_if_a_copy_may_lack_the_profile(project):
    shared = HEAD + loop("shared", prefix="inline __attribute__((noinline))")
    project.profile("g++", files={
        "a.cc": shared + "volatile int sink;\nint main() { shared(); }\n",
        "b.cc": shared + "void other() { shared(); }\n"})
    for source in ("a.cc", "b.cc"):
        project.cc("g++", "-c", source)
    project.tool("g++", "a.o", "b.o", "-o", "whole")
    assert project.check("whole")["assumed"] == 0
    project.tool("g++", "-O2", "a.cc", "b.o", "-o", "part")
    assert project.check("part")["assumed"] > 0.95


def test_rust_leaves_a_receipt_as_it_links(project):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    source = """#[inline(never)] fn work() { for i in 0..20000 { std::hint::black_box(i); } }
                fn main() { work() }"""
    write(project.folder, {"app.rs": source, "other.rs": source})
    project.quick.run("cc", "--mark", "rustc", "-O", "app.rs")
    project.record()
    assert missed(project.check("app")) == {"app::work": "no_profile"}
    for name in ("app", "other"):
        project.quick.run("cc", "--profile", "app.json", "rustc", "-O", f"{name}.rs")
    assert project.check("app")["assumed"] > 0.9
    assert missed(project.check("other")) == {"app::work": "gone"}


def test_a_thin_profile_is_refused_and_the_advice_works(project):
    project.profile(GCC)

    def judge(samples, *options):
        project.quick.run("simulate", "--exact", "app.json.db", "--samples", samples, "--db",
                          f"{samples}.db")
        project.quick.run("export", "--db", f"{samples}.db", "--binary", "app", "--format", "json",
                          "-o", "thin.json", *options)
        return project.pathprof.query("check", "--profile", "thin.json")

    assert not judge(6, "--force")["useful"]
    for source in (["--db", "6.db", "--binary", "app"], ["--from", "thin.json"]):
        refusal = project.pathprof.run("export", *source, "--format", "llvm", "-o", "x", status=1)
        assert "too thin to help" in refusal.stderr and not (project.folder / "x").exists()
    some = judge(60)
    assert some["useful"] and not some["enough"] and "applied" not in some
    assert judge(round(60 * some["record_factor"]))["enough"]


def test_bad_input_is_named_and_names_stay_text(project):
    project.profile(GCC)
    program = (project.folder / "app").read_bytes()
    (project.folder / "cut").write_bytes(program[:len(program) // 2])
    for arguments, status, words in [
            (["main.c"], 1, "main.c is not a whole 64-bit ELF file"),
            (["cut"], 1, "cut is not a whole"), (["absent"], 1, "absent"),
            (["--min-applied", "90"], 2, "needs the programs"),
            (["--min-applied", "101", "app"], 2, "from 0 to 100"),
            (["--min-applied", "0.9", "app"], 1, "did you mean 90?")]:
        result = project.pathprof.run("check", "--profile", "app.json", *arguments, status=status)
        assert words in result.stderr
    path = project.folder / "app.json"
    path.write_text(path.read_text().replace('"two"', json.dumps("t\x1b[2Jwo")))
    text = project.pathprof.run("check", "--profile", "app.json", "app").stdout
    assert "t\\u{1b}[2Jwo" in text and "\x1b" not in text
