"""Builds a program plainly, with each toolchain's own instrumentation, and with pathprof."""
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.session import Session
from bench.speedup_programs import Program

LLVM = Path("/usr/lib/llvm-19/bin")
# Moving all code by these many bytes changes its alignment, and so its speed, for no good reason.
SHIFTS = (16 * 17, 32 * 33)
NO_SUPERBLOCKS = "-fplugin-arg-pathprof-growth=0"
BOLT_OPTIONS = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
                "-split-all-cold", "-split-eh"]


@dataclass(frozen=True)
class Builds:
    plain: list[Path]
    instrumented: Path
    sampled: Path
    without_superblocks: Path | None = None


def write_padding(folder: Path, size: int) -> Path:
    padding = folder / "padding.s"
    padding.write_text(f'.section .note.GNU-stack,""\n.text\n.skip {size}, 0x90\n')
    return padding


class Builder:
    def __init__(self, session: Session, program: Program, name: str, compiler: str,
                 *flags: str) -> None:
        self.session = session
        self.program = program
        self.folder = session.folder / f"{program.name}-{name}"
        self.folder.mkdir(exist_ok=True)
        self.compiler = compiler
        self.flags = ["-O2", *program.flags, *flags]

    def compile(self, prefix: Sequence[object], *flags: object) -> list[Path]:
        """Always to the same names, by which GCC finds its instrumented counts."""
        def compile_one(source: Path) -> Path:
            output = self.folder / f"{source.stem}.o"
            if "GCC crashed" in self.session.run(*prefix, self.compiler, *self.flags, *flags, "-c",
                                                 source, "-o", output):
                print(f"  GCC crashed on {source.name}, which was compiled again with less")
            return output

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(compile_one, self.program.sources))

    def link(self, name: str, objects: Sequence[Path], *flags: object) -> Path:
        # The names are of one length, because that of the program moves its stack.
        output = self.folder / name.ljust(16, "_")
        self.session.run(self.compiler, *self.flags, *flags, *objects, "-lm", "-o", output)
        return output

    def build(self, name: str, *flags: object) -> Path:
        return self.link(name, self.compile([], *flags), *flags)

    def marked(self) -> Path:
        return self.link("plain", self.compile([self.session.pathprof, "cc", "--mark"]))

    def plain(self, *link_flags: str) -> list[Path]:
        objects = self.compile([self.session.pathprof, "cc", "--mark"])
        results = [self.link("plain", objects, *link_flags)]
        for shift in SHIFTS:
            padding = write_padding(self.folder, shift)
            results.append(self.link(f"shifted{shift}", [padding, *objects], *link_flags))
        return results

    def train(self, binary: Path, *prefix: object) -> None:
        self.session.run(*prefix, binary, *self.program.training)

    def instrumented(self) -> Path:
        """By GCC."""
        self.train(self.build("counting", "-fprofile-generate"))
        return self.build("instrumented", "-fprofile-use")

    def sample(self, binary: Path, kind: str, exactly: Sequence[str] = ()) -> Path:
        """Records the training with the default source and overhead, or `exactly` that run."""
        database = self.session.new_database()
        self.session.run(*self.session.recorder("exact" if exactly else "auto", database), binary,
                         *(exactly or self.program.training))
        profile = database.with_suffix(f".{kind}")
        self.session.run(self.session.pathprof, "export", "--db", database, "--binary", binary,
                         "--format", kind, "-o", profile)
        return profile

    def with_profile(self, name: str, profile: Path, *flags: object) -> Path:
        prefix = ["env", f"XDG_CACHE_HOME={self.folder}", self.session.pathprof, "cc", "--profile",
                  profile]
        return self.link(name, self.compile(prefix, *flags))


def with_gcc(session: Session, program: Program) -> Builds:
    """The build with superblocks also shows that they pass GCC's internal checks."""
    builder = Builder(session, program, "gcc", "g++" if program.is_cxx() else "gcc")
    plain = builder.plain()
    profile = builder.sample(plain[0], "json")
    return Builds(plain, builder.instrumented(),
                  builder.with_profile("sampled", profile, "-fchecking"),
                  builder.with_profile("counts", profile, NO_SUPERBLOCKS))


def with_gcc_lines(session: Session, program: Program) -> Builds:
    builder = Builder(session, program, "lines", "g++" if program.is_cxx() else "gcc")
    profile = builder.sample(builder.build("unmarked", "-g"), "json")
    return Builds(builder.plain(), builder.instrumented(), builder.with_profile("sampled", profile))


def with_clang(session: Session, program: Program) -> Builds:
    builder = Builder(session, program, "clang",
                      str(LLVM / ("clang++" if program.is_cxx() else "clang")))
    plain = builder.plain()
    raw, merged = builder.folder / "raw", builder.folder / "counts.profdata"
    builder.train(builder.build("counting", f"-fprofile-generate={raw}"))
    session.run(LLVM / "llvm-profdata", "merge", raw, "-o", merged)
    return Builds(plain, builder.build("instrumented", f"-fprofile-use={merged}"),
                  builder.with_profile("sampled", builder.sample(plain[0], "json")))


def with_bolt(session: Session, program: Program) -> Builds:
    """BOLT rewrites GCC's plain build, made as its manual asks. It fails on Lua as a PIE."""
    builder = Builder(session, program, "bolt", "g++" if program.is_cxx() else "gcc", "-fno-pie",
                      "-fno-reorder-blocks-and-partition")
    plain = builder.plain("-no-pie", "-Wl,-q")

    def rewrite(name: str, *options: object) -> Path:
        output = builder.folder / name.ljust(len(plain[0].name), "_")
        session.run(LLVM / "llvm-bolt", plain[0], *options, "-o", output)
        return output

    counts = builder.folder / "counts.fdata"
    builder.train(rewrite("counting", "-instrument", f"-instrumentation-file={counts}"))
    return Builds(plain, rewrite("instrumented", "-data", counts, *BOLT_OPTIONS),
                  rewrite("sampled", "-pa", "-p", builder.sample(plain[0], "bolt"), *BOLT_OPTIONS))
