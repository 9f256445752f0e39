"""python_training.py TEXT JSON: a mix of the work that services give CPython."""
import collections
import copy
import difflib
import heapq
import json
import pickle
import re
import sys
import textwrap
import tokenize
from pathlib import Path
from typing import Any


class Product:
    def __init__(self, record: dict[str, Any]) -> None:
        self.title, self.price = record["title"], record["price"]
        self.tags = set(record["tags"])
        self.area = sum(size["width"] * size["height"] for size in record["sizes"])

    @property
    def label(self) -> str:
        return f"{self.title[:20].title()} ({len(self.tags)} tags, {self.area})"


def serve(document: str) -> int:
    records = json.loads(document)
    by_letter = collections.defaultdict(list)
    for product in map(Product, copy.deepcopy(records)):
        by_letter[product.title[0]].append(product)
    page = {letter: [each.label for each in heapq.nsmallest(9, group, key=lambda p: p.price)]
            for letter, group in sorted(by_letter.items())}
    return len(json.dumps([page, pickle.loads(pickle.dumps(records))]))


def edit(lines: list[str]) -> int:
    counts = collections.Counter(word for line in lines for word in re.findall(r"\w+", line))
    common = [" ".join(word for word in line.split() if counts[word] > 3) for line in lines]
    ratios = [difflib.SequenceMatcher(None, *pair).ratio() for pair in zip(lines[:300], common)]
    return len(textwrap.wrap(" ".join(common[:3000]), 60)) + round(sum(ratios))


def count_tokens() -> int:
    with open(difflib.__file__) as source:
        return sum(1 for _ in tokenize.generate_tokens(source.readline))


if __name__ == "__main__":
    text, document = (Path(name).read_text() for name in sys.argv[1:])
    for _ in range(20):
        print(serve(document), edit(text.splitlines()), count_tokens())
