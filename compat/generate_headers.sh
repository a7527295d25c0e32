#!/bin/sh
# Usage: generate_headers.sh LIST OUT_DIR
#
# Writes a forwarding header under OUT_DIR for each line of LIST: the header's path, and then the
# headers that it includes. One that is up to date is left alone, so that nothing compiles again.
set -euf

if [ $# -ne 2 ]; then
  echo "usage: $0 LIST OUT_DIR" >&2
  exit 2
fi

while read -r path includes; do
  case $path in '' | '#'*) continue ;; esac
  text="// Generated from compat/headers.txt. Do not edit.
#pragma once
"
  for include in $includes; do
    text="$text
#include \"$include\""
  done
  file=$2/$path
  [ -f "$file" ] && [ "$(cat "$file")" = "$text" ] && continue
  [ -d "${file%/*}" ] || mkdir -p "${file%/*}"
  printf '%s\n' "$text" >"$file"
done <"$1"
