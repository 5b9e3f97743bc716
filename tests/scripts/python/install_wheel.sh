#!/bin/bash
# For `make test-wheel`: the wheel and a git URL, each in a new virtual environment far from the
# source, repair and verify the README's example. It fetches packages.
. tests/scripts/lib.sh
wheel=$(realpath "$BUILD"/wheel/*manylinux*.whl)
cp examples/make/reverse.ptx tests/scripts/exec/launch.py "$scratch"
tar -xzf "$BUILD"/wheel/*.tar.gz -C "$scratch" --one-top-level=clone --strip-components=1
cd "$scratch"

# Runs a program of the environment, which can find no toolkit but its own.
bare() {
    exits 0 env -i "$scratch/venv/bin/$1" "${@:2}"
}

use() {
    bare ptxfix run --shared tile reverse.ptx --block 4 --shared-bytes 16 --arg u32:4=iota \
        --expect 0=3,2,1,0
    bare python -c '
import array, pathlib, ptxfix
x = array.array("I", range(4))
ptxfix.run(pathlib.Path("reverse.ptx"), shared="tile", block=4, shared_bytes=16, args=[x])
assert x.tolist() == [3, 2, 1, 0]'
    echo '.version 7.0 .target sm_75 .address_size 64 .entry k(.param .u64 x) {
        .reg .b64 a; ld.param.u64 a, [x]; red.add.f32 [a], 1.0; }' >add.ptx
    bare ptxfix exec --device cpu --replace 'red.add.f32 => st.f32' venv/bin/python launch.py add.ptx
    test "$(cat stdout)" = 1
}

"$PYTHON" -m venv venv
exits 0 venv/bin/pip install "${wheel}[ptxas]"
use
echo '.version 7.0 .target sm_75 .extern .func expf(.reg .b32 x); .entry k() { call expf, (0); }' >exp.ptx
bare ptxfix rewrite --libdevice exp.ptx
bare ptxfix assemble --shared tile reverse.ptx -o a.cubin
bare ptxfix-ptxas --version
bare python -c '
import pathlib, ptxfix
assert "ex2" in ptxfix.rewrite(pathlib.Path("exp.ptx"), libdevice=True)
assert ptxfix.assemble(pathlib.Path("reverse.ptx"), shared="tile") == open("a.cubin", "rb").read()'
test -e venv/lib/python3*/site-packages/ptxfix/libzstd.so.1
echo "The wheel works."

# A repository of the sources as they are now, committed or not.
rm -r clone/generated clone/PKG-INFO
git -C clone init -q
git -C clone add .
git -C clone -c user.name=test -c user.email= commit -qm Sources

"$PYTHON" -m venv --clear venv
exits 1 env RE2C=absent BISON=absent venv/bin/pip install "git+file://$scratch/clone"
says "apt-get install re2c bison"
exits 0 venv/bin/pip install "git+file://$scratch/clone"
use
echo "The git URL works."
