"""CPython, with the modules that its workloads need as shared libraries."""
import functools
from pathlib import Path

from bench import inputs
from bench.real.program import TRAINING, Command, Constant
from bench.session import PROGRAMS, Session
from bench.speedup_programs import TIMING_SEED, TRAINING_SEED, write_records

ARGUMENTS = {
    TRAINING: "python_training.py training.txt training.json",
    "word index": "word_index.py timed.txt 20",
    "library": "python_timed.py library timed.txt",
    "records": "python_timed.py records timed.json",
    "numbers": "python_timed.py numbers timed.txt",
    "bytes": "python_timed.py bytes timed.txt",
}


@functools.cache
def write_inputs(session: Session) -> Path:
    folder = session.folder / "python"
    folder.mkdir()
    for name, seed in (("training", TRAINING_SEED), ("timed", TIMING_SEED)):
        inputs.write_text(folder / f"{name}.txt", 400_000, seed)
        write_records(folder / f"{name}.json", 2000, seed)
    return folder


class CPython(Command):
    name, package = "cpython", "python3.11"
    configure = r"""printf '%s\n' '*shared*' '_json _json.c' '_pickle _pickle.c' \
                        '_struct _struct.c' '_heapq _heapqmodule.c' 'math mathmodule.c' \
                        >Modules/Setup.local
                    ./configure --without-ensurepip OPT='-DNDEBUG -fwrapv -O2'"""
    build = 'make CC="$CC" python oldsharedmods'
    binary, libraries = "python", "Modules/*.so"
    constant = Constant("Python/ceval.c", "&& oparg < 2) {", "&& oparg < 3) {")
    timed = ("word index", "library", "records")
    untrained = ("numbers", "bytes")

    def describe(self, workload: str) -> object:
        return ARGUMENTS[workload], (PROGRAMS / ARGUMENTS[workload].split()[0]).read_text()

    def command(self, tree: Path, workload: str) -> list[object]:
        """No build may find bytecode that another lacks."""
        script, *arguments = ARGUMENTS[workload].split()
        return ["env", "-C", write_inputs(self.session), "PYTHONHASHSEED=0", tree / self.binary,
                "-BSP", "-X", "pycache_prefix=none", PROGRAMS / script, *arguments]
