#!/bin/bash
# info shows C++ names, and both kinds of Rust name, demangled.
. tests/scripts/lib.sh

cat >"$scratch/names.ptx" <<'END'
.version 7.0
.target sm_75
.global .u32 _ZN4demo5TABLE17h0123456789abcdefE;
.extern .func _RNvCs1234_4demo5abort();
.entry _ZN3ops4copyIfEEvPT_() { ret; }
END
exits 0 "$PTXFIX" info "$scratch/names.ptx"
prints 'demangled: void ops::copy<float>(float*)'
prints 'demangled: demo::TABLE'
prints 'demangled: demo::abort'
exits 0 "$PTXFIX" info --json "$scratch/names.ptx"
prints '"demangled": "demo::abort"'

# info_of NAME: describes a module with a kernel of that name.
info_of() {
    printf '.version 7.0 .target sm_75 .entry %s() { ret; }' "$1" >"$scratch/name.ptx"
    exits 0 "$PTXFIX" info "$scratch/name.ptx"
}

info_of "_Z9000$(printf 'x%.0s' {1..9000})Pi"
prints "xxx(int*)"
# Each parameter is a pair of the one before, so the text would have 2^30 parts.
name=_Z1f1AIiiE
for digit in {0..9} {A..T}; do name+="S_IS${digit}_S${digit}_E"; done
info_of "$name"
lacks "$scratch/stdout" demangled
info_of "${name:0:20}"
prints 'demangled: f(A<int, int>, A<A<int, int>, A<int, int> >)'
info_of "_Z1f$(printf 'P%.0s' {1..16000})i"
