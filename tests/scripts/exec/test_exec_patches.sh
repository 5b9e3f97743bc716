#!/bin/bash
# Each way to load and to launch gets the patch, and the summary and the exit status tell of the run.
. tests/scripts/exec/lib.sh

gives 0 11 -- "${launch[@]}" add.ptx
test ! -s stderr
for way in --by={data,file,library,link} --lookup={0,2} --node; do
    gives 0 9 "${subtract[@]}" -- "${launch[@]}" add.ptx "$way"
    says "patched 1 of 1 module with PTX, in 1 place; 1 kernel of those ran"
done

# A link is patched as a whole.
kernel sm_75 '.extern .func (.reg .f32 r) step(.reg .f32 v);' 'call (%v), step, (%v);' >caller.ptx
head -3 add.ptx >step.ptx
echo '.visible .func (.reg .f32 r) step(.reg .f32 v) { add.f32 r, v, 2.0; }' >>step.ptx
gives 0 8 "${subtract[@]}" -- "${launch[@]}" caller.ptx step.ptx --by=link

# One summary for all processes, whatever their folder and their library path.
kernel sm_75 '' 'mul.f32 %v, %v, 2.0;' >double.ptx
echo 'add.f32 => sub.f32' >my.rules
gives 0 '9 20 9' --rules my.rules --count 1 \
    sh -c 'cd /; export LD_LIBRARY_PATH=; for f in add double add; do "$@" "$0/$f.ptx"; done' \
    "$scratch" "${launch[@]}"
says "patched 1 of 2 modules with PTX, in 1 place"

# tox keeps the library path and drops the other variables.
only_path=(sh -c 'exec env -i PATH="$PATH" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$@"' sh)
gives 0 9 "${subtract[@]}" -- "${only_path[@]}" "${launch[@]}" add.ptx

# A rule has to match somewhere in the run. The program's own failure comes first.
gives 1 20 "${subtract[@]}" -- "${launch[@]}" double.ptx
says "this rule matches nothing"
gives 0 20 "${subtract[@]}" --if-present -- "${launch[@]}" double.ptx
gives 1 '' "${subtract[@]}" -- true
says "no module was patched"
gives 4 '' "${subtract[@]}" -- sh -c 'exit 4'

# A module that the passes refuse is not loaded, and the run fails though the program exits 0.
gives 1 'cuModuleLoadData gives 218' --replace 'add.f32 => nonsense.f32' -- "${launch[@]}" add.ptx
says "add.f32 %v, %v, 1.0;"
gives 0 'cuModuleGetFunction gives 500' --rename k=other -- "${launch[@]}" add.ptx
says "the program asks for the kernel 'k', which the patched module lacks"

# Faulty options keep the program from starting.
gives 1 '' --replace 'add.f32' -- echo started
gives 3 '' --rules absent.rules -- echo started
gives 3 '' --link absent.ptx -- echo started
gives 2 '' --rules <(cat my.rules) -- echo started
gives 2 '' --target sm_x -- echo started
gives 2 ''
says "no program to run"
gives 3 '' -- ./absent
says "cannot run './absent'"
gives 2 '' -- "$PTXFIX" exec true
gives 0 '--lower @my.rules' echo --lower @my.rules
