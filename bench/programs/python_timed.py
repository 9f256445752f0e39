"""python_timed.py NAME FILE: runs one of the workloads on which builds of CPython are timed."""
import configparser
import json
import math
import pickle
import pprint
import shlex
import struct
import sys
import urllib.parse
from pathlib import Path


def library(text: str) -> object:
    """Parts of the standard library that the training does not use."""
    lines = text.splitlines()[:2000]
    settings = configparser.ConfigParser()
    settings.read_string("".join(f"[part {number}]\ntext = {line}\n"
                                 for number, line in enumerate(lines)))
    words = [shlex.split(settings[name]["text"]) for name in settings.sections()]
    queries = [urllib.parse.parse_qs(urllib.parse.urlencode({"q": line})) for line in lines]
    return len(pprint.pformat([words[:500], queries[:500]], width=40))


def records(text: str) -> object:
    """Nearly all in the modules _json and _pickle."""
    values = json.loads(text)
    return [len(json.dumps(pickle.loads(pickle.dumps(json.loads(json.dumps(value))))))
            for value in values * 4 + [values] * 4]


def numbers(text: str) -> object:
    """Floats, complex numbers and large integers."""
    escaped = 0
    for step in range(12000):
        point, z = complex(step % 120 / 50 - 2, step // 120 / 50 - 1), 0j
        for _ in range(50):
            z = z * z + point if abs(z) < 2 else z
        escaped += abs(z) >= 2
    waves = sum(math.sin(step * 0.01) * math.sqrt(step) / (1.5 + step) for step in range(300_000))
    large = math.factorial(len(text) // 40)
    return escaped, f"{waves:.6f}", math.isqrt(large) % 1009, pow(3, large >> 90000, 2**521 - 1)


def binary(text: str) -> object:
    """Codecs, buffers and bit operations."""
    data = text.replace("e", "\u00e9").encode("utf-16")
    checksum = 0
    for low, high in struct.iter_unpack("<BB", data):
        checksum = (checksum << 5 ^ checksum >> 3 ^ low | high << 8) & 0xFFFFFF
    for _ in range(20):
        data = bytearray.fromhex(data.decode("utf-16").encode().hex()).decode().encode("utf-16")
    return checksum, len(data)


if __name__ == "__main__":
    work = {"library": library, "records": records, "numbers": numbers, "bytes": binary}
    for _ in range(5):
        print(work[sys.argv[1]](Path(sys.argv[2]).read_text()))
