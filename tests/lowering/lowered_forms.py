"""The instructions whose lowerings are held against the real thing: see exact.py.

They are written as those of tests/instructions/forms.py are, for the kernel of form_kernel.py.
"""

import re

from forms import COMPARE, PAIR, ROUND, SPLIT, TO_INTEGER, Form
from forms import forms as spelled
from values import register_bits

CONSTANTS = {"f32": "0fbfc0a001", "f64": "-2.7182818", "count": "13", "b32": "0x80f1027f"}
CONSTANTS |= dict.fromkeys(("u16", "s16", "u32", "s32", "u64", "s64"), "-32641")


def forms(pattern, types, code=None, note=""):
    """A single instruction gets a guard, and a destination that is also one of its sources. The
    first of a pattern comes again with a constant for each source that can be one."""
    for number, form in enumerate(spelled(pattern, types, code, note)):
        if code:
            yield form
            continue
        sources = list(zip("abce", form.sources, strict=False))
        name, kind = sources[number % len(sources)]
        size = register_bits(form.result)
        move = "mov.pred" if size == 1 else f"mov.b{size}"
        if register_bits(kind) == size:
            in_place = re.sub(rf"(?<= ){name}\b(?=[,;])", "d", form.code)
            yield form._replace(code=f"{move} d, {name}; @guard {in_place}")
        else:
            yield form._replace(code=f"{move} d, 1; @guard {form.code}")
        for name, kind in sources if number == 0 else []:
            if kind in CONSTANTS and not form.name.endswith("x4"):
                text = re.sub(rf"(?<= ){name}\b(?=[,;])", CONSTANTS[kind], form.code)
                yield form._replace(name=f"{form.name} constant {name}", code=text)


def conversions():
    yield from forms("cvt." + ROUND + "{,.ftz}.bf16.f32", "D T")
    yield from forms("cvt{,.rn,.ftz}.f32.bf16", "D T")
    yield from forms("cvt." + ROUND + ".bf16.{s32,u16,s16,u32,u64,s64,f64,f16}", "D T")
    narrow = ".reg .b8 byte; cvt.u8.u16 byte, a; OP d, byte;"
    yield from forms("cvt.rn.bf16.{u8,s8}", "D u16", narrow)
    yield from forms("cvt{,.rz,.rp}.f16.bf16", "D T")
    yield from forms("cvt.{bf16.f16,bf16.bf16,f64.bf16,rn.f64.bf16}", "D T")
    yield from forms(f"cvt.{TO_INTEGER}." + "{u16,s16,u32,s32,u64,s64,bf16}.bf16", "D T")
    narrow = ".reg .b8 byte; OP byte, a; cvt.u16.u8 d, byte;"
    yield from forms("cvt.rni.{u8,s8}.bf16", "u16 T", narrow)
    clamps = "{.relu,.satfinite,.relu.satfinite}"
    yield from forms("cvt.{rn,rz}" + clamps + ".{f16,bf16}.f32", "D T")
    for clamp in "", clamps:
        yield from forms("cvt.{rn,rz}" + clamp + ".{f16x2,bf16x2}.f32", "D T T")
    wide = ".reg .b64 u, v; mov.b64 u, {a, b}; OP v, u, b; cvt.u32.u64 d, v;"
    yield from forms("cvt.rn.relu.f16x2.f32", "D T T", wide, "wide")
    yield from forms("cvt.{rn,rz,rn.relu,rz.relu}.tf32.f32", "f32 T")
    yield from forms("cvt.rna{,.satfinite}.tf32.f32", "b32 T")
    yield from forms("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32", "b16 T T")
    yield from forms("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f16x2", "b16 T")
    yield from forms("cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}", "D b16")
    yield from forms("cvt.pack.sat.{u16,s16}.s32", "b32 T T")
    yield from forms("cvt.pack.sat.{u8,s8,u4,s4,u2,s2}.s32.b32", "T D D T")


