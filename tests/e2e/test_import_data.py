"""perf.data files: real ones against perf script, and made ones against the stacks put in them."""
import collections
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import perf_records as perf
from harness import ROOT, Pathprof, build
from perf_files import PID, USUAL, event, plain_file, records
from perf_records import entries
from stacks import branch_counts, by_offsets, counters, dump_exactly, parse_stack

RECORDINGS = Path(os.environ.get("PATHPROF_RECORDINGS", ROOT.parent / "shared" / "recordings"))
DROPPED = ["empty_branch", "kernel_branch", "foreign_branch", "wrong_path", "repeated_branch",
           "misfit_branch"]


def recording(name):
    if not (RECORDINGS / name).exists():
        pytest.skip(f"{name} is not in {RECORDINGS}; set PATHPROF_RECORDINGS")
    return RECORDINGS / name


def perf_script(path, *options):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    return subprocess.run(["perf", "script", "--force", "-i", path, *options], text=True,
                          capture_output=True, check=True).stdout


def branches_by_perf(path):
    """perf works out the files and the offsets in them itself."""
    named = perf_script(path, "-F", "brstackoff,dso,ip", "--hide-call-graph")
    found = re.findall(r"(0x\w+) ?\((/[^)]*)\)/(0x\w+) ?\((/[^)]*)\)", named)
    return collections.Counter(
        (Path(module).name, int(origin, 16), int(target, 16))
        for origin, module, target, other in found
        if not re.search(r"^//|\.ko$", module) and not re.search(r"^//|\.ko$", other))


@pytest.mark.parametrize("name, samples, total", [
    ("branch-4.14", 13, 416), ("branch_stack_hw_index", 5, 116),
    ("callgraph_and_branch-3.8", 1856, 29696), ("raw_callgraph_branch-3.4", 513, 8208)])
def test_real_recordings_agree_with_perf(pathprof, name, samples, total):
    path = recording(f"perf.data.{name}")
    assert "--binary" in pathprof.run("import", path).stderr
    found, kept = counters(pathprof), branch_counts(pathprof)
    assert found["samples"] == samples
    assert sum(kept.values()) + sum(found[cause] for cause in DROPPED) == total

    # In old files, perf gives some user addresses to a kernel mapping that begins at 0.
    located = branches_by_perf(path)
    assert sum((located - kept).values()) <= found["repeated_branch"]
    assert sum(located.values()) >= 0.95 * sum(kept.values())
    printed = parse_stack(perf_script(path, "-F", "brstack"))
    assert sum(max(ends) >> 63 for ends in printed) == found["kernel_branch"]
    assert sum(min(ends) == 0 == max(ends) >> 63 for ends in printed) == found["empty_branch"]
    text = perf_script(path, "-F", "+brstack", "--show-mmap-events", "--show-task-events")
    pathprof.run("import", "--db", "text.db", "-", input=text)
    assert branch_counts(pathprof, "--db", "text.db") == kept
    assert "already" in pathprof.run("import", "-", input=text).stderr


@pytest.mark.parametrize("name, message", [
    ("perf.data.branch_stack_spec", "8 samples, but no branch.*128 branches.*kernel"),
    ("perf.data.piped.header_features_aligned-6.12", "9 samples, and none.*record -b"),
    ("perf.data.piped.lost_samples-4.4", "191 samples, and none"),
    ("sleep.compressed.data", "8 samples, and none"),
    ("sleep.compressed.pipe.data", "8 samples, and none"),
    ("sleep.compressed2.data", "7 samples, and none"),
    ("fibo.compressed2.pipe.data", "547 samples, and none")])
def test_real_recordings_with_nothing_to_keep(pathprof, name, message):
    assert re.search(message, pathprof.run("import", recording(name), status=1).stderr)


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    program = build(folder, "truth.c", "-Wl,--build-id=md5")
    return dump_exactly(Pathprof(folder), [program, "alone", 2], "--depth", 16, "--period", 200)


def expected(dump, stacks=None):
    counts = collections.Counter(branch for stack in stacks or dump.stacks for branch in stack)
    return by_offsets(counts, dump.mappings)


