#!/usr/bin/env bash
# Building this test compiled the samples. Here: no block was missed, and none can be by mistake.
set -euo pipefail

grep --quiet page_guide_statements tests/docs/samples.a
blocks=$(cat README.md docs/*.md | grep --count '^ *```cpp')
# Each block has two #line directives.
test "$(cat tests/docs/*_samples.cc | grep --count '^#line')" -ge $((2 * blocks))

extract=$PWD/tests/docs/extract_samples.py
cd "$TEST_TMPDIR"
fence='```'

compiles() {
  printf '%s\n' "$@" >page.md
  python3 "$extract" ours.cc theirs.cc page.md || return
  { echo 'namespace absl { using Status = int; Status OkStatus(); } namespace runnel {}'
    grep --invert-match '^#include' ours.cc; } | g++ -fsyntax-only -x c++ -
}

refused() {
  local message=$1
  shift
  if compiles "$@" 2>errors; then exit 1; fi
  grep "$message" errors
}

compiles "${fence}cpp" 'int a = 1;' "$fence" '<!-- statements: int b = 2; -->' \
  "  ${fence}c++" '  int c = a + b;' "  $fence" '<!-- declarations -->' "${fence}cpp" 'void F() {}' "$fence"
refused 'page.md:3:.*nothing' "${fence}cpp" 'int a = 1;' 'a = nothing;' "$fence"
refused 'page.md:1: the block looks like C++' "$fence" 'Run(x);' "$fence"
refused 'page.md:1: the block is never closed' "${fence}cpp" 'int a = 1;'
refused 'page.md:1: no C++ block follows' '<!-- statements: int b; -->' 'Text.' "${fence}cpp" "$fence"
