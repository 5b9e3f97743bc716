#!/usr/bin/env bash
# Blocks on several threads. `make test-threads` runs this under ThreadSanitizer, so these kernels
# have no races of their own.
. tests/scripts/lib.sh

cases=tests/cases/cpu-device
run=("$PTXFIX" run --device cpu -j 4 --grid 300 --block 32 --timeout 100)
for races in "" --races; do
    exits 0 "${run[@]}" $races $cases/all-cores.ptx --kernel tickets --arg u32:2 --expect 0=300,0
    exits 0 "${run[@]}" $races $cases/all-cores.ptx --kernel float_sum --arg f32:1 --expect 0=1
    exits 0 "${run[@]}" $races $cases/all-cores.ptx --kernel allocates --arg u32:3 --expect 0=0,256,256
    exits 0 "${run[@]}" $races $cases/all-cores.ptx --kernel launches --arg u32:2 --expect 0=300,0
    exits 0 "${run[@]}" $races $cases/all-cores.ptx --kernel walks_rows --arg u32:614400 --expect 0=1
    exits 0 "${run[@]}" $races $cases/all-cores.ptx --kernel draws_twice --arg u32:2 --expect 0=301,0
    exits 0 "${run[@]}" $races $cases/all-cores.ptx --kernel frees --arg u32:1 --expect 0=44850
    exits 0 "$PTXFIX" run --device cpu -j 4 --grid 64 --block 32 --timeout 100 --cooperative $races \
        $cases/all-cores.ptx --kernel rotates --arg u32:130 --expect 0=0,512,...
done
