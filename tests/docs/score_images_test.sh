#!/usr/bin/env bash
# The example reads back every image that it wrote, in batches, and tells their colours apart.
set -euo pipefail

for file in images.tfrecord images.tfrecord.gz; do
  printed=$(examples/score_images "$TEST_TMPDIR/$file")
  grep "^Image 48 begins a batch of 2," <<<"$printed"
  grep --line-regexp "50 of 50 images match their labels" <<<"$printed"
done
