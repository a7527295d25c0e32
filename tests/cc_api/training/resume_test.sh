#!/usr/bin/env bash
# The training example learns, and ends with the same bits whether or not it is stopped on the way.
set -euo pipefail

train=$PWD/examples/training/train
cd "$TEST_TMPDIR"
"$train" unbroken 100 | grep --extended-regexp 'Step 100 of 100: .* accuracy ([6-9][0-9]|100)\.'
"$train" resumed 37
"$train" resumed 100 | grep 'Resuming from resumed/step-37'
cmp {unbroken,resumed}/step-100.data-00000-of-00001
cmp {unbroken,resumed}/step-100.index