def compressed(dump, kind):
    stream = subprocess.run(["zstd"], input=records(event(), dump), capture_output=True).stdout
    pieces = [stream[at:at + 301] for at in range(0, len(stream), 301)]
    if kind == 83:
        pieces = [perf.words(len(piece)) + piece + bytes(-len(piece) % 8) for piece in pieces]
    return b"".join(perf.record(kind, piece) for piece in pieces)


def two_events(dump):
    """Their samples differ in layout, and the mappings come a round late, from another CPU."""
    bare = event(perf.IDENTIFIER | perf.IP | perf.TID | perf.TIME, 0, identifier=7)
    stacks = event(USUAL | perf.IDENTIFIER, identifier=8)
    stacks.time = 2
    return perf.whole_file([bare, stacks], b"".join([
        *(stacks.sample(PID, entries(stack)) for stack in dump.stacks), perf.FINISHED_ROUND,
        *(bare.mapping(PID, each) for each in dump.mappings), bare.sample(PID, b""),
        perf.FINISHED_ROUND]))


EVERY_FIELD = USUAL | perf.IP | perf.ID | perf.CPU | perf.READ | perf.CALLCHAIN | perf.RAW
FORMS = {
    "plain": plain_file,
    "old mappings": lambda dump: plain_file(dump, "old"),
    "every field": lambda dump: plain_file(dump, sample_type=EVERY_FIELD,
                                           branches=perf.ANY | perf.HW_INDEX),
    "no time": lambda dump: plain_file(dump, sample_type=perf.TID | perf.BRANCH_STACK),
    "pipe": lambda dump: perf.pipe_file([event()], records(event(), dump)),
    "trace data": lambda dump: perf.pipe_file([event()], perf.record(66, perf.pair(8, 0))
                                              + bytes(8) + records(event(), dump)),
    "compressed": lambda dump: perf.whole_file([event()], compressed(dump, 81)),
    "compressed pipe": lambda dump: perf.pipe_file([event()], compressed(dump, 83)),
    "two events": two_events,
}


def import_bytes(pathprof, data, *options, status=0):
    return pathprof.run("import", *options, "-", input=data, text=False,
                        status=status).stderr.decode()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_its_stacks(pathprof, dump, form):
    assert "truncated" not in import_bytes(pathprof, FORMS[form](dump))
    assert branch_counts(pathprof, field="weight") == {
        branch: count * 1000 / 16 for branch, count in expected(dump).items()}


@pytest.mark.parametrize("form", ["plain", "every field", "two events"])
def test_perf_reads_the_made_files_alike(tmp_path, dump, form):
    (tmp_path / "perf.data").write_bytes(FORMS[form](dump))
    text = perf_script(tmp_path / "perf.data", "-F", "brstack")
    assert list(filter(None, map(parse_stack, text.splitlines()))) == dump.stacks


def moved_file(dump, where):
    """The build ids are in the mappings, or in the table, with or without their size."""
    def rename(path):
        return path.replace("/truth", "/gone")

    table = b"".join(perf.build_id_record(each._replace(path=rename(each.path)), where == "table")
                     for each in dump.mappings if where != "build id")
    return perf.whole_file([event()], records(event(), dump, where, rename), table)


@pytest.mark.parametrize("where", ["build id", "table", "old table"])
def test_a_short_build_id_finds_a_renamed_binary(pathprof, dump, where):
    data = moved_file(dump, where)
    twin = build(pathprof.folder, "truth.c", "-Wl,--build-id=0x1234", name="gone")
    assert "build id" in import_bytes(pathprof, data, "--binary", twin, status=1)
    assert "missing" not in import_bytes(pathprof, data, "--binary", dump.path.parent / "truth")
    assert branch_counts(pathprof) == expected(dump)


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_truncated_file_gives_its_whole_records(pathprof, dump, was_killed):
    body = records(event(), dump)
    header = perf.file_header([event()], 0 if was_killed else len(body))
    (pathprof.folder / "perf.data").write_bytes(header + body[:-500])
    assert "truncated" in pathprof.run("import", "perf.data").stderr
    assert branch_counts(pathprof) == expected(dump, dump.stacks[:-2])
    assert counters(pathprof)["truncated_input"] == 1


def test_a_file_cut_in_its_build_ids_says_so(pathprof, dump):
    assert "truncated" in import_bytes(pathprof, moved_file(dump, "table")[:-9])
    assert counters(pathprof)["samples"] == len(dump.stacks)


