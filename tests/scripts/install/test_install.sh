#!/bin/bash
# A staged install has every part, exports only the API, and uninstalls cleanly.
. tests/scripts/lib.sh
needs_build

stage="$scratch/a stage"
place=(BUILD="$BUILD" DESTDIR="$stage" PREFIX=/opt/p LIBDIR=/opt/p/lib64)
(umask 077 && exits 0 make install "${place[@]}")
root=$stage/opt/p

for file in bin/ptxfix{,-ptxas} include/ptxfix.h lib64/libptxfix.{a,so,so.0} lib64/pkgconfig/ptxfix.pc \
    lib64/cmake/ptxfix/ptxfixConfig{,Version}.cmake share/man/man1/ptxfix.1 \
    share/bash-completion/completions/ptxfix share/ptxfix/rules/lower/{convert,wmma}.rules; do
    test -s "$root/$file" || fail "$file is missing"
done
test -z "$(find "$root" ! -perm -o=r)"
exits 1 grep -rE "@[A-Z_]+@|$scratch" "$root"/lib64/{pkgconfig,cmake}
has "$root/lib64/pkgconfig/ptxfix.pc" 'libdir=${prefix}/lib64'
exits 0 "$root/bin/ptxfix" --version

exits 0 readelf -d "$root/lib64/libptxfix.so"
prints "soname: [libptxfix.so.0]"
lacks "$scratch/stdout" libcuda

sed -n 's/^PTXFIX_API.*[ *]\(ptxfix_[a-z_]*\)(.*/\1/p' include/ptxfix.h | sort >"$scratch/api"
nm -D --defined-only "$root/lib64/libptxfix.so" | awk '{ print $3 }' | sort | diff "$scratch/api" -
nm -g --defined-only "$root/lib64/libptxfix.a" | awk 'NF == 3 { print $3 }' | sort |
    diff "$scratch/api" -

exits 0 make uninstall "${place[@]}"
test -z "$(find "$stage" ! -type d)"
