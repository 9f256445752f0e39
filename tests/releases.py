"""The samples in tests/data, each of which was written by the release of its format."""
import lzma

import pytest

from harness import ROOT


def read_sample(name):
    return lzma.decompress((ROOT / "tests" / "data" / f"{name}.xz").read_bytes())


def assert_holds(new, old, but=(), place="."):
    """A later release may add members."""
    if isinstance(old, dict):
        for key in old.keys() - set(but):
            assert_holds(new[key], old[key], but, f"{place}{key}.")
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for new_item, old_item in zip(new, old):
            assert_holds(new_item, old_item, but, place)
    else:
        assert new == (pytest.approx(old, rel=1e-3) if "completion" in place else old), place
