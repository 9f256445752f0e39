"""Keeps the results of slow steps between runs, each in a folder of its own."""
import fcntl
import hashlib
import json
import resource
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Step:
    """The serial is new each time that it is made. So a key that holds a step follows it."""
    folder: Path
    serial: str
    cpu_seconds: float


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def cached(folder: Path, key: object, make: Callable[[Path], object],
           start: Path | None = None) -> Step:
    """Runs `make` in an empty folder, or a copy of `start`, unless it was run with an equal key.

    Benchmarks that run at once wait for each other. The CPU time is that of make's commands.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    stamp, hashed = Path(f"{folder}.json"), digest(repr(key).encode())
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder.exists() and stamp.exists()
                and json.loads(stamp.read_text())["key"] == hashed):
            print(f"  making {folder.parent.name}/{folder.name.rstrip('_')}", flush=True)
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            if start:
                shutil.copytree(start, folder, symlinks=True)
            folder.mkdir(exist_ok=True)
            before = children_seconds()
            make(folder)
            stamp.write_text(json.dumps({"key": hashed, "serial": uuid.uuid4().hex,
                                         "cpu_seconds": children_seconds() - before}))
        fields = json.loads(stamp.read_text())
    return Step(folder, fields["serial"], fields["cpu_seconds"])
