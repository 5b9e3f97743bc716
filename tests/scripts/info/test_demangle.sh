#!/bin/bash
# info shows C++ names, and both kinds of Rust name, demangled.
. tests/scripts/lib.sh

needs c++filt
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
exits 0 env PATH=/nowhere "$PTXFIX" info "$scratch/names.ptx"
lacks "$scratch/stdout" demangled
