#!/usr/bin/env bash
# The commands that these pages show print what they show.
. tests/scripts/lib.sh

python3 tests/scripts/manual/test_readme.py . docs/{addresses,cpu-device,info}.md \
    docs/{kernels,limits,linking,memory,messages,ptxas-faults,repairs,run}.md
