#!/usr/bin/env bash
# The example holds its filter against a least-squares fit.
set -euo pipefail

examples/kalman/kalman | grep "^The filter agrees"
