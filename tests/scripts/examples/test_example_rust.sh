#!/bin/bash
# The command of the Rust example's README repairs and verifies its kernel.
. tests/scripts/lib.sh

command=$(sed -n '/^\$ ptxfix/,/[^\\]$/p' examples/rust/README.md | sed 's/^\$ ptxfix//; s/\\$//')
# shellcheck disable=SC2086
exits 0 "$PTXFIX" $command --device "$DEVICE"
prints "8 of 8 values"
