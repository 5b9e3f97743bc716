#!/bin/bash
# Of nvcc's kernels that update an array in place, exactly the ordinary ones may cross sm_70.
. tests/scripts/lib.sh
needs nvcc
nvcc -arch=sm_75 -ptx tests/scripts/checks/in_place.cu -o "$scratch/new.ptx"
sed 's/^.target sm_75/.target sm_60/' "$scratch/new.ptx" >"$scratch/old.ptx"
exits 1 "$PTXFIX" rewrite --target sm_75 "$scratch/old.ptx"
grep -oP "cannot move '\K\w+" "$scratch/stderr" | sort >"$scratch/refused"
grep -oP '\.entry \K(?!safe_)\w+' "$scratch/old.ptx" | sort | diff - "$scratch/refused"
