#!/usr/bin/env bash
. tests/scripts/lib.sh

if [ -z "${ZIG:-}" ] && ! command -v zig >/dev/null; then
    python3 -c 'import ziglang' 2>/dev/null || skip "zig is not installed (pip install ziglang==0.14.1)"
    export ZIG='python3 -m ziglang'
fi
needs_libdevice
ZIG_LOCAL_CACHE_DIR=$scratch exits 0 examples/zig/run.sh --device "$DEVICE"
prints 0.84147
