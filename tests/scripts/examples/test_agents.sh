#!/bin/bash
# The agent simulation builds wherever CUDA's headers are, and on a GPU all its ways agree.
. tests/scripts/lib.sh

cuda=${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}
[ -e "$cuda/include/cuda.h" ] && [ -e "$cuda/include/nvrtc.h" ] || skip "it needs cuda.h and nvrtc.h"
make -s BUILD="$BUILD" "$BUILD"/examples/agents/{agents,kernel}.o

[ "$DEVICE" = gpu ] || exit 0
exits 0 make -s BUILD="$BUILD" agents
prints "ways gave identical results"
