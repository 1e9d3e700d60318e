#!/usr/bin/env bash
# Runs each fuzzer of an address build for some seconds, one on each processor. What they learn is
# kept in BUILD/fuzz/TARGET/corpus, and an input that fails goes beside it.
set -euo pipefail

usage="usage: fuzz.sh BUILD SECONDS [TARGET...]"
build=$(realpath "${1:?$usage}")
seconds=${2:?$usage}
shift 2
sources=$(realpath "$(dirname "$0")/../tests/fuzz")
[ $# -gt 0 ] || set -- $(ls "$sources/inputs")

fuzz() {
  local work=$build/fuzz/$1 words=$sources/dictionaries/$1.dict
  local options=(-max_total_time="$seconds" -timeout=60 -print_funcs=0)
  [ ! -f "$words" ] || options+=(-dict="$words")
  mkdir -p "$work/corpus" "$work/tmp"
  cd "$work"
  # Inputs can name variables and ODBC data sources, so the user's are out of reach. Arrow's own
  # allocator would hide its buffers from the sanitizer.
  if env -i PATH="$PATH" TMPDIR="$work/tmp" ODBCSYSINI="$work/tmp" ODBCINI="$work/tmp/odbc.ini" \
    ARROW_DEFAULT_MEMORY_POOL=system UBSAN_OPTIONS=print_stacktrace=1 \
    "$build/tests/fuzz/fuzz_$1" "${options[@]}" corpus "$sources/inputs/$1" >log 2>&1; then
    echo "$1: $(grep -a DONE log | tail -1)"
  else
    echo "$1: failed; see $work/log"
    return 1
  fi
}

export -f fuzz
export build seconds sources
printf '%s\n' "$@" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$0"'
