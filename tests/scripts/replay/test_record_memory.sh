#!/bin/bash
# A record has all that a launch can reach, and replays on either device.
. tests/scripts/replay/lib.sh

repeats() {
    replays 0 "$2" --werror "$1"
    [ "$DEVICE" = cpu ] || replays 0 "$2" --werror --device cpu "$1"
}

# Pointers in a structure, in memory and among the results; a .const and a .global variable.
records walk 120
repeats walk 'walk: 2 launches: equal'
replays 1 'got 80, recorded 120' --replace 'fma.rn.f32 ?d, ?a, ?b, ?c => { .reg .f32 t; mul.f32 t, ?a, ?b; sub.f32 ?d, ?c, t; }' --type f32 walk --launch 2
replays 1 'at calls, u32 0' --replace 'add.u32 => sub.u32' walk
replays 1 DIFFERS --set scale=3 walk
replays 0 'walk: 2 launches: equal' --rename scale=factor --rename calls=count walk

records choose 7
replays 1 'got 8, recorded 7' --replace 'st.global.f32 ?p, ?v => st.global.f32 ?p, 8.0' choose
records halve ''
repeats halve 'halve: 1 launch: equal'
records distance ''
repeats distance 'distance: 1 launch: equal'
records conjugate ''
repeats conjugate 'conjugate: 1 launch: equal'
records ends 512
repeats ends 'measure: 1 launch: equal'
records extra 1.25
repeats extra 'add: 1 launch: equal'
records cluster 2
repeats cluster 'ranks: 1 launch: equal'

records maps '1 2 3 4 5 6 7 8'
repeats maps 'map_in_memory: 1 launch: equal'
replays 0 'map_by_value: 1 launch: equal' --werror --target sm_80 --lower maps

records graph '0.5 1.25'
repeats graph 'add: 3 launches: equal'
records updated '1 2.25'
repeats updated 'add: 1 launch: equal'
replays 1 'recorded 2.25' "${subtract[@]}" updated
for scene in with_event with_host; do
    records "$scene" 1.5
    repeats "$scene" 'add: 2 launches: equal'
done
# These graphs run whole.
for scene in as_child for_device replaced removed; do
    gives 1 1.5 --record "$scene" -- "${app[@]}" "$scene"
    says '1 kernel ran unrecorded: its graph cannot'
done
gives 1 '' --record textured -- "${app[@]}" textured
says 'it uses textures'
kernel sm_75 '' 'bra skip; novel.f32 %v, %v; skip:' >novel.ptx
exits 1 "$PTXFIX" exec --device cpu --record novel -- "${launch[@]}" novel.ptx
says 'it has instructions that ptxfix does not know'

# Of a pool of 1 GiB, 2 MiB past each pointer, and 1 MiB before, in whole MiB.
records pool 1.25 --record-reach 2
exits 0 "$PTXFIX" info pool
grep -Eq ' (6291456|8388608) bytes of memory' stdout || fail 'the record has too much of the pool'
repeats pool 'add: 1 launch: equal'
