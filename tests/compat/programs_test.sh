#!/usr/bin/env bash
# The programs print what they print with TensorFlow, and the manual's sample is one of them.
set -euo pipefail

tests/compat/write_models "$TEST_TMPDIR"
tests/compat/run_programs.sh tests/compat "$TEST_TMPDIR" | diff --unified tests/compat/printed.txt -
awk '/^```$/ {inside = 0} inside; /^```cpp$/ {inside = 1}' docs/moving-from-tensorflow.md |
  diff --unified - tests/compat/saved_model.cc
