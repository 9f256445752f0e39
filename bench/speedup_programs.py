"""The programs that are rebuilt with a profile, with one input to train on and others to time."""
import functools
import json
import random
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import inputs
from bench.session import PROGRAMS, Session

SOURCE_PACKAGES = ["lua5.4", "bzip2", "libgsm"]
TRAINING_SEED, TIMING_SEED = 11, 12


@dataclass(frozen=True)
class Program:
    name: str
    sources: list[Path]
    flags: list[str]
    training: list[str]
    timed: dict[str, list[str]]

    def is_cxx(self) -> bool:
        return self.sources[0].suffix == ".cc"


def unpack_sources(session: Session, folder: Path, packages: Sequence[str],
                   suite: str = "") -> None:
    """From this machine's Debian mirror, with lists of our own, so that it takes no root."""
    (folder / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text(session.output(
        "apt-get", "indextargets", "--format",
        f"deb-src $(REPO_URI) {suite or '$(RELEASE)'} $(COMPONENT)",
        f"{'Label' if suite else 'Origin'}: Debian", "Identifier: Packages", "Component: main"))
    apt = ["apt-get", f"-oDir::Etc::SourceList={folder}/sources.list",
           "-oDir::Etc::SourceParts=-", f"-oDir::State::Lists={folder}/lists",
           f"-oDir::Cache={folder}"]
    for command in (["update"], ["source", "--download-only", *packages]):
        subprocess.run(apt + command, cwd=folder, check=True, capture_output=True, text=True)
    # Without Debian's patches, which need files that only its own build writes.
    for archive in folder.glob("*.orig.tar.*[z2]"):
        session.run("tar", "--no-same-owner", "-xf", archive, "-C", folder)


def fetch_sources(session: Session) -> Path:
    folder = session.build / "bench-sources"
    if not (folder / "complete").exists():
        unpack_sources(session, folder, SOURCE_PACKAGES)
        (folder / "complete").touch()
    return folder


def write_records(path: Path, count: int, seed: int) -> None:
    """JSON such as a web service sends."""
    generator = random.Random(seed)

    def words(most: int) -> list[str]:
        return ["".join(generator.choices(inputs.LETTERS, k=generator.randint(2, 9)))
                for _ in range(generator.randint(1, most))]

    path.write_text(json.dumps([
        {"id": generator.randrange(10 ** 9), "title": " ".join(words(12)), "tags": words(5),
         "price": round(generator.uniform(0, 500), 2), "sold": generator.random() < 0.3,
         "note": generator.choice((None, None, 'a "quoted"\nline', "café")),
         "sizes": [{"width": generator.randrange(2000), "height": generator.randrange(2000)}
                   for _ in range(generator.randrange(4))]}
        for _ in range(count)], indent=1))


@functools.cache
def programs(session: Session) -> list[Program]:
    """Training takes about five seconds, and each timed run about one."""
    sources = fetch_sources(session)
    lua, bzip2, gsm = (next(sources.glob(f"{name}-*/")) for name in ("lua", "bzip2", "gsm"))
    for name, seed in (("training", TRAINING_SEED), ("timed", TIMING_SEED)):
        inputs.write_text(session.folder / f"{name}.txt", 2_000_000, seed)
        inputs.write_speech(session.folder / f"{name}.raw", 60, seed)
        write_records(session.folder / f"{name}.json", 3000, seed)
    bzip2_parts = "blocksort bzip2 bzlib compress crctable decompress huffman randtable".split()
    return [
        Program("lua", sorted(set(lua.glob("src/*.c")) - {lua / "src/luac.c"}),
                # Left alone, Lua seeds its hashes from the clock, and no two runs do the same work.
                ["-DLUA_USE_POSIX", "-Dluai_makeseed(L)=1", f"-I{lua}/src"],
                [str(PROGRAMS / "mixed.lua"), "1500"],
                {f"Lua, {kind}": [str(PROGRAMS / f"{kind}.lua")]
                 for kind in ("numbers", "strings", "objects")}),
        Program("bzip2", [bzip2 / f"{part}.c" for part in bzip2_parts], [],
                ["-c", *["training.txt"] * 30], {"bzip2": ["-c", *["timed.txt"] * 5]}),
        Program("gsm", sorted(gsm.glob("src/*.c")),
                ["-DSASR", "-DNeedFunctionPrototypes=1", f"-I{gsm}/inc", "-w"],
                ["-l", "-c", *["training.raw"] * 150], {"gsm": ["-l", "-c", *["timed.raw"] * 25]}),
        Program("json", [PROGRAMS / "rewrite_json.cc"], [], ["training.json", "200"],
                {"JSON (C++)": ["timed.json", "35"]}),
    ]
