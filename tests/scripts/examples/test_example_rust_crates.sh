#!/usr/bin/env bash
. tests/scripts/lib.sh

rustup toolchain list 2>/dev/null | grep -q nightly || skip "a nightly rustc is not installed"
needs_libdevice
exits 0 examples/rust-crates/run.sh --device "$DEVICE"
prints 0.6784
