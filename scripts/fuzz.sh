#!/usr/bin/env bash
# Runs every fuzz target in turn, each for the given time.
# usage: scripts/fuzz.sh [TIME]
set -euo pipefail
cd "$(dirname "$0")/.."
grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sort | while IFS=: read -r file declaration; do
  go test -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "${1:-10s}" -fuzzminimizetime 10x "$(dirname "$file")" </dev/null
done
