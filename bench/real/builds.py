"""Builds one program with one compiler in every way that is compared, changing only CC."""
import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.real import edits
from bench.real.cache import Step, cached, digest
from bench.real.program import TRAINING, Program
from bench.rig import cpu_seconds, entering
from bench.service import new_rig, stop_and_check
from bench.session import PROGRAMS, NotMeasured
from bench.speedup_builds import LLVM, SHIFTS, write_padding
from bench.speedup_programs import unpack_sources

COMPILERS = {"gcc": "gcc", "clang": str(LLVM / "clang")}
RECORDED_SECONDS = 120
# Folders have names of one length, because the path of a program moves its stack.
NAME_LENGTH = 20


class Builder:
    def __init__(self, program: Program, compiler: str, is_old: bool = False) -> None:
        self.program, self.session, self.compiler = program, program.session, compiler
        self.cc = COMPILERS[compiler]
        self.suite = program.old_suite if is_old else program.suite
        self.root = self.session.build / "bench-real"
        self.folder = self.root / f"{program.name}-{compiler}-{self.suite}"

    def step(self, name: str, key: object, make: Callable[[Path], object],
             start: Step | None = None) -> Step:
        return cached(self.folder / name.ljust(NAME_LENGTH, "_"), (key, start), make,
                      start.folder if start else None)

    def shell(self, tree: Path, script: str, cc: str) -> list[object]:
        """With one job, and without what an outer make, or the checkout around it, would add."""
        return ["env", "-C", tree, "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "CFLAGS",
                f"GIT_CEILING_DIRECTORIES={self.root}", f"CC={cc}", f"XDG_CACHE_HOME={tree}/.cache",
                "sh", "-c", 'sh -ec "$0" >bench.log 2>&1 || { tail -n 20 bench.log >&2; exit 1; }',
                script]

    def script(self, tree: Path, script: str, cc: str) -> None:
        self.session.run(*self.shell(tree, script, cc))

    @functools.cached_property
    def source(self) -> Path:
        package = self.program.package
        step = cached(self.root / "sources" / f"{package}-{self.suite}", package,
                      lambda folder: unpack_sources(self.session, folder, [package], self.suite))
        return next(step.folder.glob("*-[0-9]*/"))

    @functools.cached_property
    def configured(self) -> Step:
        key = (self.source.name, self.program.configure, self.session.output(self.cc, "--version"))
        return cached(self.folder / "configured", key,
                      lambda tree: self.script(tree, self.program.configure, self.cc), self.source)

    def build(self, name: str, cc: str, key: object = None, start: Step | None = None,
              prepare: Callable[[Path], object] = lambda tree: None) -> Step:
        def make(tree: Path) -> None:
            prepare(tree)
            self.script(tree, self.program.build, cc)
        return self.step(name, (self.program.build, cc, key), make, start or self.configured)

    @functools.cached_property
    def plain(self) -> Step:
        return self.build("plain", self.cc)

    def shifted(self, plain: Step, shift: int) -> Step:
        padding = self.folder / f"padding{shift}.o"

        def prepare(tree: Path) -> None:
            self.session.run(self.cc, "-c", write_padding(tree, shift), "-o", padding)
            (tree / self.program.binary).unlink()
        return self.build(plain.folder.name.rstrip("_").replace("plain", f"shifted{shift}"),
                          f"{self.cc} -Wl,{padding}", None, plain, prepare)

    def baselines(self, plain: Step) -> list[Step]:
        return [plain, *(self.shifted(plain, shift) for shift in SHIFTS)]

    @functools.cached_property
    def counts(self) -> Step:
        """Of the compiler's own instrumentation."""
        counting = self.build("counting", f"{self.cc} -fprofile-generate")

        def train(folder: Path) -> None:
            folder.chmod(0o777)  # PostgreSQL does not run as root
            self.program.train(counting.folder, "env", f"LLVM_PROFILE_FILE={folder}/%m.profraw",
                               f"GCOV_PREFIX={folder}",
                               f"GCOV_PREFIX_STRIP={len(counting.folder.parts) - 1}")
            if not any(folder.iterdir()):
                raise NotMeasured(f"the instrumented {self.program.name} wrote no counts")
            if self.compiler == "clang":
                self.session.run(LLVM / "llvm-profdata", "merge", *folder.glob("*.profraw"), "-o",
                                 folder / "counts.profdata")
        return self.step("counts", (counting, self.program.describe(TRAINING)), train)

    def instrumented_cc(self, counts: Step) -> str:
        if self.compiler == "clang":
            return f"{self.cc} -fprofile-use={counts.folder}/counts.profdata"
        return f"{self.cc} -fprofile-use -fprofile-correction -Wno-error=coverage-mismatch"

    def instrumented(self, name: str, counts: Step) -> Step:
        """GCC looks for its counts beside each object file."""
        def copy_counts(tree: Path) -> None:
            for file in counts.folder.rglob("*.gcda"):
                if (place := tree / file.relative_to(counts.folder)).parent.exists():
                    shutil.copy(file, place)
        return self.build(name, self.instrumented_cc(counts), counts, prepare=copy_counts)

    @functools.cached_property
    def marked(self) -> Step:
        """Made again only if `cc --mark` makes something else of a small program."""
        cc = f"{self.session.pathprof} cc --mark {self.cc}"
        probe = self.session.folder / "probe.o"
        self.session.run("env", "-C", PROGRAMS, *cc.split(), "-O2", "-gno-record-gcc-switches",
                         "-c", "stack_machine.c", "-o", probe)
        return self.build("marked", cc, digest(probe.read_bytes()))

    @functools.cached_property
    def recording(self) -> Step:
        """By pathprofd with its defaults."""
        marked = self.marked

        def record(folder: Path) -> None:
            with new_rig(self.session) as rig:
                target = rig.cgroup("target")
                rig.database = folder / "daemon.db"
                rig.configure(f"cgroup = /{rig.name}.slice/target")
                rig.start()
                while cpu_seconds(target).total < RECORDED_SECONDS:
                    self.program.train(marked.folder, *entering(target))
                stop_and_check(rig)
        return self.step("recording", (marked, self.program.describe(TRAINING), RECORDED_SECONDS),
                         record)

    @functools.cached_property
    def profile(self) -> Step:
        """One for all modules. It is exported again whenever pathprof or its plugin changes."""
        recording, pathprof = self.recording, self.session.pathprof
        plugin = self.session.build / "lib/pathprof/libpathprof-plugin.so"
        product = [digest(file.read_bytes()) for file in (pathprof, plugin)]
        return self.step("profile", (recording, product), lambda folder: self.session.run(
            pathprof, "export", "--db", recording.folder / "daemon.db", "--all", "--format", "json",
            "-o", profile_file(folder)))

    def sampled_cc(self, profile: Step) -> str:
        return f"{self.session.pathprof} cc --profile {profile_file(profile.folder)} {self.cc}"

    def sampled(self, name: str, profile: Step) -> Step:
        return self.build(name, self.sampled_cc(profile), profile)

    def build_time(self, profile: Step) -> float:
        """With the profile over without. Both share one CPU, so that they meet the same noise."""
        configured, cpu = self.configured, max(os.sched_getaffinity(0))

        def seconds(cc: str) -> float:
            with tempfile.TemporaryDirectory(dir=self.session.folder) as tree:
                shutil.copytree(configured.folder, tree, symlinks=True, dirs_exist_ok=True)
                return self.session.measure(
                    "taskset", "-c", cpu, *self.shell(Path(tree), self.program.build, cc)
                ).cpu_seconds

        def compare(folder: Path) -> None:
            with ThreadPoolExecutor(2) as pool:
                sampled, plain = pool.map(seconds, [self.sampled_cc(profile), self.cc])
            (folder / "ratio").write_text(str(sampled / plain))
        step = self.step("build-time", (configured, self.program.build, profile), compare)
        return float((step.folder / "ratio").read_text())

    @functools.cached_property
    def hottest(self) -> list[str]:
        """By perf, so that the choice owes nothing to either kind of profile."""
        plain = self.plain

        def find(folder: Path) -> None:
            data = folder / "perf.data"
            self.program.train(plain.folder, "perf", "record", "-q", "--no-buildid", "--freq=1000",
                               "--event=cpu-clock:u", "-o", data, "--")
            modules = ",".join(module.name for module in self.program.modules(plain.folder))
            (folder / "report").write_text(self.session.output(
                "perf", "report", "-i", data, "--quiet", "--sort=symbol", f"--dsos={modules}"))
        report = self.step("hottest", (plain, self.program.describe(TRAINING)), find)
        return [line.split()[2].split(".")[0]
                for line in (report.folder / "report").read_text().splitlines() if line]

    @functools.cached_property
    def edited_files(self) -> dict[str, str]:
        return edits.edit(self.plain.folder, self.hottest, self.program.constant)

    def edited(self, name: str, cc: str, start: Step) -> Step:
        """Make compiles only the files that changed."""
        return self.build(name, cc, self.edited_files, start,
                          lambda tree: edits.write(tree, self.edited_files))


def profile_file(folder: Path) -> Path:
    return folder / "profile.json"
