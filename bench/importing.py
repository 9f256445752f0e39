"""The speed and memory of import, against perf's own reading of the same file."""
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure
from bench.session import NotMeasured, Session
from bench.workloads import command
from tests import perf_records as perf
from tests.stacks import Dump

GIGABYTE = 10**9
CPUS = 4
SAMPLES_PER_RING = 600
PID = 4321


def write_recording(path: Path, dump: Dump, size: int) -> None:
    """The dump's stacks over and over, in rounds of several CPUs' rings as perf record has them."""
    event = perf.Encoder(perf.Attributes(
        perf.RAW_EVENT, config=0x20c4, sample_period=400009, sample_id_all=1,
        sample_type=perf.TID | perf.TIME | perf.PERIOD | perf.BRANCH_STACK,
        branch_sample_type=perf.ANY | perf.USER))
    samples = [bytearray(event.sample(PID, perf.entries(stack))) for stack in dump.stacks]
    time_offset, serial = 16, 0
    with path.open("wb") as file:
        start = file.write(perf.file_header([event], 0))
        file.writelines(event.mapping(PID, mapping, "build id") for mapping in dump.mappings)
        while file.tell() < size:
            for cpu in range(CPUS):
                for number in range(serial + cpu, serial + CPUS * SAMPLES_PER_RING, CPUS):
                    sample = samples[number % len(samples)]
                    struct.pack_into("<Q", sample, time_offset, 2 + number)
                    file.write(sample)
            serial += CPUS * SAMPLES_PER_RING
            file.write(perf.FINISHED_ROUND)
        records_size = file.tell() - start
        file.seek(0)
        file.write(perf.file_header([event], records_size))


def gigabyte(session: Session) -> Iterator[Figure]:
    """importing 1 GB of bzip2's stacks of depth 32, and a tenth of that"""
    if not shutil.which("perf"):
        raise NotMeasured("perf is missing; run: apt-get install linux-perf")
    dump, recording = session.folder / "dump.txt", session.folder / "perf.data"
    session.run(*session.recorder("exact", session.new_database(), "--dump", dump, "--period", 499),
                *command(session, "bzip2"))
    stacks = Dump(dump)
    usages = []
    for size in GIGABYTE // 10, GIGABYTE:
        write_recording(recording, stacks, size)
        database = session.new_database()
        usages.append(session.measure(session.pathprof, "import", "--db", database, recording))
    tenth, whole = usages
    by_perf = session.measure("perf", "script", "-i", recording, "-F", "brstack")
    recording.unlink()
    yield Figure("samples", session.query("status", database)["samples"])
    yield Figure("CPU time of import, workers included", whole.cpu_seconds, "s")
    yield Figure("CPU time of perf script -F brstack over that",
                 by_perf.cpu_seconds / whole.cpu_seconds, "x", at_least=5)
    yield Figure("the same in wall time", by_perf.seconds / whole.seconds, "x")
    yield Figure("CPU time over that for a tenth of the file",
                 whole.cpu_seconds / tenth.cpu_seconds, "x")
    # The importer, the decoder and the symbolizer run at once, and only the largest is reported.
    yield Figure("peak memory of its largest process", whole.peak_mb, "MB", at_most=200 / 3)
