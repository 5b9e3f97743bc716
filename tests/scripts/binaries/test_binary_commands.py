#!/usr/bin/env python3
"""Each command on binaries: what it says, what it does to machine code, and what it refuses."""

import json
import os
import pty
import shlex
import struct
import subprocess
import tempfile
import zipfile
from pathlib import Path

from containers import (
    CC,
    CODECS,
    CUBIN,
    LTO,
    PTX,
    SUFFIX_A,
    compile_hosts,
    compile_object,
    entry,
    fatbin,
    module,
    read,
    rule,
    run,
)

PTXFIX = os.path.abspath(os.environ["PTXFIX"])
PTXAS = os.environ.get("PTXAS", "ptxas")
scratch = tempfile.TemporaryDirectory()
os.chdir(scratch.name)
OLD, NEW = struct.pack("<I", 1234567), struct.pack("<I", 7654321)
PATCH = ["--replace", rule()]
NEW_DRIVER = ["--for-cuda", "13.0"]  # to add a cubin beside PTX that older drivers run


def ptxfix(status, *words, says=""):
    done = subprocess.run([PTXFIX, *map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == status and says in done.stderr, (words, done.returncode, done.stderr)
    return done


def save(*fatbins):
    Path("in.fatbin").write_bytes(b"".join(fatbins))
    return "in.fatbin"


def rewritten(path, *words):
    ptxfix(0, "rewrite", *words, path, "-o", "out")
    return read(Path("out").read_bytes())


def refused(path, *words, says):
    ptxfix(1, "rewrite", *words, path, "-o", "never", says=says)
    assert not Path("never").exists()


def cured(path, *words, says=""):
    """The options that a refusal asks for, once they are seen to work."""
    said = ptxfix(1, "rewrite", *words, path, "-o", "never", says=says).stderr
    remedy = said.split("to go on, add ")[1].splitlines()[0].split()
    ptxfix(0, "rewrite", *words, *remedy, path, "-o", "out")
    return remedy


def assembled(text, sm, *options):
    Path("module.ptx").write_bytes(text)
    run(PTXAS, f"-arch=sm_{sm}", *options, "module.ptx", "-o", "module.cubin")
    return Path("module.cubin").read_bytes()


def shape(entries):
    return [(each.kind, each.sm) for each in entries]


CUBIN_80 = assembled(module(), 80)
PACKED = entry(PTX, module(), codec="zstd")
OTHER = fatbin(entry(CUBIN, CUBIN_80), entry(PTX, module("other", 99)))


def usual(codec="zstd", **ptx):
    return fatbin(entry(CUBIN, CUBIN_80, codec=codec), entry(PTX, module(), codec=codec, **ptx))


def test_listing():
    decoys = b'// .entry a\n/* .entry b */\n.file 1 ".entry c"\n.extern .entry d();\n'
    path = save(usual(options=b"-O1 "), fatbin(entry(PTX, module("other") + decoys)))
    listing = json.loads(ptxfix(0, "info", "--json", path).stdout)["fatbins"]
    cubin, ptx = listing[0]["entries"]
    assert (cubin["name"], cubin["kernels"], cubin["size"]) == (
        "1.sm_80.cubin",
        None,
        len(CUBIN_80),
    )
    assert (ptx["version"], ptx["kernels"], ptx["options"]) == ("7.8", ["k"], "-O1 ")
    assert listing[1]["entries"][0]["kernels"] == ["other"]
    assert "2 fatbins with 2 PTX modules, 1 cubin\n" in ptxfix(0, "info", path).stdout
    ptxfix(0, "extract", path, "-o", "new/folder")
    assert sorted(os.listdir("new/folder")) == ["in.1.sm_80.ptx", "in.2.sm_80.ptx"]
    assert Path("new/folder/in.1.sm_80.ptx").read_bytes() == module()
    ptxfix(0, "extract", path, "-o", "new/folder")
    Path("new/folder/in.2.sm_80.ptx").write_text("edited")
    ptxfix(1, "extract", path, "-o", "new/folder", says="is not overwritten")
    assert Path("new/folder/in.2.sm_80.ptx").read_text() == "edited"
    ptxfix(1, "extract", "new/folder/in.1.sm_80.ptx", "-o", "new", says="PTX already")
    for command in ["run"], ["assemble", "-o", "never"], ["bind", "-o", "never"]:
        ptxfix(1, *command, path, says="ptxfix extract")


def test_demangling():
    path = save(usual(), fatbin(entry(PTX, module("_ZN3ops4copyEPf"))))
    assert ptxfix(0, "info", path).stdout.endswith("EPf\n      demangled: ops::copy(float*)\n")


def test_no_ptx():
    path = save(fatbin(entry(CUBIN, CUBIN_80)))
    assert "kernel k\n" in ptxfix(0, "info", path, says="1 fatbin with 1 cubin").stdout
    ptxfix(1, "check", path, says="its code is for sm_80")
    refused(path, *PATCH, says="no PTX")
    refused(path, *PATCH, "--if-present", says="fatbin 1, which has no PTX")
    rewritten(path, *PATCH, "--if-present", "--partial")
    ptxfix(1, "info", "/bin/sh", says="no GPU code at all")
    with zipfile.ZipFile("a.whl", "w") as wheel:
        wheel.write(path)
    ptxfix(1, "extract", "a.whl", "-o", "out", says="unpacks a wheel")


def test_check():
    path = save(usual(), fatbin(entry(PTX, module(version="6.0").replace(b"mul.lo", b"mul"))))
    done = ptxfix(1, "check", path, says="in.fatbin(2.sm_80.ptx):13:1: error")
    assert "ptxfix rewrite" not in done.stderr and "(1.sm_80.ptx)" not in done.stderr
    assert ptxfix(1, "check", "-j1", path).stderr == done.stderr
    path = save(usual(), fatbin(entry(PTX, module("other", 99, version="6.0"))))
    ptxfix(1, "check", path, says="rewrite --repair -i in.fatbin")
    assert rewritten(path, "--repair", *PATCH, "--count", "1")[1][0].version == (7, 0)


def test_search():
    path = save(OTHER, usual())
    found = ptxfix(0, "grep", "mul.lo.s32 ?d, ?a, 1234567", path).stdout
    assert found == "in.fatbin(2.sm_80.ptx):13: mul.lo.s32 %r1, %r1, 1234567;\n"
    assert len(json.loads(ptxfix(0, "grep", "--json", "mul", path).stdout)) == 2
    ptxfix(1, "grep", "trap", path)
    assert ptxfix(0, "grep", "--in", "k", "mul", path).stdout == found
    rewritten(path, *PATCH)
    changes = ptxfix(1, "diff", path, "out").stdout
    assert "out(2.sm_80.ptx)" in changes and "+13: mul" in changes and "(1.sm" not in changes
    Path("out").write_bytes(usual("lz4") + OTHER)
    assert ptxfix(0, "diff", path, "out").stdout == ""
    Path("out").write_bytes(fatbin(PACKED) + OTHER)
    assert "machine code differs" in ptxfix(1, "diff", path, "out").stdout
    Path("out").write_bytes(module())
    assert ptxfix(1, "diff", path, "out").stdout == "removed module in.fatbin(1.sm_80.ptx)\n"


def test_machine_code():
    for codec in CODECS:
        path = save(usual(codec, options=b"-O0 -v "), OTHER)
        (cubin, ptx), others = rewritten(path, *PATCH)
        assert cubin.codec == ptx.codec == codec and NEW in cubin.data and OLD not in cubin.data
        assert cubin.data.rstrip(b"\0") == assembled(ptx.data.rstrip(b"\0"), 80, "-O0").rstrip(
            b"\0"
        )
        assert fatbin(*(each.stored for each in others)) == OTHER
    cubin, old, ptx = rewritten(path, "--target", "sm_75", "--ptx-version", "7.0")[0]
    assert old.data.rstrip(b"\0") == module()
    assert cubin.data == CUBIN_80 and (ptx.sm, ptx.version) == (75, (7, 0)) and b"sm_75" in ptx.data
    assert list(map(len, rewritten(path, *PATCH, "--drop-cubins"))) == [1, 2]
    assert list(map(len, rewritten(path, "--drop-cubins"))) == [1, 1]
    added = rewritten(path, "--add-arch", "sm_86", "--add-arch", "sm_80")[0]
    assert shape(added) == [(CUBIN, 80), (PTX, 80), (CUBIN, 86)] and OLD in added[2].data
    refused(path, "--add-arch", "sm_75", says="--target sm_75")
    ptxfix(3, "rewrite", *PATCH, "--ptxas", "/absent", path, "-o", "never", says="--drop-cubins")
    assert "+mul.lo.s32 %r1, %r1, 7654321" in ptxfix(0, "rewrite", "--diff", *PATCH, path).stdout


def test_lowering():
    text = module().replace(b"ret;", b"redux.sync.add.s32 %r1, %r1, -1;\nret;")
    path = save(fatbin(entry(CUBIN, assembled(text, 80)), entry(PTX, text, codec="zstd")))
    ptxfix(1, "check", "--target", "sm_75", path, says="--target sm_75 --lower -i in.fatbin")
    refused(path, "--target", "sm_75", says="redux")
    (entries,) = rewritten(path, "--target", "sm_75", "--lower", "--add-arch", "sm_75")
    assert shape(entries) == [(CUBIN, 80), (PTX, 80), (PTX, 75), (CUBIN, 75)]
    assert fatbin(entries[0].stored, entries[1].stored) == Path(path).read_bytes()
    assert b"redux.sync" not in entries[2].data
    assert entries[3].data == assembled(entries[2].data.rstrip(b"\0"), 75)
    assert cured(path, "--add-arch", "sm_75") == ["--target", "sm_75", "--lower"]
    # A later rule finds nothing in the lowered copy, which sm_75 would go on running.
    rewritten(path, "--target", "sm_75", "--lower")
    rule = "redux.sync.add.s32 => redux.sync.max.s32"
    refused("out", "--replace", rule, says="cannot reach 2.sm_75.ptx")
    # An option that only tells how to lower is no patch, and need not reach all of the code.
    path = save(Path(path).read_bytes(), fatbin(entry(CUBIN, assembled(module(sm=75), 75), sm=75)))
    rewritten(path, "--target", "sm_75", "--lower", "--encoded-tensor-maps")


def test_stale():
    old = entry(CUBIN, assembled(module(sm=75), 75), sm=75)
    for stale, more in (old, ["--drop-gpus"]), (entry(LTO, b"ir"), []):
        path = save(fatbin(stale, entry(CUBIN, CUBIN_80), entry(PTX, module())))
        assert cured(path, *PATCH, says="cannot be rebuilt") == ["--drop-cubins", *more]
        assert shape(read(Path("out").read_bytes())[0]) == [(PTX, 80)]
    words = "--drop-cubins", "--drop-gpus"
    refused(save(fatbin(old, entry(PTX, module()))), *words, says="no GPU that has")
    # A GPU that ran the input runs the output, unless it is given up by name.
    path = save(fatbin(old, entry(CUBIN, CUBIN_80), entry(PTX, module())))
    for more in [], ["--target", "sm_80"]:
        ptxfix(0, "rewrite", "--drop-cubins", *more, path, "-o", "out", says="keeps 1 of the")
        assert shape(read(Path("out").read_bytes())[0]) == [(CUBIN, 75), (PTX, 80)]
    assert cured(path, *PATCH, "--drop-cubins") == ["--drop-gpus"]
    ptxfix(0, "rewrite", *words, path, "-o", "out", says="will not load there")
    assert shape(read(Path("out").read_bytes())[0]) == [(PTX, 80)]
    # No cubin at all can go.
    only = entry(PTX, module(sm="90a", version="8.0"), sm=90, flags=SUFFIX_A)
    assert len(rewritten(save(fatbin(entry(CUBIN, CUBIN_80), only)), "--drop-cubins")[0]) == 2
    refused(save(usual(options=b"--options-file list")), *PATCH, says="may name a file")
    # Each cubin comes from its own PTX, even if other PTX is nearer.
    text = module(factor=99, sm=86)
    newer = entry(PTX, text, sm=86), entry(CUBIN, assembled(text, 86), sm=86)
    path = save(fatbin(entry(CUBIN, assembled(module(), 89), sm=89), entry(PTX, module()), *newer))
    (entries,) = rewritten(path, *PATCH)
    assert NEW in entries[0].data and entries[3].stored == newer[1]


def test_other_architecture():
    """The cubin was compiled for sm_80, and the PTX took the branches of sm_75."""
    path = save(fatbin(entry(CUBIN, CUBIN_80), entry(PTX, module(sm=75), sm=75)))
    for words in PATCH, ["--drop-cubins"], ["--add-arch", "sm_86"]:
        assert cured(path, *words, says="compiled for sm_75") == ["--other-arch"]
    # The rule may match in the cubin's branches alone.
    refused(path, "--replace", "trap => exit", "--if-present", says="the cubin 1.sm_80.cubin")
    # A later command still knows what retargeted PTX was compiled for.
    cubin = entry(CUBIN, assembled(module(), 86), sm=86)
    path = save(fatbin(cubin, entry(PTX, module(sm=90), sm=90)))
    assert shape(rewritten(path, "--target", "sm_80")[0]) == [(CUBIN, 86), (PTX, 90), (PTX, 80)]
    refused("out", *PATCH, says="compiled for sm_90")
    rewritten(save(fatbin(entry(PTX, module(sm=90), sm=90))), "--target", "sm_80")
    rewritten(save(Path("out").read_bytes()), "--add-arch", "sm_80", *NEW_DRIVER)
    assert NEW in rewritten(save(Path("out").read_bytes()), *PATCH)[0][2].data


def test_suffix():
    """Beside the real code for sm_90a lies a stub for sm_90."""
    real, stub = module(sm="90a", version="8.0"), module(factor=99, sm=90)
    cubin = entry(CUBIN, assembled(real, "90a"), sm=90, flags=SUFFIX_A)
    both = entry(PTX, stub, sm=90), entry(PTX, real, sm=90, flags=SUFFIX_A)
    for entries in both, both[::-1]:
        path = save(fatbin(*entries))
        assert b"1234567" in rewritten(path, "--target", "sm_86")[0][2].data
        assert OLD in rewritten(path, "--add-arch", "sm_90", *NEW_DRIVER)[0][2].data
    path = save(fatbin(cubin, both[0]))
    for words in ["--target", "sm_86"], ["--replace", "ret => exit"]:
        assert cured(path, *words, says="__CUDA_ARCH__") == ["--other-arch"]
    # As `-gencode arch=compute_90,code=sm_90a` makes it, the cubin does come from the plain PTX.
    plain = module(sm=90, version="8.0")
    cubin = entry(CUBIN, assembled(plain, "90a"), sm=90, flags=SUFFIX_A)
    path = save(fatbin(cubin, entry(PTX, plain, sm=90)))
    assert NEW in rewritten(path, *PATCH)[0][0].data
    rewritten(path, "--target", "sm_86")


def test_suffix_beyond_instructions():
    """An #if may change only a launch bound, a size or a pointer, and none of the instructions."""
    plain = b""".version 8.0
.target sm_90
.address_size 64
.global .u32 first = 1, second = 2;
.global .u32 zeros[4];
.global .u64 pointer = generic(first);
.visible .entry k(.param .u64 out) .maxntid 128 {
.shared .u32 tile[64];
.reg .b16 %h; .reg .b32 %r; .reg .b64 %rd;
ld.param.u64 %rd, [out];
ld.volatile.shared.u16 %h, [tile];
abs.s16 %h, %h;
cvt.s32.s16 %r, %h;
mul.lo.s32 %r, %r, 1234567;
st.global.u32 [%rd], %r;
}
"""

    def beside_plain(text):
        cubin = entry(CUBIN, assembled(text, "90a"), sm=90, flags=SUFFIX_A)
        return save(fatbin(cubin, entry(PTX, plain, sm=90)))

    # The cubin has no workaround for abs.s16, and is recognized all the same.
    assert NEW in rewritten(beside_plain(plain), *PATCH)[0][0].data
    for old, new in (b"128", b"512"), (b"[4]", b"[8]"), (b"[64]", b"[96]"), (b"(first", b"(second"):
        refused(beside_plain(plain.replace(old, new)), *PATCH, says="__CUDA_ARCH__")


def test_what_loads_is_left_alone():
    path = save(fatbin(entry(PTX, module(sm=75), sm=75), entry(PTX, module(sm=90), sm=90)), OTHER)
    for words in ["--target", "sm_80"], ["--target", "sm_86", "--lower"]:
        rewritten(path, *words)
        assert Path("out").read_bytes() == Path(path).read_bytes()
    assert list(map(len, rewritten(path, "--target", "sm_75", *PATCH, "--count", "2"))) == [2, 3]


def test_cub():
    """Its host code has to see the ptxVersion that the kernels were compiled for."""
    text = module("_ZN3cub11EmptyKernelIvEEvv", sm=90)
    path = save(fatbin(entry(PTX, text, sm=90)))
    (entries,) = rewritten(path, "--target", "sm_80")
    assert shape(entries) == [(PTX, 90), (CUBIN, 80)]
    pairs = zip(assembled(text.replace(b"sm_90", b"sm_80"), 80), entries[1].data, strict=False)
    assert [(plain, ours) for plain, ours in pairs if plain != ours] == [(80, 90)]
    patched = save(Path("out").read_bytes())
    assert cured(patched, *PATCH) == ["--target", "sm_80", "--drop-cubins"]
    assert NEW in read(Path("out").read_bytes())[0][1].data
    path = save(fatbin(entry(CUBIN, CUBIN_80), entry(PTX, text, sm=90)))
    refused(path, "--target", "sm_80", "--drop-cubins", "--other-arch", says="tile sizes")
    # A whole program that has none of CUB's algorithms launches nothing by that number.
    for kernel, status in ("k", 0), ("_ZN3cub16DeviceScanKernelEv", 1):
        first = compile_object(Path("a.o"), "first", Path(path).read_bytes())
        second = compile_object(Path("b.o"), "second", fatbin(entry(PTX, module(kernel))))
        run(*CC, *compile_hosts(Path()), first, second, "-o", "program")
        words = "--target", "sm_80", "--drop-cubins", "--other-arch"
        ptxfix(status, "rewrite", *words, "-i", "program")


def test_out_of_reach():
    path = save(usual(), fatbin(entry(CUBIN, CUBIN_80)))
    for words in PATCH, ["--target", "sm_75"], ["--add-arch", "sm_90", *NEW_DRIVER]:
        assert cured(path, *words, says="fatbin 2") == ["--partial"]
    assert "ptxfix rewrite" not in ptxfix(1, "check", "--target", "sm_75", path).stderr
    # The remedy also allows for a ptxas that cannot rebuild the cubins.
    assert cured(path, *PATCH, "--ptxas", "/absent") == ["--drop-cubins", "--partial"]
    rewritten(path, "--format")
    plain = compile_object(Path("k.o"), "first", usual())
    with open("k.c", "a") as source:
        source.write("void __cudaRegisterFatBinary(void);")
        source.write("void go(void) { __cudaRegisterFatBinary(); }")
    for flags in ["-flto", "-ffat-lto-objects"], ["-flto"]:
        run(*CC, *flags, "-c", "k.c", "-o", "lto.o")
        run("ar", "rcs", "lto.a", plain, "lto.o")
        assert cured("lto.a", *PATCH, says="LTO IR of 'lto.o'") == ["--partial"]


def test_older_driver():
    path = save(fatbin(entry(CUBIN, CUBIN_80, codec="zstd", version=(1, 8)), PACKED))
    question = ["check", "--target", "sm_80", "--for-cuda", "12.2"]
    ptxfix(1, *question, path, says="ELF ABI of 1.sm_80.cubin needs the driver of CUDA 13.0")
    ((ptx,),) = rewritten(path, "--for-cuda", "12.2")
    assert ptx.codec == "lz4" and ptx.data.rstrip(b"\0") == module()
    ptxfix(0, *question, "out")
    path = save(fatbin(PACKED))
    ptxfix(1, *question, path, says="zstd compression of 1.sm_80.ptx needs the driver of CUDA 12.4")
    assert rewritten(path, "--for-cuda", "12.4")[0][0].stored == PACKED
    path = save(fatbin(entry(CUBIN, CUBIN_80, version=(1, 8))))
    refused(path, "--for-cuda", "12.8", says="needs the driver of CUDA 13.0")


def test_driver_alone():
    """--for-cuda with no --target is about each GPU that the driver supports."""
    question = ["check", "--for-cuda", "12.2"]
    later = entry(PTX, module(sm=120, version="8.7"), sm=120, version=(8, 7))
    path = save(fatbin(entry(CUBIN, CUBIN_80, version=(1, 8)), PACKED, later))
    ptxfix(0, *shlex.split(ptxfix(1, *question, path, says="ABI").stderr.splitlines()[-1])[1:])
    ptxfix(0, *question, path)
    assert read(Path(path).read_bytes())[0][1].stored == later
    ptxfix(1, *question, save(fatbin(PACKED)), says="zstd compression")
    refused(save(fatbin(later)), *question[1:], says="sm_120")
    # The one GPU that could go on from PTX needs a later driver.
    cubins = [entry(CUBIN, assembled(module(sm=sm, version="8.7"), sm), sm=sm) for sm in (80, 120)]
    words = *question[1:], "--drop-cubins"
    refused(save(fatbin(*cubins, later)), *words, "--drop-gpus", says="no GPU that has")
    if CUBIN_80[8] >= 8:
        refused("in.fatbin", *words, says="needs the driver of CUDA 13.0")
    # No repair is offered that the cubin, whose PTX is missing, would make fail.
    newer = entry(PTX, module(sm=90, version="8.4"), sm=90, version=(8, 4))
    path = save(fatbin(entry(CUBIN, CUBIN_80, version=(1, 8)), newer))
    assert "ptxfix rewrite" not in ptxfix(1, *question, path, says="no safe rewrite").stderr


def test_newer_cubin():
    """A cubin from this ptxas must not lock out a driver that ran the input."""
    if CUBIN_80[8] < 8:
        return print("skipped: test_newer_cubin needs the ptxas of CUDA 13")
    path = save(fatbin(entry(CUBIN, CUBIN_80, version=(1, 7)), PACKED))
    assert cured(path, *PATCH, says="drivers before CUDA 13.0") == NEW_DRIVER
    assert cured(path, *PATCH, "--for-cuda", "12.4") == ["--drop-cubins"]
    assert cured(save(fatbin(PACKED)), "--add-arch", "sm_80") == NEW_DRIVER
    # A GPU that needed a later driver anyway loses nothing.
    path = save(fatbin(entry(CUBIN, assembled(module(), 120), sm=120), PACKED))
    assert NEW in rewritten(path, *PATCH, "--for-cuda", "12.4")[0][0].data
    return None


def test_matching():
    path = save(fatbin(entry(PTX, module("other", 99))), fatbin(entry(PTX, module())))
    assert b".maxnreg 32" in rewritten(path, "--max-registers", "k=32")[1][0].data
    refused(path, "--max-registers", "absent=32", says="'absent'")
    refused(path, "--max-registers", "otter=32", says="did you mean 'other'?")
    refused(path, "--set", "private=1", says="did you mean 'k_private'?")
    rewritten(path, "--max-registers", "absent=32", "--if-present")
    rewritten(path, "--replace", "ret => exit", "--count", "2")
    rewritten(path, "--replace", "ret => exit", "--count", "1", "--in", "oth*")
    refused(path, "--replace", "ret => exit", "--count", "1", says="match 2 times")
    refused(path, "--replace", "trap => exit", says="matches nothing")


def test_variable_of_one_module():
    text = module().replace(b".address_size 64", b".address_size 64\n.shared .b8 tile[64];")
    path = save(fatbin(entry(PTX, module("other", 99))), fatbin(entry(PTX, text)))
    assert b".align 16" in rewritten(path, "--align", "tile=16")[1][0].data
    assert b"tile[64]" not in rewritten(path, "--dynamic", "tile")[1][0].data


def test_registered_names():
    path = compile_object(Path("k.o"), "first", fatbin(entry(PTX, module())))
    for words in ["--rename", "k=j"], ["--rename", "k_registered=j"], ["--prune"]:
        refused(path, *words, says="the host registers")
    refused(path, "--dynamic", "*", says="compiled already")
    ptxfix(0, "rewrite", "--rename", "k_private=j", path, "-o", "out.o")
    assert b".entry j" in rewritten(save(usual()), "--rename", "k=j")[0][1].data


def test_loading():
    old = fatbin(entry(CUBIN, CUBIN_80, version=(1, 7)), PACKED)
    path = save(old, fatbin(entry(PTX, module(sm=86), sm=86)))
    said = ptxfix(0, "check", "--target", "sm_86", path).stderr
    assert "fatbin 1 uses the cubin 1.sm_80.cubin" in said and "fatbin 2 uses the PTX 2." in said
    for gpu, release, why in ("sm_86", "11.4", "error 222"), ("sm_75", "12.0", "no kernel image"):
        question = ["check", "--target", gpu, "--for-cuda", release, path]
        ptxfix(0, *shlex.split(ptxfix(1, *question, says=why).stderr.splitlines()[-1])[1:])
        ptxfix(0, *question)
    ptxfix(1, "check", "--target", "sm_90", "--for-cuda", "11.4", path, says="CUDA 11.8 or later")
    recent = module().replace(b"ret;", b".reg .b16 h; cvt.rn.bf16.f32 h, %r1; cvt.f32.bf16 %r1, h;")
    path = save(fatbin(entry(PTX, recent)))
    ptxfix(1, "check", "--target", "sm_80", "--for-cuda", "11.0", path, says="--lower -i")
    ptxfix(1, "check", "--target", "sm_75", path, says="--lower")
    path = save(fatbin(entry(CUBIN, CUBIN_80)))
    ptxfix(1, "check", "--target", "sm_90", path, says="only a new build")
    Path("text.ptx").write_bytes(module())
    ptxfix(1, "check", "--target", "sm_75", "text.ptx", says="does not load on sm_75")
    ptxfix(0, "check", "--target", "sm_90", "text.ptx")


def test_device_link():
    part = compile_object(Path("a.o"), "first", usual(options=b"-c"), section="__nv_relfatbin")
    whole = compile_object(Path("b.o"), "second", fatbin(entry(CUBIN, CUBIN_80)), version=2)
    run(*CC, *compile_hosts(Path()), part, whole, "-o", "program")
    run("ar", "rcs", "linked.a", part, whole)
    ptxfix(0, "rewrite", *PATCH, part, "-o", "out.o")
    refused("linked.a", *PATCH, says="-rdc")
    if CUBIN_80[8] == 8:  # the link is too new for this driver, which can make its own
        Path("out").unlink(missing_ok=True)  # so that the new one is a program
        question = "--target", "sm_80", "--for-cuda", "12.8"
        said = ptxfix(1, "check", *question, "program", says="--drop-cubins").stderr
        assert "only a new build" not in said
        assert cured("program", "--for-cuda", "12.8") == ["--drop-cubins"]
        assert list(map(shape, read(run("./out")))) == [[(PTX, 80)], []]
    ptxfix(0, "rewrite", "--drop-cubins", "program", "-o", "unlinked")
    ptxfix(0, "rewrite", *PATCH, "-i", "unlinked")
    assert b"7654321" in read(run("./unlinked"))[0][0].data
    ptxfix(0, "rewrite", *PATCH, "--drop-cubins", "-i", "program")
    assert list(map(shape, read(run("./program")))) == [[(PTX, 80)], []]
    # As released libraries are: cubins for older GPUs too, and PTX for the newest alone.
    text = module(sm=90)
    newer = entry(CUBIN, assembled(text, 90), sm=90), entry(PTX, text, sm=90)
    compile_object(part, "first", fatbin(entry(CUBIN, CUBIN_80), *newer), section="__nv_relfatbin")
    run("ar", "rcs", "linked.a", part)
    assert cured("linked.a", *PATCH, says="-rdc") == ["--drop-cubins", "--drop-gpus"]


def test_bad_input():
    good = fatbin(entry(PTX, module(), codec="zstd"))

    def forged(offset, layout, value):
        data = bytearray(good)
        struct.pack_into(layout, data, offset, value)
        return save(data)

    ptxfix(1, "info", forged(16 + 56, "<Q", 1 << 40), says="past the limit")
    ptxfix(1, "info", forged(16 + 56, "<Q", 1 << 29), says="damaged")
    for offset, layout in (8, "<Q"), (20, "<I"), (24, "<Q"), (32, "<I"), (36, "<I"), (84, "<I"):
        ptxfix(1, "info", forged(offset, layout, 0xFFFFFFF0), says="damaged")
    ptxfix(1, "info", save(fatbin(*[entry(CUBIN, b"")] * 1001)), says="limit of 1000")
    compile_object(Path("k.o"), "first", good)
    run("ar", "rcs", "cut.a", "k.o")
    for whole in good, Path("k.o").read_bytes(), Path("cut.a").read_bytes():
        for size in 12, 40, len(whole) // 2, len(whole) - 2:
            refused(save(whole[:size]), says="truncated")


def test_terminal():
    Path("slow").write_text(f'#!/bin/sh\nsleep 0.4\nexec {PTXAS} "$@"\n')
    Path("slow").chmod(0o755)
    words = [PTXFIX, "rewrite", "-j1", *PATCH, "--ptxas", "./slow", save(usual(), usual())]
    screen, terminal = pty.openpty()
    assert subprocess.run(words, stdout=terminal, stderr=terminal, check=False).returncode == 2
    os.write(terminal, b"END")  # one read may give only a part
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(screen, 1 << 16)
    assert b"assembling, 1 of 2" in shown and b"not written to a terminal" in shown, shown


def test_large_file():
    """It is mapped, not read, and is larger than text may be."""
    with open(save(usual()), "ab") as file:
        padding = bytearray(entry(CUBIN, b""))
        struct.pack_into("<Q", padding, 8, 3 << 29)
        file.write(fatbin()[:8] + struct.pack("<Q", 64 + (3 << 29)) + padding)
        file.truncate(file.tell() + (3 << 29))
    ptxfix(0, "extract", "in.fatbin", "-o", "large")
    assert Path("large/in.1.sm_80.ptx").read_bytes() == module()


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
