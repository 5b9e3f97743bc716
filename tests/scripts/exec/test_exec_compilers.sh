#!/bin/bash
# A cubin that the program compiles is patched when it is loaded, and its file stays unpatched.
. tests/scripts/exec/lib.sh
needs ptxas
arch=sm_75
[ "$DEVICE" = cpu ] || arch=sm_$(nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader | tr -d .)

ptxas -arch="$arch" add.ptx -o outside.cubin
gives 0 9 "${subtract[@]}" -- \
    sh -c 'ptxas -arch="$0" add.ptx -o inside.cubin && "$@" inside.cubin' "$arch" "${launch[@]}"
cmp inside.cubin outside.cubin
# As from a compiler's warm cache.
gives 0 10 --replace 'add.f32 => mul.f32' -- "${launch[@]}" inside.cubin --by=file

# Code without PTX runs as it is, and the summary says so. The mock stands for a GPU.
"${CC:-cc}" -shared -fPIC -D_GNU_SOURCE -I"$root" -I"$generated" \
    "$root/tests/cuda/mock_driver.c" -o libcuda.so.1
ptxas -arch=sm_75 -O1 add.ptx -o foreign.cubin
on_mock() {
    DEVICE=gpu MOCK_SM=75 LD_LIBRARY_PATH=$scratch gives "$@"
}
on_mock 0 10 "${subtract[@]}" --if-present -- "${launch[@]}" foreign.cubin
says "warning: 1 kernel ran unpatched: the cubin was compiled outside 'ptxfix exec'"
on_mock 1 10 "${subtract[@]}" --if-present --werror -- "${launch[@]}" foreign.cubin

# --lower alone aims at the GPU.
kernel sm_90 '' 'elect.sync %r|%p, -1;' >newer.ptx
on_mock 0 10 --lower -- "${launch[@]}" newer.ptx
says "patched 1 of 1 module"
{ printf '/* Not for\n.target sm_50 */ '; tr '\n' ' ' <newer.ptx; } >one-line.ptx
on_mock 0 10 --lower -- "${launch[@]}" one-line.ptx
says "patched 1 of 1 module"

# A ptxas that suits the driver assembles once, with the first assembly's options, and a terminal
# shows that it takes long.
mkdir slow
cat >slow/ptxas <<EOF
#!/bin/sh
[ "\$1" != --version ] || exec echo "release 12.4"
echo "\$*" >>"$scratch/calls"
sleep 1.4
exec $(command -v ptxas) "\$@"
EOF
chmod +x slow/ptxas
on_mock 0 '' -- ptxas --gpu-name=sm_75 -v --maxrregcount 40 add.ptx -o limited.cubin
MOCK_SM=75 LD_LIBRARY_PATH=$scratch exits 0 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
    "$PTXFIX" exec --device gpu --ptxas slow/ptxas "${subtract[@]}" -- "${launch[@]}" limited.cubin </dev/null
prints "ptxfix: patching modules for "
on_mock 0 10 --ptxas slow/ptxas "${subtract[@]}" -- "${launch[@]}" limited.cubin
says "mock: loading a cubin"
has calls "module.ptx --maxrregcount 40"
test "$(wc -l <calls)" = 1

# The inputs of a link are joined into text that ptxas takes, whatever their order.
if [ "$DEVICE" = cpu ]; then
    kernel sm_75 '.extern .func step();' 'call step;' >caller.ptx
    kernel sm_75 '.visible .func step() { ret; }' '' | head -4 >step.ptx
    gives 0 10 -- "${launch[@]}" caller.ptx step.ptx --by=link --save linked.ptx
    exits 0 ptxas -arch=sm_75 linked.ptx -o linked.cubin
fi

# Lowered code has no griddepcontrol, so its launch must not start early.
kernel sm_90 '' 'griddepcontrol.wait;' >early.ptx
on_mock 0 10 --lower -- "${launch[@]}" early.ptx --early
says "mock: 0 launch attributes"
MOCK_SM=90 LD_LIBRARY_PATH=$scratch DEVICE=gpu gives 0 10 --lower -- "${launch[@]}" early.ptx --early
says "mock: 1 launch attributes"
capture='import ctypes; ctypes.CDLL("libcuda.so.1").cuStreamUpdateCaptureDependencies_v2(0, 0, b"edge", 1, 0)'
on_mock 0 '' --target sm_75 --lower -- python3 -Sc "$capture"
says "mock: ordinary edges"
on_mock 0 '' -- python3 -Sc "$capture"
says "mock: special edges"
