#!/usr/bin/env python3
"""Checks the headers and the exported symbols of an installed Runnel, and compiles the docs'
samples against it. Usage: check_installation.py PREFIX [SOURCE], where SOURCE holds the docs."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MAX_LIBRARY_BYTES = 12_000_000


def output(*command):
    return subprocess.check_output([str(word) for word in command], text=True)


def symbols(*arguments):
    return {line for line in output("nm", "-Cj", *arguments).splitlines() if "runnel::" in line}


def expect_none(faults, what):
    if faults:
        sys.exit("\n  ".join([f"{what}:", *sorted(faults)]))


def check_headers(headers):
    listed = re.findall(r"^[a-z]\S+", (ROOT / "cmake/public_headers.txt").read_text(), re.MULTILINE)
    installed = {name for name in headers if not name.endswith(".pb.h")}
    expect_none(installed ^ {*listed, "cc_api/op_wrappers.h"}, "installed or listed, but not both")


def check_exports(prefix, headers, flags, work):
    library = prefix / "lib/librunnel.so"
    output("strip", "-o", work / "stripped.so", library)
    if (size := (work / "stripped.so").stat().st_size) > MAX_LIBRARY_BYTES:
        sys.exit(f"the stripped library has {size} bytes")

    (work / "all.cc").write_text("".join(f'#include "runnel/{name}"\n' for name in headers))
    archives = sorted(prefix.glob("lib/librunnel_*.a"))
    output("g++", "-shared", "-fPIC", "-fkeep-inline-functions", work / "all.cc", "-o",
           work / "all.so", "-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive", *flags)
    needed = symbols("-Du", work / "all.so")
    exported = symbols("-D", "--defined-only", "--extern-only", library)
    expect_none(needed - exported, "called by the headers or the archives, but not exported")

    # The messages' own instances of Protocol Buffers' templates are not in Runnel's namespace.
    words = set(re.findall(r"\w+", "".join(headers.values())))
    words |= {f"{name}DefaultTypeInternal" for name in words}
    names = (re.search(r"(?:^| )runnel::((?:\w+::)*\w+)", symbol.split("(")[0].split("<")[0])
             for symbol in exported - needed)
    expect_none({name[1] for name in names if name and not set(name[1].split("::")) <= words},
                "exported, but neither declared in an installed header nor called")


def check_samples(source, flags, work):
    # The sample of adding-ops.md is a part of the library.
    pages = [page for page in source.glob("docs/*.md") if page.name != "adding-ops.md"]
    files = [work / "runnel_samples.cc", work / "tensorflow_samples.cc"]
    output(sys.executable, ROOT / "tests/docs/extract_samples.py", *files, source / "README.md",
           *pages)
    output("g++", "-w", "-shared", "-fPIC", "-Wl,--no-undefined", *files, "-o", work / "samples.so",
           *flags)


def main():
    prefix = Path(sys.argv[1])
    os.environ["PKG_CONFIG_PATH"] = str(prefix / "lib/pkgconfig")
    flags = output("pkg-config", "--cflags", "--libs", "runnel-tensorflow-compat",
                   "runnel-testing").split()
    folder = prefix / "include/runnel"
    headers = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.h")
               if "tensorflow_compat" not in path.parts}
    with tempfile.TemporaryDirectory() as work:
        check_headers(headers)
        check_exports(prefix, headers, flags, Path(work))
        check_samples(Path(sys.argv[2]) if sys.argv[2:] else ROOT, flags, Path(work))


if __name__ == "__main__":
    main()