def test_a_stray_binary_is_compared_only_with_a_sole_program(pathprof, dump):
    stray = ["--binary", "/bin/true"]
    assert "/gone is" in import_bytes(pathprof, moved_file(dump, "table"), *stray, status=1)
    refusal = pathprof.run("import", *stray, recording("perf.data.callgraph_and_branch-3.8"),
                           status=1).stderr
    assert "no mapping has its build id" in refusal


def test_filtered_stacks_give_branches_but_no_edges(pathprof, dump):
    assert "no paths" in import_bytes(pathprof, plain_file(dump, branches=perf.ANY_CALL))
    assert branch_counts(pathprof) == expected(dump)
    assert counters(pathprof)["edges"] == 0


def test_stacks_made_from_a_hardware_trace_give_edges(pathprof, dump):
    """perf inject sets no bit of the filter but that of the index."""
    assert "no paths" not in import_bytes(pathprof, plain_file(dump, branches=perf.HW_INDEX))
    import_bytes(pathprof, plain_file(dump), "--db", "any.db")
    assert counters(pathprof)["edges"] == counters(pathprof, "--db", "any.db")["edges"] > 0


def test_a_raw_hardware_trace_names_perf_inject(pathprof, dump):
    trace = perf.record(71, perf.words(16, 0, 0, 0, 0)) + bytes(16)
    for beside, status in (b"", 1), (event().sample(PID, b""), 1), (records(event(), dump), 0):
        data = perf.whole_file([event()], trace + beside)
        assert "perf inject --itrace" in import_bytes(pathprof, data, status=status)


def test_a_leaked_flag_makes_no_build_id_of_a_device(pathprof, dump):
    assert "missing" not in import_bytes(pathprof, plain_file(dump, "leaked flag"))
    assert counters(pathprof)["edges"] > 0
    text = re.sub(r"<\w+>", "<0100000087d61200>", dump.path.read_text())
    pathprof.run("import", "--db", "text.db", "-", input=text)
    assert counters(pathprof, "--db", "text.db")["edges"] == counters(pathprof)["edges"]


def test_a_build_id_that_looks_like_a_device_holds_if_it_was_asked_for(pathprof):
    program = build(pathprof.folder, "truth.c", "-Wl,--build-id=0x0100000087d61200")
    dump = dump_exactly(pathprof, [program, "alone", 1], "--depth", 16, "--period", 200)
    encoder = event()
    encoder.attributes.build_id = 1
    data = perf.whole_file([encoder], records(encoder, dump, "build id"))
    build(pathprof.folder, "truth.c", "-Wl,--build-id=0x1234")
    assert "another build" in import_bytes(pathprof, data)


def test_damage_and_loss_are_counted(pathprof, dump):
    too_deep = perf.record(9, perf.pair(PID, PID) + perf.words(5, 1000, 1 << 61))
    total_again = event().side_band(13, PID, perf.words(9))
    body = records(event(), dump) + too_deep + event().loss(9) + total_again
    import_bytes(pathprof, perf.whole_file([event()], body))
    found = counters(pathprof)
    assert (found["damaged_record"], found["overflow"]) == (1, 9)


@pytest.mark.parametrize("data, message", [
    (b"PERFILE2", "cut short"), (b"2ELIFREP" + bytes(99), "big-endian"),
    (perf.pipe_file([], perf.record(9, bytes(8))), "before any event"),
    (perf.pipe_file([event()], perf.words(9)), "no size"),
    (perf.pipe_file([event()], perf.record(81, b"not zstd")), "damaged"),
], ids=range(5))
def test_bad_files_are_explained(pathprof, data, message):
    assert message in import_bytes(pathprof, data, status=1)


def test_a_late_failure_takes_back_what_was_stored(pathprof, dump):
    body = records(event(), dump) + perf.FINISHED_ROUND
    data = perf.pipe_file([event()], body * (20_000_000 // len(body)) + perf.words(9))
    import_bytes(pathprof, plain_file(dump))
    assert "damaged" in import_bytes(pathprof, data, status=1)
    assert counters(pathprof)["samples"] == len(dump.stacks)
    assert branch_counts(pathprof) == expected(dump)