def floats():
    yield from forms("{add,sub,mul}{,.rn}.{bf16,bf16x2}", "T T T")
    yield from forms("fma.rn{,.relu}.{bf16,bf16x2}", "T T T T")
    yield from forms("fma.rn{,.ftz}.relu.{f16,f16x2}", "T T T T")
    # The last bits of b and c turn some operands into the NaN that stands for "out of bounds".
    marked = ".reg .b16 h; and.b16 h, b, 7; setp.eq.b16 p, h, 1; @p mov.b16 a, 0x7ff7;"
    marked += "setp.eq.b16 p, h, 2; @p mov.b16 a, 0xfff7; and.b16 h, c, 7; setp.eq.b16 p, h, 3;"
    marked += "@p mov.b16 b, 0x7ff7; setp.eq.b16 p, h, 4; @p mov.b16 c, 0x7ff7; OP d, a, b, c;"
    yield from forms("fma.rn.oob{,.relu}.{f16,bf16}", "T T T T", marked)
    yield from forms("fma.rn.oob.{f16x2,bf16x2}", "T T T T")
    yield from forms("{abs,neg}.{bf16,bf16x2,f16,ftz.f16,ftz.f16x2}", "T T")
    types = "{f32,ftz.f32,f16,ftz.f16,f16x2,ftz.f16x2,bf16,bf16x2}"
    yield from forms("{min,max}{.NaN,,.xorsign.abs,.NaN.xorsign.abs}." + types, "T T T")


def comparisons():
    yield from forms(f"setp.{COMPARE}.bf16", "pred T T")
    yield from forms("setp.ge.{and,or,xor}.bf16", "pred T T pred")
    yield from forms("setp.{lt,neu,num}.bf16x2", "pred T T", PAIR.format("a, b"))
    in_place = "mov.pred d, c; " + PAIR.format("a, b, !d")
    yield from forms("setp.gtu.{and,or,xor}.bf16x2", "pred T T pred", in_place)
    yield from forms("setp.le.bf16x2", "pred T T", "OP _|d, a, b;", "sink")
    # Where the result of a `set` is only widened, ptxas 13.0 can turn 1.0 into the integer 1.
    stored = "OP d, a, b{}; st.volatile.BITS [cell], d; ld.volatile.BITS d, [cell];"
    for test, third in ("{lt,ne}", ""), ("ge.xor", ", !c"):
        for types in (
            "bf16.{u16,s32,u64,f16,f32,f64}",
            "{u16,s16,u32,s32}.bf16",
            "{u32,s32,bf16x2}.bf16x2",
        ):
            yield from forms(f"set.{test}.{types}", "D T T pred", stored.format(third))
    yield from forms("set.{eq.bf16.b32,hi.bf16.u32,nan.bf16.f32}", "D T T", stored.format(""))


def integers():
    yield from forms("{min,max}.relu.{s32,s16x2}", "T T T")
    yield from forms("{add,min,max}.{u16x2,s16x2}", "T T T")
    yield from forms("{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}", "b32 b32 b32 b32")
    yield from forms("bmsk.{clamp,wrap}.b32", "T count count")
    yield from forms("szext.{clamp,wrap}.{u32,s32}", "T T count")
    code = "mov.pred p, e; mov.b32 d, b; OP d|p, a, d, c, 0x80, p; selp.u64 extra, 1, 0, p;"
    yield from forms("lop3.{and,or}.b32", "T T T T pred", code)
    yield from forms("lop3.or.b32", "pred T T T pred", "OP _|d, a, b, c, 0x40, e;", "sink")


def across_lanes(pattern, types, code):
    """With a whole warp, with two random parts of it, and with some of it gone."""
    yield from forms(pattern, types, code.replace("MASK", "-1"))
    yield from forms(pattern, types, SPLIT.format(code.replace("MASK", "x")), "split")
    gone = "@c exit; " + code.replace("MASK", "0xffffffff")
    yield from list(forms(pattern, types, gone, "exited"))[:1]


