"""The instructions on which the two devices are compared.

A form is a few lines of PTX that compute `d` from `a`, `b`, `c` and `e`, with the types of those
registers. A type also chooses the values that are tried: see values.py.
"""

from itertools import product
from typing import NamedTuple


class Form(NamedTuple):
    name: str
    result: str
    sources: list
    code: str
    stand_in: str = ""  # what a GPU runs instead, if the code needs one newer than sm_90


def spellings(pattern):
    """'add{,.sat}.{s32,s64}' as a shell would expand it."""
    parts = pattern.replace("}", "{").split("{")
    return ["".join(choice) for choice in product(*(part.split(",") for part in parts))]


def forms(pattern, types, code=None, note=""):
    """In `types`, T is the opcode's last type, and D the one before it."""
    for opcode in spellings(pattern):
        words = opcode.split(".")
        result, *sources = ({"T": words[-1], "D": words[-2]}.get(t, t) for t in types.split())
        operands = ", ".join("dabce"[: len(sources) + 1])
        text = (code or "OP " + operands + ";").replace("OP", opcode)
        yield Form(f"{opcode} {note}".strip(), result, sources, text)


INT = "{u16,s16,u32,s32,u64,s64}"
ANY_INT = "{u8,s8,u16,s16,u32,s32,u64,s64}"
LONG = "{u32,s32,u64,s64}"
ROUND = "{rn,rz,rm,rp}"
TO_INTEGER = "{rni,rzi,rmi,rpi}"
COMPARE = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"

# A second result goes to `extra`. Here it is the carry flag, which is first set from e.
CARRY = "add.cc.u32 x, e, e; OP d, {}; addc.u32 x, 0, 0; cvt.u64.u32 extra, x;"
PAIR = "OP d|p, {}; selp.u64 extra, 1, 0, p;"
# Where the 1.0 of a `set` is only widened, ptxas 13.0 can turn it into the integer 1.
STORED = "OP d, a, b; st.volatile.BITS [global_cell], d; ld.volatile.BITS d, [global_cell];"
# Lanes with a true c do it together, and so do the others, at another line.
SPLIT = "vote.sync.ballot.b32 x, c, -1; @c bra A; not.b32 x, x; {0} bra B; A: {0} B:"


def integer():
    yield from forms("{add,sub,min,max,div,rem,mul.lo,mul.hi}." + INT, "T T T")
    yield from forms("{add.sat,sub.sat,min.relu,max.relu}.s32", "T T T")
    yield from forms("{add,min,max}.{u16x2,s16x2}", "T T T")
    yield from forms("{min,max}.relu.s16x2", "T T T")
    yield from forms("{neg,abs}.{s16,s32,s64}", "T T")
    yield from forms("{mad.lo,mad.hi,sad}." + INT, "T T T T")
    yield from forms("{mad,mad24}.hi.sat.s32", "T T T T")
    for narrow, wide in ("16", "b32"), ("32", "b64"):
        yield from forms("mul.wide.{u,s}" + narrow, f"{wide} T T")
        yield from forms("mad.wide.{u,s}" + narrow, f"{wide} T T {wide}")
    yield from forms("mul24.{lo,hi}.{u32,s32}", "T T T")
    yield from forms("mad24.{lo,hi}.{u32,s32}", "T T T T")
    yield from forms("{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}", "b32 b32 b32 b32")
    chain = "{add.cc,addc,addc.cc,sub.cc,subc,subc.cc}."
    yield from forms(chain + LONG, "T T T T u32", CARRY.format("a, b"))
    chain = "{mad.lo.cc,mad.hi.cc,madc.lo,madc.hi,madc.lo.cc,madc.hi.cc}."
    yield from forms(chain + LONG, "T T T T u32", CARRY.format("a, b, c"))
    borrow = "sub.cc.u32 x, c, e; OP d, a, b; subc.u32 x, 0, 0; cvt.u64.u32 extra, x;"
    yield from forms("subc.cc.{u32,s64}", "T T T u32 u32", borrow, "after sub.cc")


