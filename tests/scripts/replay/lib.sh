# shellcheck shell=bash disable=SC2034
# For the tests of `exec --record` and `replay`.
. tests/scripts/exec/lib.sh

app=(python3 -S "$root/tests/scripts/replay/app.py")

# records SCENE OUTPUT [OPTION...]: records that function of app.py into a folder of its name.
records() {
    gives 0 "$2" --record "$1" "${@:3}" -- "${app[@]}" "$1"
}

# replays STATUS TEXT ARGUMENT...
replays() {
    exits "$1" "$PTXFIX" replay --device "$DEVICE" "${@:3}"
    prints "$2"
}