def warps():
    yield from across_lanes("redux.sync.{add,min,max}.{u32,s32}", "T T T pred", "OP d, a, MASK;")
    in_place = "mov.b32 d, a; OP d, d, MASK;"
    yield from across_lanes("redux.sync.{and,or,xor}.b32", "T T T pred", in_place)
    yield from forms("redux.sync.add.u32", "T", "mov.b32 d, -1; OP d, 3, d;", "constant")
    for types in "b32 b32 T pred", "b32 b32 count pred":
        pattern = "match.{}.sync." + ("{{b32,b64}}" if "T" in types else "b32")
        note = "" if "T" in types else " few"
        for mode, code in ("any", "OP d, b, MASK;"), ("all", PAIR.format("b, MASK")):
            for form in across_lanes(pattern.format(mode), types, code):
                yield form._replace(name=form.name + note)
    yield from forms("match.all.sync.b32", "pred", "OP _|d, 7, -1;", "sink")
    yield from across_lanes("elect.sync", "b32 b32 b32 pred", PAIR.format("MASK"))
    yield from forms("elect.sync", "pred", "OP _|d, -1;", "sink")


def atomics():
    # The word at `cell` starts as `a`. The result has what was returned, and what is left.
    def on_word(space, instruction):
        at = "shared_cell" if space == ".shared" else "cell"
        start = f"st{space}.b32 [{at}], a; mov.BITS d, 0; "
        return start + instruction.replace("AT", at) + f" ld{space}.BITS d, [{at}+WHERE];"

    for space in "", ".global", ".shared":
        for kind, where in ("bf16", "2"), ("f16", "0"), ("f16", "2"), ("bf16x2", "0"):
            pair = kind.removesuffix("x2") + "x2"
            for name, code in ("atom", "OP d, [AT+WHERE], b;"), ("red", "OP [AT+WHERE], b;"):
                code += " cvt.u64.u16 extra, d;" if (name, kind) == ("atom", "f16") else ""
                code = on_word(space, code).replace("WHERE", where)
                yield from forms(f"{name}{space}.add.noftz.{kind}", f"T {pair} T", code, where)
        code = "st{0}.v2.b16 [AT], {{a, b}}; and.b16 d, c, 1; xor.b16 d, d, b; OP d, [AT+2], d, c;"
        code += "ld{0}.u32 extra, [AT];"
        code = code.format(space).replace("AT", "shared_cell" if "shared" in space else "cell")
        yield from forms(f"atom{space}.cas.b16", "T T T T", code)
    # All of a block add 1 to one of two neighbours at once.
    crowd = (
        ".reg .b16 one, h; .reg .b32 at; mov.b16 one, ONE; st.shared.b32 [blocks], 0; bar.sync 0;"
    )
    crowd += "mov.u32 at, blocks; selp.u32 x, 2, 0, a; add.u32 at, at, x; OP h, [at], one;"
    crowd += "OP h, [blocks+2], one; bar.sync 0; ld.shared.b32 d, [blocks];"
    for kind, one in ("bf16", "0x3f80"), ("f16", "0x3c00"):
        code = crowd.replace("ONE", one)
        yield from forms(f"atom.acq_rel.cta.shared.add.noftz.{kind}", "b32 pred", code, "crowd")
        named = code.replace("OP h, [at], one;", "")
        yield from forms(f"atom.add.noftz.{kind}", "b32 pred", named, "by name")
    for pattern in (
        "add.v{2,4}.f32",
        "{add,min,max}.noftz.v{2,8}.{f16,bf16}",
        "{add,max}.noftz.v{2,4}.{f16x2,bf16x2}",
    ):
        for name in "atom.relaxed.sys.global.", "red.":
            for form in forms(name + pattern, "T T T T"):
                if "constant" not in form.name:
                    yield vector_atomic(form)


def vector_atomic(form):
    """Elements alternate between two sources, and the last two are read back."""
    count, size = int(re.findall(r"\.v(\d)", form.name)[0]), register_bits(form.result)
    code = "".join(f"st.BITS [cell+{i * size // 8}], {'ac'[i % 2]}; " for i in range(count))
    sources = ", ".join(("b", "a", "c", "b")[i % 4] for i in range(count))
    results = "{" + "_, " * (count - 1) + "d}, " if form.name.startswith("atom") else ""
    code += f"mov.BITS d, 0; {form.name} {results}[cell], {{{sources}}}; cvt.u64.u{size} extra, d;"
    return form._replace(code=code + f" ld.BITS d, [cell+{(count - 1) * size // 8}];")


