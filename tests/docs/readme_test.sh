#!/usr/bin/env bash
# The README's program is examples/readme.cc, and prints what its comment says.
set -euo pipefail

awk '/^```$/ {inside = 0} inside; /^```cpp$/ {inside = 1}' README.md | diff --unified - examples/readme.cc
program=$PWD/examples/readme
printed=$(cd "$TEST_TMPDIR" && "$program")
grep --fixed-strings "// ${printed:?}" README.md
