#!/usr/bin/env bash
# docs/demo.svg says what a new picture of the demo would. Its geometry is left out of the
# comparison, since that depends on the fonts and on Graphviz's version.
set -euo pipefail

examples/demo "$TEST_TMPDIR/demo.pb"
cli/runnel draw "$TEST_TMPDIR/demo.pb" "$TEST_TMPDIR/demo.svg"

# The titles name the boxes and both ends of each arrow.
words() { grep --only-matching --extended-regexp '>[^<]+</(text|title)>' "$1" | sort; }

words docs/demo.svg | grep MatMul
if ! diff --unified <(words docs/demo.svg) <(words "$TEST_TMPDIR/demo.svg"); then
  echo "docs/demo.svg is stale: run scripts/refresh-demo-picture" >&2
  exit 1
fi