def orderings():
    hints = "L1::evict_last", "L1::no_allocate", "L2::64B", "L2::256B", "nc.L2::128B"
    orders = "weak", "relaxed.cta", "relaxed.cluster", "mmio.relaxed.sys"
    for word in *orders, "acquire.gpu", "acquire.sys.L1::evict_first", *hints:
        code = "OP d, [in];"
        yield from forms(f"ld.global.{word}.b32", "T", code)
    for word in *orders, "release.cta", "release.sys", hints[0]:
        yield from forms(f"st.global.{word}.b32", "T T", "OP [cell], a; ld.b32 d, [cell];")
    for word in (
        "relaxed.cta",
        "acquire.gpu",
        "release.sys",
        "acq_rel.cluster",
        "acq_rel",
        "cluster",
    ):
        code = "st.b32 [cell], a; OP d, [cell], b; ld.u32 extra, [cell];"
        yield from forms(f"atom.{word}.add.u32", "T T T", code)
    code = "st.b32 [cell], a; OP [cell], b; ld.u32 d, [cell];"
    yield from forms("red.release.gpu.global.xor.b32", "T T T", code)
    code = ".reg .b64 policy; OP policy; st.global.L2::cache_hint.b32 [cell], a, policy;"
    code += "atom.global.add.L2::cache_hint.u32 x, [cell], b, policy;"
    code += "ld.global.L2::cache_hint.b32 d, [cell], policy;"
    yield from forms("createpolicy.fractional.L2::evict_last.b64", "b32 b32 b32", code)
    for line in (
        "fence.sc.cta",
        "fence.acq_rel.gpu",
        "fence.sys",
        "fence.sc.cluster",
        "fence.acquire.sys",
        "fence.mbarrier_init.release.cluster",
        "fence.proxy.alias",
        "fence.proxy.async",
        "fence.proxy.async.shared::cta",
        "fence.proxy.tensormap::generic.release.gpu",
        "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster",
        "prefetch.global.L2::evict_last [cell]",
        "prefetch.tensormap [line]",
        "cp.async.bulk.prefetch.L2.global [cell], 16",
        "applypriority.global.L2::evict_normal [line], 128",
        "nanosleep.u32 20",
        "griddepcontrol.wait",
        "griddepcontrol.launch_dependents",
        "bar.cta.sync 0",
        "barrier.cta.sync.aligned 1, 64",
    ):
        code = ".reg .b64 line; and.b64 line, in, -128; st.b32 [cell], a; "
        yield Form(line, "b32", ["b32"], f"{code}{line}; ld.b32 d, [cell];")
    for space in "shared::cta", "shared::cluster":
        code = f".reg .b64 u; st.{space}.b32 [shared_cell], a; cvta.{space}.u64 u, shared_cell;"
        code += f"red.{space}.add.u32 [shared_cell], 1; isspacep.{space} p, u; ld.b32 d, [u];"
        yield Form(space, "b32", ["b32"], code + "selp.u64 extra, 1, 0, p;")
    code = ".reg .b64 u; ld.param::entry.u64 u, [inputs]; ld.global.b32 d, [u+24];"
    yield Form("param::entry", "b32", [], code)


def clusters():
    names = "is_explicit_cluster", "cluster_ctarank", "cluster_nctarank"
    yield Form(names[0], "pred", [], f"mov.pred d, %{names[0]};")
    vectors = "clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid"
    for name in *names[1:], *(f"{vector}.{axis}" for vector in vectors for axis in "xyz"):
        # The grid's y counts the forms, and so depends on their order.
        like = {"clusterid.y": "%ctaid.y", "nclusterid.y": "%nctaid.y"}.get(name, "0")
        yield Form(name, "u32", [], f"mov.u32 d, %{name}; mov.u32 x, {like}; sub.u32 d, d, x;")
    code = ".reg .b64 u; st.shared.b32 [shared_cell], a; OP u, shared_cell, 0;"
    code += "ld.shared::cluster.b32 d, [u]; getctarank.shared::cluster.u64 x, u; add.u32 d, d, x;"
    yield from forms("mapa.shared::cluster.u64", "b32 b32", code)


