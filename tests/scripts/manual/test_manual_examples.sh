#!/usr/bin/env bash
# The commands that these pages show print what they show.
. tests/scripts/lib.sh

python3 tests/scripts/manual/test_readme.py . docs/{address-spaces,addresses,building,cpu-device,info,instructions}.md \
    docs/{architecture,commands,kernels,limits,linking,memory,messages,passes,repairs,run,tensor-cores}.md
