#!/bin/bash
. tests/scripts/lib.sh
cargo --version >/dev/null 2>&1 || skip "cargo is not installed"
install_copy
cp -r examples/cargo "$scratch/project"
cd "$scratch/project"
unset PTXFIX

exits 0 cargo run --offline
prints ".extern .shared"
prints "st.shared"

sed -i s/tile/renamed/ reverse.ptx
exits 101 cargo build --offline
says "ptxfix failed"
