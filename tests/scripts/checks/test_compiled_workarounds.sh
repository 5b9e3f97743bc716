#!/bin/bash
# What ptxfix compiles is spared the miscompiles of ptxas, without --repair.
. tests/scripts/lib.sh
needs ptxas
file=tests/cases/repair-option/ptxas-faults.ptx
"$PTXFIX" assemble "$file" -o "$scratch/plain.cubin"
"$PTXFIX" assemble --repair "$file" -o "$scratch/repaired.cubin"
cmp "$scratch/plain.cubin" "$scratch/repaired.cubin"