def mbarrier(name, count, steps):
    """Thread 0 is `first`. SEEN shifts p into the result, and WAIT loops until it is true."""
    code = ".reg .pred first; .reg .b64 state, generic; .reg .b32 tid; mov.u32 tid, %tid.x;"
    code += "setp.eq.u32 first, tid, 0; mov.b32 d, 1; cvta.shared.u64 generic, blocks;"
    code += f"@first mbarrier.init.shared.b64 [blocks], {count}; bar.sync 0; "
    for step in steps:
        step = step.replace("SEEN", "selp.b32 x, 1, 0, p; mad.lo.u32 d, d, 2, x;")
        if step.startswith("WAIT"):
            step = f"{{ again: {step[4:]} @!p bra again; }}"
        code += step.replace("SYNC", "bar.sync 0;") + " "
    code += "bar.sync 0; @first mbarrier.inval.shared.b64 [blocks];"
    return Form("mbarrier " + name, "b32", ["b32"], code)


def mbarriers():
    arrive = "mbarrier.arrive.shared.b64 state, [blocks];"
    test = "mbarrier.test_wait.shared.b64 p, [blocks], state;"
    publish = "st.shared.b32 [shared_cell], a;"
    collect = "{ .reg .b32 at; mov.u32 at, cells; xor.b32 x, tid, 37; mad.lo.u32 at, x, 32, at;"
    collect += "ld.shared.b32 x, [at]; add.u32 d, d, x; }"
    phases = [publish, arrive, "WAIT" + test, collect, arrive, "WAIT" + test] * 2
    yield mbarrier("phases", 64, phases)
    generic = [
        step.replace(".shared.b64", ".b64").replace("[blocks]", "[generic]") for step in phases
    ]
    yield mbarrier("generic", 64, generic)
    for order in ".release.cta", ".release.cluster", ".relaxed.cta", ".relaxed.cluster":
        waits = order.replace("release", "acquire")
        steps = [f"mbarrier.arrive{order}.shared::cta.b64 state, [blocks];"]
        steps += [f"WAIT mbarrier.try_wait{waits}.shared::cta.b64 p, [blocks], state, 50;", "SEEN"]
        yield mbarrier(order, 64, steps)
    last = "SYNC @first mbarrier.arrive.shared.b64 _, [blocks]; SYNC"
    yield mbarrier("incomplete", 65, [arrive, "SYNC", test, "SEEN", last, test, "SEEN"])
    counted = "and.b32 x, tid, 1; add.u32 x, x, 1; mbarrier.arrive.shared.b64 state, [blocks], x;"
    yield mbarrier("counts", 97, [counted, "SYNC", test, "SEEN", last, test, "SEEN"] * 2)
    parity = "mbarrier.test_wait.parity.shared.b64 p, [blocks], {}; SEEN"
    both = ["SYNC", parity.format(0), parity.format(1), "SYNC"]
    tries = "WAIT mbarrier.try_wait.parity.shared.b64 p, [blocks], 1;"
    yield mbarrier("parity", 64, [*both, arrive, *both, arrive, tries, *both])
    drop = "@first mbarrier.arrive_drop.shared.b64 state, [blocks], 5; SYNC"
    drop += "@first mbarrier.arrive_drop.noComplete.shared.b64 state, [blocks], 3; SYNC"
    pending = "@first mbarrier.arrive.noComplete.shared.b64 state, [blocks], 2;"
    pending += "@first mbarrier.pending_count.b64 d, state; SYNC"
    again = [arrive, "WAIT" + test, "SYNC", pending]
    yield mbarrier("drop", 74, [drop, pending, *again, arrive, "WAIT" + test])
    expect = "mbarrier.arrive.expect_tx.shared.b64 state, [blocks], 16;"
    more = "mbarrier.expect_tx.relaxed.cta.shared.b64 [blocks], 4;"
    complete = "SYNC mbarrier.complete_tx.relaxed.cta.shared.b64 [blocks], 10; SYNC"
    steps = [more, expect, "SYNC", test, "SEEN", complete, test, "SEEN", complete, test, "SEEN"]
    yield mbarrier("bytes", 64, steps * 2)


