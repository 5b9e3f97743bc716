#!/bin/bash
# What `replay` says of the stored record, which an H200 made of `app.py add walk total`.
. tests/scripts/replay/lib.sh
record=$root/tests/record/version1
add=(--only add "$record")

exits 0 "$PTXFIX" info "$record"
prints '   4  walk: grid [1,1,1], block [1,1,1]'
exits 0 "$PTXFIX" info --json "$record"
python3 -c 'import json; assert len(json.load(open("stdout"))["launches"]) == 6'

replays 0 'add: 3 launches: equal' --races --device cpu "${add[@]}"
replays 0 'walk: 2 launches: not touched' --time --replace 'add.f32 => add.rn.f32' "$record"
grep -q 'add: 3 launches: equal; .* us, unpatched .* us' stdout || fail 'there are no times'
replays 0 'walk: 2 launches: equal' --only walk --target sm_75 --lower "$record"

# The type comes from the instruction that computed the stored bits.
replays 1 'DIFFERS; largest error 0.5 in launch 1 at argument 1, f32 0: got 0.75, recorded 1.25' \
    "${subtract[@]}" "${add[@]}"
replays 0 'equal within the tolerance; largest error 0.5' --atol 0.5 "${subtract[@]}" "${add[@]}"
replays 1 'f16 ' --type f16 "${subtract[@]}" "${add[@]}"
replays 1 '"result": "differs"' --json "${subtract[@]}" "${add[@]}"
python3 -c 'import json; assert json.load(open("stdout"))["kernels"][0]["largest_error"] == 0.5'

replays 1 'not touched' "${subtract[@]}" --only walk "$record"
says 'this rule matches nothing'
replays 1 'not touched' "${subtract[@]}" --if-present --only walk "$record"
says 'the passes touched no launch'
exits 1 "$PTXFIX" replay --launch 7 "$record"
says 'no such launch'

# The GPU added the floats in an order of its own. A real change still shows.
total=(--device cpu --only total "$record")
replays 0 'equal to the unpatched kernel' --target sm_75 "${total[@]}"
says 'does not repeat the record even when it is unpatched'
says 'it has atomics'
replays 1 DIFFERS --replace 'sqrt.rn.f32 => abs.f32' "${total[@]}"

# A kernel that repeats itself is the patch's reference, where the record is a little off.
records walk 120
python3 "$root/tests/scripts/replay/nudge.py" walk/launches
replays 1 DIFFERS --set scale=2.0001 --type f32 walk
replays 0 'equal to the unpatched kernel' --set scale=2.00003 --type f32 --atol 0.0005 walk

# One buffer's noise does not hide an error in another, and is no evidence.
records mixed ''
replays 1 'at argument 1, u32 0: got 6, recorded 5' --replace 'red.global.add.u32 ?p, ?v => red.global.add.u32 ?p, 6' mixed
replays 1 unknown mixed
says 'there is no launch whose results could be compared'

# A tolerance is not for integers, however they came about.
records argmax ''
replays 1 'got 6, recorded 7' --atol 1e-6 --replace 'selp.b32 ?d, ?a, ?b, ?p => selp.b32 ?d, 6, ?b, ?p' argmax

records greet hi
replays 0 'greet: 1 launch: equal, but it changed no memory' greet
replays 1 DIFFERS --replace 'add.s64 ?d, ?a, ?b => add.s64 ?d, ?a, 1' greet
says 'what the kernel printed differs'
replays 1 'changed no memory' --device cpu --replace 'st.global.u32 => st.global.b32' greet
says 'the launch never reached it'
says 'the passes touched no launch'

# A launch for a bug report.
replays 0 "--arg '&0+8'" --launch 1 --export report "$record"
(cd report && PATH=$(dirname "$PTXFIX"):$PATH && exits 0 sh run.sh --device "$DEVICE" &&
    exits 1 sh run.sh --device "$DEVICE" "${subtract[@]}")
exits 1 "$PTXFIX" replay --launch 4 --export other "$record"
says 'it has pointers in memory'
[ ! -e other ] || fail 'a refused export leaves files'
kernel sm_75 '.global .f32 g;' 'ld.global.f32 %w, [g]; add.f32 %v, %v, %w;' >variable.ptx
gives 0 '15 5' --record variable -- "${launch[@]}" variable.ptx --variable g
replays 0 "--expect 0=@0.expected" --launch 1 --export other variable
(cd other && PATH=$(dirname "$PTXFIX"):$PATH && exits 0 sh run.sh --device "$DEVICE")

# Damage.
changed() {
    rm -rf bad && cp -r "$record" bad
    printf '%b' "$2" | dd of=bad/launches bs=1 seek="$1" conv=notrunc status=none
    exits 1 "$PTXFIX" replay --device cpu bad
    says "$3"
}
changed 0 x 'is not a record'
changed 16 '\2' 'has format 2, but this ptxfix reads format 1'
changed 24 '\7' 'the entry at byte 24 is invalid'
changed 31 '\1' 'the entry at byte 24 is invalid'
changed 70 xx 'the entry at byte 24 is invalid'
head -c -9 "$record/launches" >bad/launches
replays 0 'walk: 2 launches: equal' bad
says 'is cut short after 5 launches'
exits 1 "$PTXFIX" replay add.ptx
says 'is not a record'
exits 1 "$PTXFIX" rewrite "$record"
says "only 'replay' and 'info' take"
