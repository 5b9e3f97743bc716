# shellcheck shell=bash disable=SC2034
# For the tests of `exec`. They work in $scratch, with a cache of their own.
. tests/scripts/lib.sh
needs_exec

root=$PWD
generated=$(realpath "$BUILD/generated")
launch=(python3 -S "$root/tests/scripts/exec/launch.py")
subtract=(--replace 'add.f32 => sub.f32')
cd "$scratch" || exit

# gives STATUS OUTPUT ARGUMENT...: runs `ptxfix exec`, which must exit with that and print that.
gives() {
    exits "$1" "$PTXFIX" exec --device "$DEVICE" "${@:3}"
    [ "$(xargs <stdout)" = "$2" ] || fail "prints '$(cat stdout)', not '$2'"$'\n'"$(cat stderr)"
}

# kernel TARGET DECLARATIONS INSTRUCTIONS [PARAMETERS]: prints a kernel that changes %v.
kernel() {
    cat <<EOF
.version 8.0
.target $1
.address_size 64
$2
.visible .entry k(.param .u64 x${4:-}) {
    .reg .b64 %a, %b; .reg .f32 %v, %w; .reg .b32 %r, %s; .reg .pred %p;
    ld.param.u64 %a, [x];
    ld.global.f32 %v, [%a];
    $3
    st.global.f32 [%a], %v;
}
EOF
}

kernel sm_75 '' 'add.f32 %v, %v, 1.0;' >add.ptx
