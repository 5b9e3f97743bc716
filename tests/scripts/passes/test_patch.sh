#!/bin/bash
# Rule files as they are saved, faults and limits of rules, and grep and diff on several files.
. tests/scripts/lib.sh
kernel=examples/patches/scale.ptx

# refused RULES TEXT
refused() {
    printf '%s\n' "$1" >"$scratch/bad.rules"
    exits 1 "$PTXFIX" rewrite --rules "$scratch/bad.rules" "$kernel"
    says "$2"
    test ! -s "$scratch/stdout"
}

repeat() {
    printf "%$2s" | sed "s/ /$1/g"
}

refused '.rules 2' "reads only '.rules 1'"
refused '// nothing' 'there is no rule'
refused 'div -> mul' "arrow is '=>'"
refused 'add ?d, ?a, ?b => {}' 'must name every modifier'
refused 'ret =>' 'expected a replacement'
refused 'ret => { ret }' "expected ';'"
refused '# a comment' "a comment starts with '//'"
refused 'ret => twice(1)' "no macro 'twice'"
refused 'div => .refuse "not here"' 'scale.ptx:35:2: error: not here'
refused 'div.* ?d, ... => mov.f32 ?d[1], 0.0' 'from item 1 on, of 1'
refused 'div.* ?d, ?a, ?b => mov.f32 ?d, ?(?a + 1)' "needs a constant, and has '%f1'"
refused 'ret => { mov.u32 %nobody, 1; }' "'%nobody' is not declared"
refused 'ret => { x: x: ret; }' 'is declared twice'
refused $'div => {\n?this;\nadd.u32 %f1, %f1, 1;\n}' 'bad.rules:3:1: note: this rule writes: add.u32'
says 'scale.ptx:35:2: error:'
refused $'.func f() {\nadd.u32 1;\n}\nret => call f' 'bad.rules:2:1: error:'
refused '.func f(.reg .b32 x) { ret; } ret => call f' 'another number of parameters'
refused 'div => call clear, (%rd1)' 'a kernel cannot be called'
refused '.visible .global .u32 bias; ret => st.u32 [bias], 1' "has a 'bias' already"
refused '.func f() { .reg .b64 a; mov.u64 a, scale; } ret => call f' 'only after its first user'
refused "ret => $(repeat '{' 100000)" 'limit of 100 levels of nesting'
refused "ret if $(repeat '1+' 100000)1 => ret" 'limit of 100 levels of nesting'
refused 'div => { .for ?i < 1 << 62 { } }' 'steps or bytes for one match'
refused "$(repeat ' ' 5000000)" 'bytes of rules'
macros='.macro m0() { ret; }'
for i in $(seq 60); do macros+=" .macro m$i() { m$((i - 1))(); m$((i - 1))(); }"; done
refused "$macros div => m60()" 'steps or bytes for one match'

# However the file was saved.
"$PTXFIX" rewrite --rules examples/patches/probe.rules "$kernel" -o "$scratch/wanted.ptx"
sed 's/$/\r/' examples/patches/probe.rules | iconv -t UTF-16 >"$scratch/wide.rules"
tr '\n' '\r' <examples/patches/probe.rules >"$scratch/cr.rules"
for rules in wide cr; do
    "$PTXFIX" rewrite --rules "$scratch/$rules.rules" "$kernel" | cmp - "$scratch/wanted.ptx"
done
sed 's/$/\r/' "$kernel" | "$PTXFIX" rewrite --rules "$scratch/cr.rules" - |
    cmp - <(sed 's/$/\r/' "$scratch/wanted.ptx")

# Among many rules of one opcode, the first that matches still wins; and so it does across options.
for i in $(seq 990 1010); do echo "add.u32 ?d, ?a, $i => add.u32 ?d, ?a, 7$i"; done >"$scratch/many.rules"
exits 0 "$PTXFIX" rewrite --if-present --rules "$scratch/many.rules" --replace 'add => sub' "$kernel"
prints 'add.u32 %r1, %r1, 71000;'
exits 0 "$PTXFIX" rewrite --if-present --replace 'add => sub' --rules "$scratch/many.rules" "$kernel"
prints 'sub.u32 %r1, %r1, 0x3e8;'

# A second patch finds other fresh names than the first.
twice='add.u32 ?d, ?a, ?b => { .reg .b32 t; mov.b32 t, ?b; add.u32 ?d, ?a, t; }'
"$PTXFIX" rewrite --replace "$twice" "$kernel" -o "$scratch/once.ptx"
exits 0 "$PTXFIX" rewrite --replace "$twice" "$scratch/once.ptx"
prints 'mov.b32 fix2_t, fix1_t;'

bind=("$PTXFIX" bind tests/template/version1.template --pointer 'slots+8=8')
"${bind[@]}" --address table=0x1000 -o "$scratch/bound.cubin"
"${bind[@]}" --address 'tab*=0x1000' -o - | cmp - "$scratch/bound.cubin"

exits 0 "$PTXFIX" grep --json st.global examples/patches/*.ptx
python3 -c 'import json, sys; assert len(json.load(sys.stdin)) == 5' <"$scratch/stdout"
exits 1 "$PTXFIX" grep --json sqrt examples/patches/*.ptx
prints '[]'
exits 2 "$PTXFIX" grep ret "$scratch/missing.ptx" "$kernel"
prints 'scale.ptx:12: ret;'
echo "'@?p bra'" >"$scratch/arguments"
printf '.version 7.8 .target sm_75 .entry k() { .reg .pred p; L: @p bra L; bra L; }' >"$scratch/guard.ptx"
for pattern in '@?p bra ?to' '@p bra' "@$scratch/arguments"; do
    exits 0 "$PTXFIX" grep --totals "$pattern" "$scratch/guard.ptx"
    prints 'k: 1'
done

# compared STATUS SED_SCRIPT
compared() {
    sed -E "$2" "$kernel" >"$scratch/other.ptx"
    cmp -s "$kernel" "$scratch/other.ptx" && fail "'$2' changes nothing"
    exits "$1" "$PTXFIX" diff "$kernel" "$scratch/other.ptx"
}

compared 0 's/%r1/%r3/g; s/%r<4>/%r<9>/; s/%to/%where/; s/0x3e8/1000/; s,^//.*,,'
compared 0 's/sm_80/sm_80, debug/; s/^\tret;/\t.loc 1 2 3\nunused:\tret;/'
compared 1 's/add.u32 %r1, %r1/add.u32 %r1, %r2/'
prints '+39: add.u32 %r1, %r2, 0x3e8;'
compared 1 's/^\tmov.u32 %r0.*/&\n\tmov.u32 %r3, 5;/'
test "$(grep -c '^[-+][0-9]' "$scratch/stdout")" = 1
compared 1 's/= 100/= 101/; s/sm_80/sm_86/; s/fill/pour/'
prints 'changed variable bias'
prints 'changed header'
prints 'removed function fill'
prints 'added function pour'
exits 2 "$PTXFIX" diff "$kernel" "$scratch/missing.ptx"