def approximations():
    yield from forms("tanh.approx.{f32,f16,f16x2,bf16,bf16x2}", "T T")
    yield from forms("ex2.approx.{f16,f16x2,ftz.bf16,ftz.bf16x2}", "T T")


def newer():
    """Forms that sm_90 lacks. The reference is the CPU device, which follows the ISA's text."""
    yield from forms("cvt.{rn,rz}.satfinite{,.relu}.tf32.f32", "f32 T")
    small = "{e4m3x2,e5m2x2,e3m2x2,e2m3x2}"
    yield from forms("cvt.rn.satfinite{,.relu}.{e3m2x2,e2m3x2}.f32", "b16 T T")
    yield from forms(f"cvt.rz.satfinite.{small}.f32", "b16 T T")
    yield from forms(f"cvt.rn.satfinite.{small}.bf16x2", "b16 T")
    yield from forms("cvt.rn{,.relu}.f16x2.{e3m2x2,e2m3x2}", "D b16")
    yield from forms("cvt.rn{,.relu,.satfinite}.bf16x2." + small, "D b16")
    code = ".reg .b8 byte; OP byte, a, b; cvt.u16.u8 d, byte;"
    yield from forms("cvt.rn.satfinite{,.relu}.e2m1x2.f32", "b16 T T", code)
    code = ".reg .b8 byte; cvt.u8.u16 byte, a; OP d, byte;"
    yield from forms("cvt.rn{,.relu}.f16x2.e2m1x2", "D b16", code)
    yield from forms("cvt.{rz,rp}{,.satfinite}.ue8m0x2.f32", "b16 T T")
    yield from forms("cvt.rp.ue8m0x2.bf16x2", "b16 T")
    yield from forms("cvt.rn.bf16x2.ue8m0x2", "D b16")
    packed = ".reg .b64 u, v; mov.b64 u, {a, b}; mov.b64 v, {b, c}; OP u, REST; mov.b64 HALF, u;"
    for note, half in ("low", "{d, _}"), ("high", "{_, d}"):
        for pattern, rest in ("{add,sub,mul}.{rn,rz.ftz}", "u, v"), ("fma.{rn,rm.ftz}", "v, v, u"):
            code = packed.replace("REST", rest).replace("HALF", half)
            yield from forms(pattern + ".f32x2", "f32 f32 f32 f32", code, note)
    yield from forms("{add,sub}{,.rp.sat}.f32.{f16,bf16}", "D T D")
    yield from forms("fma.{rn,rz.sat}.f32.{f16,bf16}", "D T T D")
    for form in forms("{min,max}{,.ftz}{,.NaN}{,.abs}.f32", "T T T T"):
        yield form._replace(name=form.name + " of three")
    pattern = "redux.sync.{min,max}{,.abs}{,.NaN}.f32"
    yield from across_lanes(pattern, "T T T pred", "OP d, a, MASK;")
    yield from forms("{add,sub}{,.sat}.{u8x4,s8x4}", "b32 b32 b32")
    yield from forms("{min,max}.{u8x4,s8x4,relu.s8x4}", "b32 b32 b32")
    yield from forms("add.sat.{u32,u16x2,s16x2}", "b32 b32 b32")
    yield from forms("neg.s8x4", "b32 b32")


