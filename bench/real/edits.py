"""Edits the hottest functions of a C program as a day's work might, and keeps its results."""
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.real.program import Constant
from bench.session import NotMeasured

FUNCTIONS = 5
ENCODING = "latin-1"
# No compiler can tell that it is never taken.
BRANCH = '{{ static volatile int tracing; if (tracing) __builtin_printf("{}"); }}\n'
# Comments, literals and what follows #else match whole, so that their braces do not count.
BRACE_OR_TEXT = (r"\n#else.*?\n#endif|"
                 r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}]""")


def find_body(text: str, function: str) -> tuple[int, int] | None:
    """From the line after the opening brace to the closing one, which begins a line."""
    head = re.search(rf"^(?:\w[^\n;=(]*[ *])?{function}\((?:/\*.*?\*/|[^;{{/])*\)\s*\{{.*\n", text,
                     re.M)
    if not head:
        return None
    depth = 1
    for token in re.compile(BRACE_OR_TEXT, re.S).finditer(text, head.end()):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth <= 0 and text[token.start() - 1] == "\n":
            return head.end(), token.start()
    return None


def statement_starts(body: str) -> Iterator[int]:
    """Of lines that surely begin a statement and that no #if encloses."""
    offset = depth = 0
    previous = ""
    for line in body.splitlines(keepends=True):
        if not depth and previous.endswith(";") and re.match(r"\s+(if|return)\b", line):
            yield offset
        depth += bool(re.match(r"\s*# *if", line)) - bool(re.match(r"\s*# *endif", line))
        offset += len(line)
        previous = line.strip() or previous


def add_branches(text: str, start: int, end: int) -> str:
    """A body of one statement gets both before it."""
    middle = start + min(statement_starts(text[start:end]), default=0,
                         key=lambda offset: abs(2 * offset - (end - start)))
    return "".join([text[:start], BRANCH.format("entered"), text[start:middle],
                    BRANCH.format("half done"), text[middle:]])


def edit(tree: Path, hottest: Sequence[str], constant: Constant) -> dict[str, str]:
    """The new text of each file that changes."""
    before = {str(file.relative_to(tree)): file.read_text(ENCODING)
              for file in sorted(tree.rglob("*.[ch]")) if not file.is_symlink()
              and (file.suffix == ".h" or file.with_suffix(".o").exists())}
    after, edited = dict(before), []
    for function in hottest:
        for name, text in after.items():
            if name.endswith(".c") and function in text and (body := find_body(text, function)):
                after[name] = add_branches(text, *body)
                edited.append(function)
                break
        else:
            print(f"  {function} is passed over, since no C file spells out its definition")
        if len(edited) == FUNCTIONS:
            break
    else:
        raise NotMeasured(f"only these functions could be edited: {', '.join(edited)}")

    if after[constant.file].count(constant.old) != 1:
        raise NotMeasured(f"{constant.file} does not hold '{constant.old}' exactly once")
    after[constant.file] = after[constant.file].replace(constant.old, constant.new)

    # The one that the fewest files name, which spares compilations.
    renamed = min(edited[1:], key=lambda name: sum(name in text for text in after.values()))
    after = {name: re.sub(rf"\b{renamed}\b", f"{renamed}_v2", text) if renamed in text else text
             for name, text in after.items()}
    print(f"  edited {', '.join(edited)}; renamed {renamed}")
    return {name: text for name, text in after.items() if text != before[name]}


def write(tree: Path, files: dict[str, str]) -> None:
    """A header keeps its date: it has only a new name, whose users have changed too."""
    for name, text in files.items():
        status = (tree / name).stat()
        (tree / name).write_text(text, ENCODING)
        if name.endswith(".h"):
            os.utime(tree / name, ns=(status.st_atime_ns, status.st_mtime_ns))
