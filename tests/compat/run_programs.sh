#!/usr/bin/env bash
# Usage: run_programs.sh PROGRAMS MODELS
# Runs the four programs in the folder PROGRAMS on what write_models wrote into MODELS.
set -euo pipefail

"$1/client_session"
"$1/frozen_graph" --folder="$2" --scale=0.5
"$1/saved_model" "$2/saved"
"$1/custom_op"