def bits():
    yield from forms("{and,or,xor}.{pred,b16,b32,b64}", "T T T")
    yield from forms("not.pred", "T T")
    yield from forms("{not,cnot}.{b16,b32,b64}", "T T")
    for table in "0x1a", "0x96", "0xe8":
        yield from forms("lop3.b32", "T T T T", f"OP d, a, b, c, {table};", table)
    yield from forms("{shl,shr}.{b16,b32,b64}", "T T count")
    yield from forms("shr." + INT, "T T count")
    yield from forms("shf.{l,r}.{clamp,wrap}.b32", "T T T count")
    yield from forms("{popc,clz}.{b32,b64}", "u32 T")
    yield from forms("bfind{,.shiftamt}." + LONG, "u32 T")
    yield from forms("brev.{b32,b64}", "T T")
    yield from forms("fns.b32", "T T lane offset")
    yield from forms("bfe." + LONG, "T T count count")
    yield from forms("bfi.{b32,b64}", "T T T count count")
    yield from forms("bmsk.{clamp,wrap}.b32", "T count count")
    yield from forms("szext.{clamp,wrap}.{u32,s32}", "T T count")
    yield from forms("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "b32 b32 b32 b32")
    yield from forms("vabsdiff4.{u32.u32.u32,s32.s32.s32}{,.add}", "b32 b32 b32 b32")
    yield from forms("{vshl,vshr}.u32.u32.u32.{clamp,wrap}.add", "b32 b32 count b32")
    yield from forms("mov.b32", "T b16 b16", "OP d, {a, b};", "pack")
    yield from forms("mov.b64", "b16 T", "OP {_, _, d, _}, a;", "unpack")


def video():
    def selected(pattern, *operands):
        for text in operands:
            second = "count" if "vsh" in pattern else "b32"
            yield from forms(pattern, f"b32 b32 {second} b32", f"OP {text};", text)

    signs = "{u32.u32.u32,s32.s32.s32,u32.s32.u32,s32.u32.s32}"
    for pattern in (
        "{vadd,vsub,vabsdiff,vmin,vmax}." + signs + "{,.sat}",
        "{vshl,vshr}.{u32.u32,s32.s32,u32.s32}.u32{,.sat}.{clamp,wrap}",
        "vset.{u32.u32,s32.u32}.{lt,ne}",
    ):
        yield from selected(pattern, "d, a, b", "d.h1, a.h0, b.b0, c")
    yield from selected("vsub.{u32,s32}.s32.s32{,.sat}", "d.b2, a.b3, b.h1, c", "d.b0, a, b, c")
    narrow = "{vadd,vabsdiff,vmin}.{u32,s32}.s32.s32.sat", "vshl.{u32,s32}.s32.u32.sat.clamp"
    for pattern in narrow:
        yield from selected(pattern, "d.h0, a.h1, b.b1, c", "d.b3, a.b0, b.b2, c")
        yield from selected(pattern + ".max", "d, a, b, c")
    for pattern in "{vabsdiff,vmax}.{u32.s32,s32.u32}.s32.min", "vset.u32.s32.lt.max":
        yield from selected(pattern, "d, a, b, c")
    for pattern in "{vadd,vsub}." + signs + "{,.sat}", "vshl.s32.s32.u32.wrap", "vset.s32.u32.ge":
        yield from selected(pattern + ".{add,min,max}", "d, a, b, c", "d, a.b1, b.h1, c")
    yield from selected("vmad." + signs + "{,.po}{,.sat}{,.shr15}", "d, a, b, c")
    negated = "d, -a.h0, b.h1, c", "d, a.b1, b.h0, -c", "d, -a, -b, c", "d, a, -b, c", "d, a, b, -c"
    yield from selected("vmad.{u32.u32.u32,s32.s32.u32}{,.sat,.sat.shr7}", *negated)
    for lanes, mixed in ("2", "d.h1, a.h02, b.h13, c"), ("4", "d.b310, a.b0527, b.b6143, c"):
        operations = "{vadd,vsub,vavrg,vabsdiff,vmin,vmax}" + lanes
        yield from selected(operations + ".{u32.u32.u32,s32.s32.u32}{,.sat,.add}", mixed)
        yield from selected(operations + ".{s32.s32.s32,u32.s32.u32}.sat", "d, a, b, c")
        yield from selected(f"vset{lanes}." + "{u32.u32,s32.u32}.{le,eq}{,.add}", mixed)


def floating():
    yield from forms("{add,sub,mul}." + ROUND + "{.f32,.ftz.f32,.sat.f32,.f64}", "T T T")
    yield from forms("{add,sub,mul}{.f32,.ftz.sat.f32,.f64}", "T T T")
    yield from forms("fma." + ROUND + "{.f32,.ftz.f32,.sat.f32,.f64}", "T T T T")
    yield from forms("mad.{rn,rz}.{f32,f64}", "T T T T")
    yield from forms("div." + ROUND + "{.f32,.ftz.f32,.f64}", "T T T")
    yield from forms("{rcp,sqrt}." + ROUND + "{.f32,.ftz.f32,.f64}", "T T")
    yield from forms("{neg,abs}{.f32,.ftz.f32,.f64,.f16,.ftz.f16,.f16x2,.bf16,.bf16x2}", "T T")
    yield from forms("{min,max,copysign}.f64", "T T T")
    yield from forms("copysign.f32", "T T T")
    yield from forms("{min,max}{,.NaN,.xorsign.abs}{.f32,.ftz.f32,.f16,.ftz.f16x2,.bf16}", "T T T")
    tests = "{finite,infinite,number,notanumber,normal,subnormal}"
    yield from forms("testp." + tests + ".{f32,f64}", "pred T")
    halves = "{.f16,.ftz.f16,.sat.f16,.f16x2,.bf16,.bf16x2}"
    yield from forms("{add,sub,mul}.rn" + halves, "T T T")
    yield from forms("fma.rn" + halves, "T T T T")
    yield from forms("fma.rn.relu.{f16,bf16x2}", "T T T T")


def comparison():
    yield from forms("setp.{eq,ne,lt,le,gt,ge}." + INT, "pred T T")
    yield from forms("setp.{lo,ls,hi,hs}.u32", "pred T T")
    yield from forms("setp." + COMPARE + "{.f32,.ftz.f32,.f64}", "pred T T")
    yield from forms("setp.{lt,geu}{.f16,.ftz.f16,.bf16}", "pred T T")
    combined = "setp.lt.{and,or,xor}.{s32,f32,f16x2}"
    yield from forms(combined, "pred T T pred", PAIR.format("a, b, !c"))
    yield from forms("set.{lt,ne}.{u32,s32,f32,f16,bf16}.{s32,u64,f32,f64}", "D T T", STORED)
    yield from forms("set.gtu{,.ftz}.{u32,f16x2}.f16x2", "D T T")
    yield from forms("set.le.{u16,u32,f16}.f16", "D T T", STORED)
    yield from forms("set.le.xor.{u32.f32,u32.f16x2}", "D T T pred")
    yield from forms("selp.{b16,s32,f32,u64}", "T T T pred")
    yield from forms("slct{.b32.s32,.u64.f32,.ftz.b16.f32}", "D D D T")


def conversion():
    yield from forms(f"cvt.{ANY_INT}.{ANY_INT}", "D T")
    saturating = "{u8,s8}.{u16,s16,s32,u64}", "{u16,s16}.{u32,s32,s64}", "{u32,s32}.{u64,s64}"
    for pattern in *saturating, "{u8.s8,u32.s16,u32.s32,s32.u32,u64.s64,s64.u64}":
        yield from forms("cvt.sat." + pattern, "D T")
    yield from forms(f"cvt.{TO_INTEGER}.{LONG}." + "{f32,f64}", "D T")
    yield from forms("cvt.{rni,rmi}.{u8,s8,u16,s16}.{f16,f32,f64}", "D T")
    yield from forms("cvt.{rni,rzi}." + LONG + ".{f16,bf16}", "D T")
    yield from forms("cvt.{rmi,rpi}.ftz.{s32,s64}.f32", "D T")
    yield from forms(f"cvt.{ROUND}." + "{f16,f32,f64}." + LONG, "D T")
    yield from forms("cvt.{rn,rz}.bf16.{s16,u32,s64}", "D T")
    yield from forms("cvt.rn{,.sat}.{f16,f32,f64}.{s8,u16}", "D T")
    yield from forms(f"cvt.{ROUND}." + "{f32.f64,ftz.f32.f64,f16.f32,f16.f64,bf16.f32}", "D T")
    yield from forms(
        "cvt.{rn,rp}.{sat.f32.f64,ftz.f16.f32,ftz.bf16.f32,sat.f16.f32,bf16.f64}", "D T"
    )
    yield from forms(f"cvt.{TO_INTEGER}." + "{f16.f16,f32.f32,ftz.f32.f32,f64.f64}", "D T")
    yield from forms("cvt{,.ftz,.sat}.{f32.f32,f64.f32,f32.f16}", "D T")
    yield from forms("cvt.{f64.f16,f32.bf16,f64.bf16,sat.f64.f64,rn.bf16.f16,rn.f16.bf16}", "D T")
    yield from forms("cvt.ftz.f32.bf16", "D T")
    yield from forms("cvt.{rn,rz}{.relu,.satfinite}.{f16,bf16}.f32", "D T")
    yield from forms("cvt.{rn,rz}{,.relu}.{f16x2,bf16x2}.f32", "D T T")
    yield from forms("cvt.{rna,rn,rz,rn.relu,rna.satfinite}.tf32.f32", "f32 T")
    yield from forms("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32", "b16 T T")
    yield from forms("cvt.rn.satfinite.{e4m3x2,e5m2x2}.f16x2", "b16 T")
    yield from forms("cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}", "D b16")
    yield from forms("cvt.pack.sat.{u16,s16}.s32", "b32 T T")
    yield from forms("cvt.pack.sat.{u8,s8}.s32.b32", "T D D T")
    yield from forms("cvt.pack.sat.{u4,s4,u2,s2}.s32.b32", "T D D T")


def memory():
    for space in "global", "shared":
        for pattern in (
            "{add,min,max}.{u32,s32,u64}",
            "{min,max}.s64",
            "{inc,dec}.u32",
            "{and,or,xor,exch}.{b32,b64}",
            "add.{f32,f64,noftz.f16,noftz.f16x2,noftz.bf16}",
            "cas.{b16,b32,b64}",
        ):
            at = f"[{space}_cell]"
            rest = "b, c" if "cas" in pattern else "b"
            code = f"st.{space}.BITS {at}, a; OP d, {at}, {rest}; ld.{space}.BITS d, {at};"
            yield from forms(f"atom.{space}.{pattern}", "T T T T", code)
    code = "st.global.b64 [global_cell], a; OP d, [global_cell];"
    yield from forms("ld.global.{u8,s8,u16,s16,u32,s32}", "b64 b64", code)


def warp():
    shuffle = PAIR.format("a, b, c, -1")
    yield from forms("shfl.sync.{up,down,bfly,idx}.b32", "T T count b32", shuffle)
    for pattern, types, code in (
        ("vote.sync.{all,any,uni}.pred", "pred rare b32 pred", "OP d, !a, x;"),
        ("vote.sync.ballot.b32", "b32 pred b32 pred", "OP d, a, x;"),
        ("match.any.sync.{b32,b64}", "b32 b32 T pred", "OP d, b, x;"),
        ("match.all.sync.{b32,b64}", "b32 b32 T pred", PAIR.format("b, x")),
        ("redux.sync.{add,min,max}.{u32,s32}", "T T T pred", "OP d, a, x;"),
        ("redux.sync.{and,or,xor}.b32", "T T T pred", "OP d, a, x;"),
    ):
        yield from forms(pattern, types, SPLIT.format(code))
    for count, registers in ("x1", "{d}"), ("x2", "{x, d}"), ("x4", "{x, b, d, c}"):
        matrices = "matrix.sync.aligned.m8n8." + count + "{,.trans}.shared.b16"
        load = f"st.shared.v4.b32 ROW, {{a, b, c, e}}; SYNC OP {registers}, ROW;"
        store = "mov.b32 x, a; mov.b32 d, e; st.shared.v4.b32 ROW, {a, a, a, a}; SYNC "
        store += f"OP ROW, {registers}; SYNC ld.shared.b32 d, [shared_cell+4];"
        for kind, code in ("ld", load), ("st", store):
            code = code.replace("ROW", "[shared_cell]").replace("SYNC", "bar.warp.sync -1;")
            yield from forms(kind + matrices, "b32 b32 b32 b32 b32", code)
    yield from forms("movmatrix.sync.aligned.m8n8.trans.b16", "b32 b32")
    yield from forms("elect.sync", "b32", PAIR.format("-1"))
    yield from forms("bar.red.popc.u32", "T pred", "OP d, 1, a;")
    yield from forms("bar.red.{and,or}.pred", "T pred pred", "OP d, 2, 64, !b;")
    for name in spellings("%{laneid,lanemask_eq,lanemask_le,lanemask_lt,lanemask_ge,lanemask_gt}"):
        yield from forms("mov.u32", "T", f"OP d, {name};", name)


def newer():
    """Forms of sm_100 and later, each with what the ISA says that it equals."""

    def pairs(pattern, types, code, stand_in, note=""):
        for form in forms(pattern, types, code, note):
            opcode = form.name.split()[0]
            name, *middle, last = opcode.split(".")
            words = {"NAME": name, "MIDDLE": "".join("." + word for word in middle), "LAST": last}
            words |= {"SIGN": last[0] + "32", "LANES": last[-1], "SAT": ".sat" * ("sat" in middle)}
            text = stand_in
            for word, meaning in words.items():
                text = text.replace(word, meaning)
            yield form._replace(stand_in=text)

    packed = ".reg .b64 u, v, w; mov.b64 u, {a, b}; mov.b64 v, {b, c}; mov.b64 w, {c, a}; "
    for pattern, rest, low, high in (
        ("{add,sub,mul}.{rn,rz.ftz}.f32x2", "", "a, b", "b, c"),
        ("fma.{rn,rm.ftz}.f32x2", ", w", "a, b, c", "b, c, a"),
    ):
        for note, halves, sources in ("low", "{d, _}", low), ("high", "{_, d}", high):
            code = f"{packed}OP u, u, v{rest}; mov.b64 {halves}, u;"
            yield from pairs(
                pattern, "f32 f32 f32 f32", code, f"NAMEMIDDLE.f32 d, {sources};", note
            )
    twice = "NAMEMIDDLE.f32 d, a, b; NAMEMIDDLE.f32 d, d, c;"
    yield from pairs("{min,max}{,.NaN,.ftz}.f32", "T T T T", None, twice, "of three")
    absolute = "abs.f32 a, a; abs.f32 b, b; abs.f32 c, c; NAME.f32 d, a, b; NAME.f32 d, d, c;"
    yield from pairs("{min,max}.abs.f32", "T T T T", None, absolute, "of three")
    mixed = ".{rn,rz,rp.sat}.f32.{f16,bf16}"
    yield from pairs("{add,sub}" + mixed, "D T D", None, "cvt.f32.LAST d, a; NAMEMIDDLE d, d, b;")
    widened = "cvt.f32.LAST d, a; cvt.f32.LAST x, b; NAMEMIDDLE d, d, x, c;"
    yield from pairs("fma" + mixed, "D T T D", None, widened)
    for modifiers, nan in ("", ""), (".abs", ""), (".NaN", ".NaN"):
        steps = (
            f"shfl.sync.bfly.b32 x, d, {2**i}, 31, -1; NAME{nan}.f32 d, d, x;" for i in range(5)
        )
        butterfly = ("abs" if "abs" in modifiers else "mov") + ".f32 d, a; " + " ".join(steps)
        for name in "min", "max":
            opcode = f"redux.sync.{name}{modifiers}.f32"
            yield from pairs(opcode, "T T", "OP d, a, -1;", butterfly.replace("NAME", name))
    by_lanes = "vNAMELANES.SIGN.SIGN.SIGNSAT d, a, b, a;"
    for pattern in "{add,sub,add.sat,sub.sat,min,max}.{u8x4,s8x4}", "add.sat.{u16x2,s16x2}":
        yield from pairs(pattern, "b32 b32 b32", None, by_lanes)
    yield from pairs("neg.s8x4", "b32 b32", None, "mov.b32 x, 0; vsub4.s32.s32.s32 d, x, a, a;")
    yield from pairs(
        "add.sat.u32", "T T T", None, "not.b32 x, a; min.u32 x, x, b; add.u32 d, a, x;"
    )


GROUPS = integer, bits, video, floating, comparison, conversion, memory, warp, newer
FORMS = [form for group in GROUPS for form in group()]
