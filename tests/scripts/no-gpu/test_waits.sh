# Work that waits in vain for the host ends with a message, and an ignored assertion fails the run.
. tests/scripts/lib.sh
needs_exec
cp tests/scripts/no-gpu/{kernels.ptx,transcript.py} "$scratch"
cat >>"$scratch/kernels.ptx" <<'END'
.global .b8 words[2] = {120};
.extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
.visible .entry insist() {
    .reg .b64 a;
    cvta.global.u64 a, words;
    call __assertfail, (a, a, 1, a, 1);
}
.visible .entry spin(.param .u64 x) {
    .reg .b64 a; .reg .b32 v; .reg .pred p;
    ld.param.u64 a, [x];
    again: ld.volatile.global.u32 v, [a]; setp.eq.u32 p, v, 0; @p bra again;
}
END

# calls STATUS LINE...: makes those calls, in the notation of transcript.py.
calls() {
    { sed '/^$/q' tests/scripts/no-gpu/faults.calls; printf '%s\n' '## case' 'let start()' "${@:2}"; } >"$scratch/case.calls"
    exits "$1" "$PTXFIX" exec --device cpu --timeout 0.2 -- python3 "$scratch/transcript.py" "$scratch/case.calls"
}

calls 1 'launch("spin")' 'cuCtxSynchronize()  => CUDA_ERROR_LAUNCH_TIMEOUT'
says 'cannot wait for what the host does after'
calls 1 'cuLaunchHostFunc(0, callback(lambda _: __import__("time").sleep(50)), 0)'
says 'timed out after 0.2 s'
calls 1 'cuStreamWaitValue32_v2(0, x, 1, 0)'
says 'timed out after 0.2 s'

calls 0 'launch("insist")' 'cuCtxSynchronize()  => CUDA_ERROR_ASSERT'
calls 1 'launch("insist")' 'cuMemcpyDtoH_v2(out.n, x, 4)  => CUDA_ERROR_ASSERT'
says 'submits more work after'
calls 1 'launch("insist")' 'let __import__("ctypes").CDLL(None).exit(0)'
says 'never learns'
