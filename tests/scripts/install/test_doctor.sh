# The command that ends `check` leaves a file that `check` and ptxas find nothing wrong with.
. tests/scripts/lib.sh
needs ptxas

# cure FILE [OPTION...]: runs that command on a copy, which becomes $scratch/patient.ptx.
cure() {
    local command
    cp "tests/cases/repairs/$1" "$scratch/patient.ptx"
    shift
    exits 1 "$PTXFIX" check --werror "$@" "$scratch/patient.ptx"
    command=$(tail -n 1 "$scratch/stderr" | grep -o 'ptxfix rewrite .*')
    eval "exits 0 \"\$PTXFIX\" ${command#ptxfix }"
    exits 0 "$PTXFIX" check --werror "$@" "$scratch/patient.ptx"
    exits 0 "$PTXFIX" assemble "$scratch/patient.ptx" -o "$scratch/patient.cubin"
}

for file in header-raise header-family debug-leftovers strip-debug fix-names; do
    cure $file.ptx
done
cure header-lower.ptx --for-cuda 12.0
cure doctor.ptx --for-cuda 12.4
exits 0 "$PTXFIX" run "$scratch/patient.ptx" --device "$DEVICE" --arg u32:1 --expect 0=7
