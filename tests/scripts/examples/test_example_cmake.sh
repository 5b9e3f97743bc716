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

# finds STATUS RANGE
finds() {
    rm -rf "$scratch/range" && mkdir "$scratch/range"
    printf 'cmake_minimum_required(VERSION 3.19)\nproject(range C)\nfind_package(ptxfix %s REQUIRED)\n' \
        "$2" >"$scratch/range/CMakeLists.txt"
    exits "$1" cmake -S "$scratch/range" -B "$scratch/range-out"
}
version=$("$PTXFIX" --version | cut -d' ' -f2)
finds 0 "0.0.1...$version"
finds 1 "0.0.1...<$version"
finds 1 0.0.1...0.0.2
