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
changed 70 xx 'the entry at byte 24 is invalid'
head -c -9 "$record/launches" >bad/launches
replays 0 'walk: 2 launches: equal' bad
says 'is cut short after 5 launches'
exits 1 "$PTXFIX" replay add.ptx
says 'is not a record'
exits 1 "$PTXFIX" rewrite "$record"
says "only 'replay' and 'info' take"