def newer_memory():
    start = ".reg .b64 u, v; mov.b64 u, {a, b}; mov.b64 v, {c, e}; "
    code = start + "st.global.v8.b32 [cell], {a, b, c, e, e, a, c, b}; mov.b64 v, cell;"
    code += "OP {v, _, u, _}, [v]; xor.b64 d, u, v;"
    yield from forms("ld{,.global.L2::evict_last}.v4.b64", "b64 b32 b32 b32 b32", code)
    code = start + "st.L2::evict_first.v4.b64 [cell], {u, u, v, u};"
    code += "OP {_, _, _, _, _, d, _, x}, [cell]; cvt.u64.u32 extra, x;"
    yield from forms("ld{,.relaxed.gpu}.v8.b32", "b32 b32 b32 b32 b32", code)
    code = "st.shared.v4.b32 [shared_cell], {a, a, a, a}; st.shared.b32 [shared_cell+24], a; ZERO"
    code += "ld.shared.b32 d, [shared_cell+12]; ld.shared.u32 extra, [shared_cell+24];"
    zero = "st.shared.b32 [shared_cell+12], 0;"
    real = code.replace("ZERO", "st.bulk.weak.shared::cta [shared_cell+8], 16, 0;")
    yield Form("st.bulk", "b32", ["b32"], real, code.replace("ZERO", zero))
    code = "st.mmio.release.sys.b32 [cell], a; ld.mmio.acquire.sys.b32 d, [cell];"
    yield Form("mmio", "b32", ["b32"], code, "mov.b32 d, a;")
    code = ".local .b32 own; st.volatile.local.b32 [own], a; ld.volatile.local.b32 d, [own];"
    yield Form("volatile.local", "b32", ["b32"], code, "mov.b32 d, a;")
    code = "ld.global.proxy::readonly.b32 d, [in];"
    yield Form("proxy::readonly", "b32", [], code, "ld.global.b32 d, [in];")
    code = "st.b32 [cell], a; atom.add.noftz.f32 x, [cell], b; ld.b32 d, [cell];"
    yield Form("atom.add.noftz.f32", "f32", ["f32", "f32"], code, "add.f32 d, a, b;")
    code = "setmaxnreg.dec.sync.aligned.u32 40; mov.b32 d, a;"
    yield Form("setmaxnreg", "b32", ["b32"], code, "mov.b32 d, a;")
    for half in "lo", "hi":
        # By Horner's rule, in 128 bits.
        step = (
            "{ .reg .b64 t; shr.b64 t, low, 63; mad.lo.u64 high, high, 2, t; shl.b64 low, low, 1;"
        )
        step += "setp.lt.s64 p, b, 0; @p xor.b64 low, low, a; shl.b64 b, b, 1; }"
        horner = ".reg .b64 low, high; mov.b64 low, 0; mov.b64 high, 0;" + step * 64
        horner += f"xor.b64 d, c, {'low' if half == 'lo' else 'high'};"
        yield Form(f"clmad.{half}", "b64", ["b64"] * 3, f"clmad.{half}.u64 d, a, b, c;", horner)


def older():
    """Forms that ptxas has dropped, with what the ISA says that they mean."""
    for mode in "up", "bfly":
        code = f"shfl.{mode}.b32 d|p, a, b, 31; selp.u64 extra, 1, 0, p;"
        synced = code.replace("shfl", "shfl.sync").replace("31", "31, -1")
        yield Form(f"shfl.{mode}", "b32", ["b32", "count"], code, synced)
    synced = "vote.sync.ballot.b32 d, !a, -1;"
    yield Form("vote.ballot", "b32", ["pred"], "vote.ballot.b32 d, !a;", synced)
    for old, new in (
        ("div.f32", "div.approx.ftz.f32"),
        ("div.f64", "div.rn.f64"),
        ("mad.sat.f32", "fma.rn.sat.f32"),
        ("mad.f64", "fma.rn.f64"),
        ("lg2.f32", "lg2.approx.ftz.f32"),
        ("rsqrt.f64", "rsqrt.approx.f64"),
    ):
        sources = [old[-3:]] * {"div": 2, "mad": 3}.get(old[:3], 1)
        operands = ", ".join("dabc"[: len(sources) + 1])
        yield Form(old, old[-3:], sources, f"{old} {operands};", f"{new} {operands};")


def gather(*groups):
    return [form for group in groups for form in group()]


ON_SM_90 = gather(conversions, floats, comparisons, integers, warps, atomics, orderings)
ON_SM_90 += gather(clusters, mbarriers)
APPROXIMATE = gather(approximations)
NOT_ON_SM_90 = gather(newer, newer_memory, older)
