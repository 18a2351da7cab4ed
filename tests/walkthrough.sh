#!/usr/bin/env bash
# Runs the README's walk-through as it is written, against a store that is empty, and checks the answers.
# The arguments, if any, are a command that restarts the store where the README says to.
set -euo pipefail
readme=$(dirname "$0")/../README.md

# run N TEXT...: the Nth block of the walk-through must succeed, and print each text.
run() {
  local block output expected
  block=$(awk -v wanted="$1" '
    /^## / { inside = ($0 == "## Walk-through") }
    inside && /^```/ { open = !open; count += open; next }
    inside && open && count == wanted' "$readme")
  output=$(bash -euo pipefail -c "$block")
  for expected in "${@:2}"; do
    if [[ $output != *"$expected"* ]]; then
      printf 'block %s of the walk-through did not print %s:\n%s\n' "$1" "$expected" "$output" >&2
      exit 1
    fi
  done
}

run 1 '"id": "kyoto"' '"sequence": "2"'
run 2 '"added": "2"' '"version": "0"'
"$@"
run 3 'The Hiiragi inn is 180 a night.' '"integer": "900"' '"user:currency"' '"score"' 'hotel,price\nHiiragi,180\n'
echo "the walk-through passed"
