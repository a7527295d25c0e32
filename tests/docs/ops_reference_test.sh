#!/usr/bin/env bash
# docs/ops.md is what the registry gives now.
set -euo pipefail

if ! diff --unified docs/ops.md cc_api/ops.md; then
  echo "docs/ops.md is stale: run scripts/refresh-ops-doc" >&2
  exit 1
fi
