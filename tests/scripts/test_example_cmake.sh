#!/bin/bash
. tests/scripts/lib.sh
needs cmake c++
install_copy
export CXXFLAGS=${CFLAGS:-}

# The package finds its files wherever the installed tree is moved.
mv "$prefix" "$scratch/moved tree"
export CMAKE_PREFIX_PATH="$scratch/moved tree"

for library in static ptxfix; do
    rm -rf "$scratch/project"
    cp -r examples/cmake "$scratch/project"
    sed -i "s/PRIVATE ptxfix::static/PRIVATE ptxfix::$library/" "$scratch/project/CMakeLists.txt"
    out=$scratch/project/out
    exits 0 cmake -S "$scratch/project" -B "$out"
    exits 0 cmake --build "$out" --target all test
    has "$out/reverse.fixed.ptx" "st.shared"
    exits 0 "$out/describe" "$out/reverse.fixed.ptx"
    prints reverse_param_0
done

sed -i 's/ptxfix 0.1/ptxfix 99.0/' "$scratch/project/CMakeLists.txt"
exits 1 cmake "$out"
says 99.0
