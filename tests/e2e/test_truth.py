"""Everything that a sampling source reports must occur in an exact run of the same program.

The programs repeat one round of work, so the slow exact run needs only a few rounds.
"""
import re
import subprocess

import pytest

from harness import PROGRAMS, build
from profiles import Place, Profile
from retries import by_chance

EXACT_ROUNDS = 9
SAMPLED_ROUNDS = 16000  # long enough to outlast the first decoding on a busy machine
LEAST_STEPS = 300
ELSEWHERE = "\0"


def record_both(pathprof, source, command, exact_rounds=EXACT_ROUNDS, rounds=SAMPLED_ROUNDS):
    """`command` gives the command for a number of rounds. Returns the sampled run's result."""
    pathprof.run("record", "--source", "exact", "--db", "exact.db", "--", *command(exact_rounds),
                 status=None, text=False)
    plain = subprocess.run(command(rounds), capture_output=True)
    result = pathprof.run("record", "--source", source, "--overhead", "10", "--", *command(rounds),
                          status=plain.returncode, text=False)
    print(result.stderr)
    assert result.stdout == plain.stdout
    return result


def spell(profile, letters):
    """Each path as a string, with a letter for each transfer."""
    alphabet = [letters.get(transfer, ELSEWHERE) for transfer in profile.transfers]
    return ["".join(map(alphabet.__getitem__, path)) for path in profile.paths]


def check_against_exact_run(folder, modules, inside=lambda address: True):
    """Compares within `modules`, because libc takes other routines under Valgrind."""
    def is_compared(*places):
        return all(place.module in modules and inside(place.address) for place in places)

    exact, sampled = Profile(folder / "exact.db"), Profile(folder / "pathprof.db")
    reported = [each for each in sampled.transfers if is_compared(each.origin, each.target)]
    assert set(reported) - set(exact.transfers) == set()
    # A sample may begin or end in the middle of a range.
    ran = {Place(first.module, address) for first, last in exact.ranges if is_compared(first)
           for address in range(first.address, last.address + 1)}
    assert {place for ends in sampled.ranges for place in ends if is_compared(place)} - ran == set()
    steps = {module: sum(sampled.counts[each] for each in reported if each.origin.module == module)
             for module in modules}
    assert steps and all(steps.values()), steps

    letters = {transfer: chr(1 + index) for index, transfer in enumerate(reported)}
    runs = ELSEWHERE.join(spell(exact, letters))
    pieces = {piece for path in spell(sampled, letters) for piece in path.split(ELSEWHERE)}
    with by_chance():
        assert min(steps.values()) >= LEAST_STEPS and max(map(len, pieces)) > 20
    for piece in pieces:
        if piece not in runs:
            raise AssertionError(
                f"a path that never ran: {[reported[ord(letter) - 1] for letter in piece]}")


def in_work_functions(program):
    listing = subprocess.check_output(["nm", "-S", program], text=True)
    spans = [range(int(start, 16), int(start, 16) + int(size, 16))
             for start, size in re.findall(r"^(\w+) (\w+) t work_", listing, re.M)]
    return lambda address: any(address in span for span in spans)


# The tests below add bfd with -pie and -no-pie.
@pytest.mark.parametrize("linker,layout", [("bfd", "-static"), ("lld", "-pie"), ("lld", "-static"),
                                           ("mold", "-pie"), ("mold", "-no-pie")])
def test_each_kind_of_executable(pathprof, tmp_path, source, linker, layout):
    program = build(tmp_path, "truth.c", f"-fuse-ld={linker}", layout,
                    "-fpie" if layout == "-pie" else "-fno-pie")
    record_both(pathprof, source, lambda rounds: [program, "alone", str(rounds)], exact_rounds=3)
    if layout == "-static":
        check_against_exact_run(tmp_path, ["truth"], in_work_functions(program))
    else:
        check_against_exact_run(tmp_path, ["truth"])


