#!/bin/bash
# What is recorded, where it stops, and what a crash leaves.
. tests/scripts/replay/lib.sh

launches_in() {
    [ "$("$PTXFIX" info "$1" | grep -c grid)" = "$2" ] || fail "$1 lacks $2 launches"
}

records add '1 2 1.25 2.25'
says "recorded 3 launches in 'add'"
[ "$(stat -c %a add add/launches | xargs)" = '700 600' ] || fail 'others can read the record'
gives 2 '' --record add -- true
says "'add' has a record already"
launches_in add 3
gives 2 '' --record other "${subtract[@]}" -- true
says "give the passes to 'ptxfix replay'"

gives 0 '1 2 1.25 2.25 120' --record some --only 'a?d' --record-launches 4 -- "${app[@]}" add walk
launches_in some 4
gives 1 120 --record none --only add -- "${app[@]}" walk
says 'no launch was recorded of a kernel that --only matches'
[ ! -e none ] || fail 'an empty record is left'

# Several processes share the file.
gives 0 '120 120' --record two -- sh -c '"$@" & "$@"; wait' sh "${app[@]}" walk
replays 0 'walk: 4 launches: equal' two

# 3 MiB of noise, of which one chunk changes, are stored once.
records noise 1.25
[ "$(stat -c %s noise/launches)" -lt 3500000 ] || fail 'equal data is stored twice'
gives 0 '120 1.25' --record full --record-limit 1 -- "${app[@]}" walk noise
says 'the record is full'
replays 0 'walk: 2 launches: equal' full

exits 137 "$PTXFIX" exec --device "$DEVICE" --record crashed -- "${app[@]}" walk crash
replays 0 'walk: 2 launches: equal' crashed
gives 1 '' --record faulty -- "${app[@]}" fault
replays 1 'add: 1 launch: FAILED' --device cpu faulty
says 'null pointer'
says 'it did not finish when it was recorded'
