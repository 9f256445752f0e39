"""Two modules of one name are told apart in every view."""
import pytest

from made_profile import record, turn


@pytest.mark.parametrize("build_ids, labels", [
    (["ab" * 20, "cd" * 20], ["demo@abababababab", "demo@cdcdcdcdcdcd"]),
    (["ab" * 20, "ab" * 20], ["demo@010101010101", "demo@030303030303"]),
    (["", ""], ["demo@010101010101", "demo@030303030303"])])
def test_builds_of_one_name_have_their_own_labels(pathprof, build_ids, labels):
    for build_id, code_hash in zip(build_ids, ["01" * 16, "03" * 16]):
        record(pathprof.folder, [turn() * 3] * 20, program=["/opt/demo", build_id, code_hash])
    for view in [["paths", "--length", 2], ["paths", "--length", 2, "--dot"], ["superblocks"],
                 ["branches", "--top", 99], ["report", "-o", "-"]]:
        shown = pathprof.run(*view).stdout
        assert all(label in shown for label in labels) and "libpack.so.1@" not in shown, view
    chosen = pathprof.run("branches", "--binary", labels[1]).stdout
    assert labels[1] in chosen and labels[0] not in chosen
