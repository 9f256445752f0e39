"""The real programs that are measured, their inputs, and their exact profiles."""
import functools
import subprocess
from pathlib import Path

from bench import inputs
from bench.session import PROGRAMS, Session

# Debian packages that the benchmarks need beside those of the build.
PACKAGES = ["bolt-19", "bzip2", "clang-19", "lame", "libbolt-19-dev", "libclang-rt-19-dev",
            "libgsm-tools", "libjpeg-turbo-progs", "libstb-dev", "linux-perf", "llvm-19",
            "lua5.4", "mawk", "nginx", "nlohmann-json3-dev", "postgresql", "python3-matplotlib",
            "redis-server", "redis-tools", "sqlite3", "tcl", "time", "vorbis-tools", "wrk"]

INTERPRETER = "lua"
COMMANDS = {
    "bzip2": ["bzip2", "-c", "long.txt"],
    "xz": ["xz", "-T1", "-c", "short.txt"],
    "gsm": ["toast", "-l", "-c", "speech.raw"],
    "lame": ["lame", "--quiet", "music.wav", "-"],
    "vorbis": ["oggenc", "--quiet", "--serial", "1", "--output", "-", "music.wav"],
    "cjpeg": ["cjpeg", "-progressive", "-quality", "90", "picture.ppm"],
    "stb_image": ["./decode_images", "picture.png", "baseline.jpg", "progressive.jpg"],
    INTERPRETER: ["lua5.4", str(PROGRAMS / "mixed.lua"), "20"],
}


def missing_packages() -> list[str]:
    listing = subprocess.run(["dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n", *PACKAGES],
                             capture_output=True, text=True).stdout.splitlines()
    return [package for package in PACKAGES if f"{package} installed" not in listing]


@functools.cache
def write_texts(session: Session) -> None:
    inputs.write_text(session.folder / "long.txt", 700_000)
    inputs.write_text(session.folder / "short.txt", 400_000)


@functools.cache
def write_inputs(session: Session) -> None:
    folder = session.folder
    write_texts(session)
    inputs.write_speech(folder / "speech.raw", 60)
    inputs.write_wave(folder / "music.wav", 8)
    inputs.write_picture(folder / "picture.ppm", 1024)
    inputs.write_png(folder / "picture.png", folder / "picture.ppm")
    session.run("cjpeg", "-quality", 90, "-outfile", "baseline.jpg", "picture.ppm")
    session.run("cjpeg", "-quality", 90, "-progressive", "-outfile", "progressive.jpg",
                "picture.ppm")
    session.compile("decode_images", "-lstb")


def command(session: Session, name: str) -> list[str]:
    write_inputs(session)
    return COMMANDS[name]


def repeated(session: Session, compressor: str, seconds: float) -> list[str]:
    """Its command with the input named so many times that it runs for about that long."""
    *start, file = command(session, compressor)
    trial_rounds = 5
    trial = session.measure(*start, *[file] * trial_rounds).cpu_seconds
    return [*start, *[file] * max(1, round(trial_rounds * seconds / trial))]


@functools.cache
def exact_profile(session: Session, name: str) -> Path:
    database = session.new_database()
    session.run(*session.recorder("exact", database), *command(session, name))
    return database
