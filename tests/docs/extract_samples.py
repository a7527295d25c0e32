#!/usr/bin/env python3
"""Gathers the C++ blocks of Markdown pages into two source files: Runnel's and TensorFlow's.

Usage: extract_samples.py RUNNEL.cc TENSORFLOW.cc PAGE.md...

A block holds statements, which stand in a function that returns absl::Status and may use what the
page's earlier blocks declared. A block with an #include holds declarations instead. A comment just
before a block, which readers do not see, says which it holds, and may give code that it needs:

    <!-- statements: Tensor pixels; -->
    <!-- declarations -->

A page's blocks go into TensorFlow's file from the first that includes a tensorflow/ header. There
they get no header and no using-directive but their own. No block can be left out.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

PIECE = re.compile(
    r"^ *<!--\s*(?P<kind>statements|declarations):?(?P<given>.*?)-->"
    r"|^[ >]*(?P<fence>`{3,}|~{3,}) *(?P<language>[^\s`]*)[^\n]*\n(?P<code>.*?)"
    r"(?:^[ >]*(?P<end>(?P=fence)) *$|\Z)",
    re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^ *#include .*$", re.MULTILINE)
LOOKS_LIKE_CPP = re.compile(r"(\);|\) \{) *(//.*)?$|^#include ", re.MULTILINE)
CPP = {"cpp", "c++", "cc", "cxx", "c", "h", "hpp"}
PREAMBLE = ["#include <iostream>", '#include "runnel/cc_api/runnel.h"']


@dataclass
class Sample:
    line: int
    code: str
    given: str
    declares: bool


def samples(page: Path) -> Iterator[Sample]:
    text = page.read_text(encoding="utf-8")
    note = None
    for piece in PIECE.finditer(text):
        line = text.count("\n", 0, piece.start()) + 1
        is_cpp = bool(piece["fence"]) and piece["language"].lower() in CPP
        if note and (not is_cpp or text[note.end():piece.start()].strip()):
            break
        if piece["kind"]:
            note = piece
        elif not piece["end"]:
            sys.exit(f"{page}:{line}: the block is never closed")
        elif is_cpp:
            declares = note["kind"] == "declarations" if note else "#include" in piece["code"]
            yield Sample(line + 1, piece["code"], note["given"] if note else "", declares)
            note = None
        elif not piece["language"] and LOOKS_LIKE_CPP.search(piece["code"]):
            sys.exit(f"{page}:{line}: the block looks like C++; mark it cpp, or else text")
    if note:
        line = text.count("\n", 0, note.start()) + 1
        sys.exit(f"{page}:{line}: no C++ block follows the comment")


def code_of(page: Path, sample: Sample) -> str:
    """Each block has a scope of its own, so it may declare a name again."""
    opening = "" if sample.declares else "{"
    return INCLUDE.sub("", f'#line {sample.line - 1} "{page}"\n{opening}{sample.given}\n'
                           f'{opening}\n#line {sample.line} "{page}"\n{sample.code}')


def page_source(page: Path, found: list[Sample], is_tensorflow: bool) -> str:
    name = "page_" + re.sub(r"\W", "_", page.stem)
    statements = [code_of(page, sample) for sample in found if not sample.declares]
    source = "".join(code_of(page, sample) for sample in found if sample.declares)
    if statements:
        source += f"absl::Status {name}_statements() {{\n" + "".join(statements)
        source += "}}" * len(statements) + "\nreturn absl::OkStatus();\n}\n"
    # Such code may open namespace tensorflow, so it cannot stand in another.
    if is_tensorflow:
        return source
    return f"namespace {name} {{\nusing namespace runnel;\n{source}}}\n"


def write(path: str, pages: dict[Path, list[Sample]], is_tensorflow: bool) -> None:
    includes = [] if is_tensorflow else PREAMBLE[:]
    for found in pages.values():
        for sample in found:
            includes += INCLUDE.findall(sample.given + "\n" + sample.code)
    sources = [page_source(page, found, is_tensorflow) for page, found in pages.items() if found]
    Path(path).write_text("\n".join([*dict.fromkeys(includes), *sources]), encoding="utf-8")


def main() -> None:
    runnel_path, tensorflow_path, *names = sys.argv[1:]
    ours, theirs = {}, {}
    for page in map(Path, names):
        found = list(samples(page))
        first = next((i for i, sample in enumerate(found)
                      if re.search('#include ["<]tensorflow/', sample.given + sample.code)),
                     len(found))
        ours[page], theirs[page] = found[:first], found[first:]
    write(runnel_path, ours, is_tensorflow=False)
    write(tensorflow_path, theirs, is_tensorflow=True)


if __name__ == "__main__":
    main()
