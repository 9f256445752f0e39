"""A measured figure, and how figures are shown."""
import math
from collections.abc import Sequence
from dataclasses import dataclass


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_least: float = -math.inf
    at_most: float = math.inf
    may_be_zero: bool = False

    def is_measured(self) -> bool:
        """A zero most often means that nothing ran, unless it is the target or misses it."""
        return math.isfinite(self.value) and (self.value != 0 or self.may_be_zero
                                              or self.at_most == 0 or not self.is_met())

    def has_target(self) -> bool:
        return math.isfinite(self.at_least) or math.isfinite(self.at_most)

    def is_met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        line = f"  {self.name:58} {rounded(self.value):>10} {self.unit:3}"
        if not self.has_target():
            return line.rstrip()
        least, most = rounded(self.at_least), rounded(self.at_most)
        target = (f"at most {most}" if math.isinf(self.at_least)
                  else f"at least {least}" if math.isinf(self.at_most) else f"{least} to {most}")
        return f"{line}  {target:19} {'met' if self.is_met() else 'MISSED'}"


def print_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """In Markdown, ready for docs/performance.md."""
    widths = [max(map(len, column)) for column in zip(heading, *rows)]
    print()
    for row in (heading, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
    print(flush=True)
