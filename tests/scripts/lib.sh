# shellcheck shell=bash
# For test scripts: `. tests/scripts/lib.sh` gives strict mode, a $scratch folder and these helpers.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR

fail() {
    echo "line ${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

# needs PROGRAM...: skips the test if one is missing.
needs() {
    local program
    for program; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

# exits STATUS COMMAND...: runs it, keeping its output in $scratch/stdout and $scratch/stderr.
exits() {
    local wanted=$1 found=0
    shift
    "$@" >"$scratch/stdout" 2>"$scratch/stderr" || found=$?
    [ "$found" = "$wanted" ] || fail "exit $found, not $wanted: $*"$'\n'"$(cat "$scratch/stderr")"
}

# has FILE TEXT, lacks FILE TEXT
has() {
    grep -qF -- "$2" "$1" || fail "$1 lacks '$2':"$'\n'"$(head -40 "$1")"
}

lacks() {
    ! grep -F -- "$2" "$1" || fail "$1 has '$2'"
}

# says TEXT, prints TEXT: about the standard error and output of the last `exits`.
says() {
    has "$scratch/stderr" "$1"
}

prints() {
    has "$scratch/stdout" "$1"
}

# knows_version 8.3: whether the ptxas under test takes that version of PTX.
knows_version() {
    printf '.version %s\n.target sm_75\n' "$1" >"$scratch/version.ptx"
    "${PTXAS:-ptxas}" -arch=sm_75 "$scratch/version.ptx" -o "$scratch/version.cubin" 2>/dev/null
}

# For a test of more than the command, which may have been copied here alone.
needs_build() {
    [ -e "$BUILD/libptxfix.a" ] || skip "the command was not built in $BUILD"
}

# For a test of `exec`, which gets a cache of its own.
needs_exec() {
    needs_build
    ! grep -q '__[at]san_init' "$BUILD/exec/libcuda.so.1" ||
        skip "a library that was built with a sanitizer cannot be preloaded"
    export PTXFIX_CACHE_DIR=$scratch/cache
}

# Installs the build under test into $prefix, and puts it where tools look.
install_copy() {
    needs_build
    prefix=$scratch/prefix
    make -s install BUILD="$BUILD" PREFIX="$prefix" >/dev/null
    export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig CMAKE_PREFIX_PATH=$prefix
    export LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# Skips the test unless ptxfix finds libnvvm and libdevice.
needs_libdevice() {
    printf '.version 6.3 .target sm_75 .extern .func expf(.reg .b32 x); .entry k() { call expf, (0); }' |
        "$PTXFIX" rewrite --libdevice - >/dev/null 2>"$scratch/stderr" ||
        { says 'cannot find libnvvm' && skip "libnvvm is not installed"; }
}
