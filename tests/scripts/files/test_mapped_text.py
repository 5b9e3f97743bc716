"""A file large enough to be mapped, whose pages are dropped as it is rewritten, on any threads."""

import os
import subprocess
import tempfile
from pathlib import Path

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n.extern .global .align 4 .b8 array[];\n"
KERNEL = """.visible .entry k{number}(.param .u64 out)
{{
.reg .b32 %r<2>;
.reg .b64 %rd<3>;
ld.param.u64 %rd1, [out];
mov.u64 %rd2, array;
{padding}
st.global.u32 [%rd2], %r1;
{last}
}}
"""
PADDING = ("ld.global.u32 %r1, [%rd1+4];\n// " + "padding " * 30 + "\n") * 100
# Only the first use of what the target lacks is reported, whichever thread meets it.
LATE = {200: "tcgen05.fence::after_thread_sync;", 300: "tcgen05.fence::after_thread_sync;"}


def module(endings):
    kernels = (
        KERNEL.format(number=i, padding=PADDING, last=endings.get(i, "ret;")) for i in range(330)
    )
    return HEADER + "".join(kernels)


def run(*words):
    command = [os.environ["PTXFIX"], *words]
    done = [subprocess.run([*command, j], capture_output=True, text=True) for j in ("-j1", "-j5")]
    assert (done[0].stdout, done[0].stderr) == (done[1].stdout, done[1].stderr), words
    return done[0]


with tempfile.TemporaryDirectory() as folder:
    path, text = Path(folder, "large.ptx"), module({})
    path.write_text(text)
    assert len(text) > 8 << 20
    assert run("rewrite", path).stdout == text
    patched = run("rewrite", "--replace", "ld.global => ld.global.L2::128B", path).stdout
    assert patched == text.replace("ld.global", "ld.global.L2::128B")
    moved = text.replace("st.global", "st.shared").replace(".extern .global", ".extern .shared")
    assert run("rewrite", "--shared", "array", path).stdout == moved
    passes = ["--replace", "ld.global => ld.global.L2::128B", "--shared", "array", "--prune"]
    assert run("rewrite", *passes, path).stdout == moved.replace("ld.global", "ld.global.L2::128B")

    text = module(LATE)
    path.write_text(text)
    line = text[: text.index("tcgen05")].count("\n") + 1
    errors = [each for each in run("check", path).stderr.splitlines() if "error: 'tcgen05" in each]
    assert errors and all(f"large.ptx:{line}:" in each for each in errors), errors
