#!/bin/sh
# Fails unless src/gen is what proto/ generates. Run it through `npm run check`, which puts buf on the PATH.
set -eu
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
buf generate --output "$fresh"
if ! diff -rq src/gen "$fresh/src/gen"; then
  echo "src/gen is out of date: run 'npm run generate' in clients/typescript" >&2
  exit 1
fi