@pytest.mark.parametrize("mode", ["threads", "fork"])
def test_threads_and_children(pathprof, tmp_path, source, mode):
    program = build(tmp_path, "truth.c", "-Wl,-z,now")
    record_both(pathprof, source, lambda rounds: [program, mode, str(rounds)])
    check_against_exact_run(tmp_path, ["truth"])


def test_exec_of_other_code_at_the_same_address(pathprof, tmp_path, source):
    first = build(tmp_path, "truth.c", "-no-pie", name="first")
    second = build(tmp_path, "truth.c", "-no-pie", "-DVARIANT=1", name="second")
    record_both(pathprof, source, lambda rounds: [first, "exec", str(rounds), second])
    check_against_exact_run(tmp_path, ["first", "second"])


def test_another_library_loaded_at_the_same_address(pathprof, tmp_path, source):
    host = build(tmp_path, "truth_host.c")
    libraries = [build(tmp_path, "truth_plugin.c", "-shared", "-fpic", f"-DVARIANT={variant}",
                       name=f"plugin{variant}.so") for variant in (1, 2)]
    result = record_both(pathprof, source, lambda rounds: [host, str(rounds), *libraries * 4],
                         exact_rounds=3, rounds=SAMPLED_ROUNDS // 5)
    assert len(set(re.findall(rb"loaded at (\w+)", result.stderr))) == 1
    check_against_exact_run(tmp_path, [library.name for library in libraries])


def test_bzip2(pathprof, tmp_path, source):
    text = tmp_path / "text"
    text.write_bytes(b"".join(path.read_bytes() for path in sorted(PROGRAMS.glob("*.c")))[:10500])
    record_both(pathprof, source, lambda rounds: ["bzip2", "-c", *[text] * rounds],
                exact_rounds=2, rounds=200)
    modules = Profile(tmp_path / "pathprof.db").modules
    check_against_exact_run(tmp_path, [name for name in modules if name.startswith("libbz2")])


def test_numbers_that_stay_in_vector_registers(pathprof, tmp_path, source):
    program = build(tmp_path, "truth_floats.c", "-Wl,-z,now", "-lm")
    record_both(pathprof, source, lambda rounds: [program, str(rounds)], exact_rounds=3,
                rounds=SAMPLED_ROUNDS // 2)
    check_against_exact_run(tmp_path, [program.name])
    status = pathprof.query("status")
    with by_chance():
        assert status["ended_by"]["unknown_branch"] < status["ended_by"]["budget"] / 2


def test_a_signal_handler_is_not_given_the_registers_of_what_it_interrupts(pathprof, tmp_path,
                                                                           source):
    def reached():
        return {branch["to_position"].get("function")
                for branch in pathprof.query("branches", "--top", 1000)["branches"]}

    pathprof.record_until(lambda: "keep" in reached(), "--source", source, "--overhead", 20,
                          build(tmp_path, "truth_floats.c", "-lm"))
    assert "never_runs" not in reached()


def test_calls_of_the_vdso_are_passed(pathprof, tmp_path, source):
    program = build(tmp_path, "truth.c", "-Wl,-z,now")
    record_both(pathprof, source, lambda rounds: [program, "clock", str(rounds)], exact_rounds=3,
                rounds=SAMPLED_ROUNDS // 2)
    check_against_exact_run(tmp_path, ["truth"])
    status = pathprof.query("status")
    assert status["ended_by"].get("foreign_code", 0) == 0
    assert status["cut_by"]["bad_range"] > 0


def test_the_check_notices_paths_of_other_data(pathprof, tmp_path):
    program = build(tmp_path, "truth.c")
    record_both(pathprof, "stop", lambda rounds: [
        program, "fork" if rounds == EXACT_ROUNDS else "threads", str(rounds)])
    with pytest.raises(AssertionError, match="a path that never ran"):
        check_against_exact_run(tmp_path, ["truth"])
