#!/bin/bash
# A copy installed from the tarball, and one from a fresh clone, do the main job far from the source.
. tests/scripts/lib.sh
needs_build
unset CFLAGS LDFLAGS
cp examples/demo/demo.ptx "$scratch"

# The README goes on from the demo to exec, which needs its libraries.
make -n demo BUILD="$scratch/unbuilt" >"$scratch/plan"
exits 0 grep -q 'libcuda\.so\.1' "$scratch/plan"

# install_and_use SOURCE [VARIABLE=VALUE...]
install_and_use() {
    exits 0 make -C "$@" -j2 CFLAGS=-O0 install PREFIX="$scratch/prefix"
    mv "$1" "$1.gone"
    (cd "$scratch" && exits 0 prefix/bin/ptxfix run demo.ptx --device "$DEVICE" --shared tile \
        --entry-calls clone --bind weights=u32:4=iota --kernel weigh_and_reverse --block 4 \
        --shared-bytes 16 --arg u32:4=10 --expect 0=30,20,10,0)
    rm -r "$scratch/prefix"
}

exits 0 make dist BUILD="$BUILD"
name=ptxfix-$("$PTXFIX" --version | cut -d' ' -f2)
tar -C "$scratch" -xf "$BUILD/$name.tar.gz"
test ! -e "$scratch/$name/build"
install_and_use "$scratch/$name" RE2C=absent BISON=absent

# Once the scanner is edited, the generated one must not stand in for it.
echo >>"$scratch/$name.gone/lexer/scanner.re"
exits 2 make -C "$scratch/$name.gone" BUILD=other RE2C=absent BISON=absent
says "Missing: re2c bison"

[ -e .git ] || skip "the tarball works, but there is no repository to clone"
git clone -q . "$scratch/clone"
install_and_use "$scratch/clone"
