"""Random pointer-flow programs for --shared.

Each thread owns 256 bytes of the array and 256 of a global buffer, and every pointer in the pool
stays between bytes 64 and 191 of one of them. A program is therefore valid by construction, and
its right answer is what it computes with the array left in global memory.
"""

import random
import re

THREADS = 32
ARRAY_BYTES = THREADS * 256
POOL = 5
BUFFERS = (
    f"--block {THREADS} --shared-bytes {ARRAY_BYTES + 256} --arg u32:{THREADS} "
    f"--arg u32:{ARRAY_BYTES // 4}=random --arg u64:{THREADS}"
)

HELPERS = """
.func (.param .b64 r) pick(.param .b64 a, .param .b64 b, .param .b32 which)
{
	.reg .b64 %a, %b; .reg .b32 %w; .reg .pred %q;
	ld.param.b64 %a, [a]; ld.param.b64 %b, [b]; ld.param.b32 %w, [which];
	setp.eq.u32 %q, %w, 0; selp.b64 %a, %a, %b, %q;
	st.param.b64 [r], %a; ret;
}
.func (.reg .b64 %r) poke(.reg .b64 %a, .reg .b32 %v)
{
	.reg .b64 %g;
	cvta.to.global.u64 %g, %a; st.global.u32 [%g], %v; xor.b64 %r, %a, 8; ret;
}
.func (.param .align 8 .b8 r[16]) swap(.param .align 8 .b8 pair[16])
{
	.reg .b64 %a, %b;
	ld.param.b64 %a, [pair]; ld.param.b64 %b, [pair+8];
	st.param.b64 [r], %b; st.param.b64 [r+8], %a; ret;
}
.func (.reg .b64 %r) descend(.reg .b64 %a, .reg .b64 %b, .reg .b32 %n)
{
	.reg .pred %q; .reg .b32 %m;
	setp.eq.u32 %q, %n, 0; mov.b64 %r, %a; @%q ret;
	red.global.add.u32 [%a], %n; sub.u32 %m, %n, 1;
	call (%r), descend, (%b, %a, %m); ret;
}
.func assign(.param .b64 slot, .param .b64 a)
{
	.reg .b64 %s, %a;
	ld.param.b64 %s, [slot]; ld.param.b64 %a, [a]; st.u64 [%s], %a; ret;
}
"""

TABLE = """
.func (.param .b64 r) first(.param .b64 a, .param .b64 b)
{ .reg .b64 %a; ld.param.b64 %a, [a]; st.param.b64 [r], %a; ret; }
.func (.param .b64 r) second(.param .b64 a, .param .b64 b)
{ .reg .b64 %a; ld.param.b64 %a, [b]; red.global.add.u32 [%a], 1; st.param.b64 [r], %a; ret; }
.global .u64 table[2] = {first, second};
"""

# A kernel that is called. In the reference it is a function, and assumes nothing.
CHILD = """
.func add_to(.reg .b64 %a, .reg .b32 %v)
{ .reg .b32 %w; ld.global.nc.u32 %w, [%a]; add.u32 %w, %w, %v; st.global.u32 [%a], %w; ret; }
.entry child(.param .u64 from, .param .u64 slot)
{
	.reg .b64 %a, %b; .reg .b32 %v;
	ld.param.u64 %a, [from]; cvta.to.global.u64 %a, %a; ld.global.nc.u32 %v, [%a];
	ld.param.u64 %b, [slot]; cvta.to.global.u64 %b, %b; ld.global.u64 %b, [%b];
	cvta.to.global.u64 %b, %b; call add_to, (%b, %v); ret;
}
"""

# {d} is a pointer to write, {a} and {b} are pointers to read, {off} is an offset that an access may
# add, {at} is where a pointer may point, and %q holds a fresh condition.
ACCESSES = [
    "ld{space}.u32 %v, [{a}+{off}]; mad.lo.u32 %sum, %sum, 31, %v;",
    "st{space}.u32 [{a}+{off}], %sum;",
    "@%q st{space}.u8 [{a}+1], %sum;",
    "atom{space}.add.u32 %v, [{a}], %sum; xor.b32 %sum, %sum, %v;",
    "ld.global.L1::evict_last.u32 %v, [{a}]; add.u32 %sum, %sum, %v;",
    "prefetch.global.L2 [{a}];",
    "add.s64 %t0, {a}, -4096; ld{space}.u32 %v, [%t0+4096]; add.u32 %sum, %sum, %v;",
]

FLOWS = [
    "mov.u64 %t0, smem; add.u64 %t0, %t0, %slice; add.u64 {d}, %t0, {at};",
    "cvta.global.u64 %t0, smem+{at}; mad.wide.u32 {d}, %tid0, 256, %t0;",
    "mov.u64 %t0, smem[{at}]; add.u64 {d}, %slice, %t0;",
    "add.u64 {d}, %buffer, {at};",
    "mov.b64 {d}, {a};",
    "@%q mov.b64 {d}, {a};",
    "selp.b64 {d}, {a}, {b}, %q;",
    "cvta.to.global.u64 {d}, {a};",
    "@!%q cvta.global.u64 {d}, {a};",
    "and.b64 {d}, {a}, -16;",
    "xor.b64 {d}, {a}, 20;",
    "selp.b64 %t0, -8, -32, %q; and.b64 {d}, {a}, %t0;",
    "selp.b64 %t0, 8, 32, %q; rem.u64 %t0, {a}, %t0; sub.u64 {d}, {a}, %t0;",
    "selp.b64 %t0, -1, 0, %q; and.b64 %t1, {a}, %t0; not.b64 %t0, %t0; and.b64 %t0, {b}, %t0;"
    " add.u64 {d}, %t0, %t1;",
    "mov.b64 %t0, 255; and.b64 %t0, {a}, %t0; add.u64 {d}, %buffer, %t0;",
    "and.b32 %v, %sum, 60; cvt.u64.u32 %t0, %v; or.b64 {d}, %t0, {a};",
    "shr.u64 %t0, {a}, 3; shl.b64 {d}, %t0, 3;",
    "sub.s64 %t0, {b}, {a}; add.s64 {d}, {a}, %t0;",
    "add.s64 %t0, {a}, {b}; sub.s64 {d}, %t0, {a};",
    "not.b64 %t0, {a}; add.s64 %t0, %t0, {b}; add.s64 %t0, %t0, 1; add.s64 {d}, %t0, {a};",
    "xor.b64 %t0, {a}, {b}; xor.b64 {d}, %t0, {a};",
    "and.b64 %t0, {a}, 255; and.b64 %t1, {b}, -256; add.u64 {d}, %t1, %t0;",
    "and.b64 %t0, {a}, -256; sub.s64 %t0, {a}, %t0; add.u64 {d}, %buffer, %t0;",
    "xor.b64 %t0, {a}, 32; min.u64 {d}, %t0, {a};",
    "mov.b64 {{%lo, %hi}}, {a}; mov.b64 {d}, {{%lo, %hi}};",
    "mov.b64 {{%lo, %hi}}, {a}; add.cc.u32 %lo, %lo, 0; addc.u32 %hi, %hi, 0;"
    " mov.b64 {d}, {{%lo, %hi}};",
    "cvt.u32.u64 %lo, {a}; shr.u64 %t0, {a}, 32; cvt.u64.u32 %t1, %lo; shl.b64 %t0, %t0, 32;"
    " or.b64 {d}, %t0, %t1;",
    "mov.b64 {{%lo, %hi}}, {a}; shl.b32 %v, 1, %tid0; shfl.sync.idx.b32 %lo, %lo, %tid0, 31, %v;"
    " shfl.sync.idx.b32 %hi, %hi, %tid0, 31, %v; mov.b64 {d}, {{%lo, %hi}};",
    # Pieces.
    "cvt.u32.u64 %lo, {a}; cvt.u64.u32 %t0, %lo; and.b64 %t1, {a}, -4294967296;"
    " add.u64 {d}, %t1, %t0;",
    "rem.u64 %t0, {a}, 24; div.u64 %t1, {a}, 24; mad.lo.u64 {d}, %t1, 24, %t0;",
    "st.global.u64 [%spare], {a}; ld.global.u32 %t0, [%spare]; ld.global.u32 %hi, [%spare+4];"
    " mul.wide.u32 %t1, %hi, 256; mul.lo.u64 %t1, %t1, 4096; mad.lo.u64 {d}, %t1, 4096, %t0;",
    "selp.b64 %t0, -1, 0, %q; or.b64 %t1, {a}, %t0; not.b64 %t0, %t0; or.b64 %t0, {b}, %t0;"
    " and.b64 {d}, %t0, %t1;",
    # Differences that travel.
    "sub.s64 %t0, {b}, {a}; st.global.u64 [%spare], %t0; ld.global.u64 %t1, [%spare];"
    " add.s64 {d}, {a}, %t1;",
    "sub.s64 %t0, %own, %buffer; st.local.v2.u64 [stack+16], {{%t0, %t0}};"
    " ld.local.v2.u32 {{%lo, %hi}}, [stack+16]; mov.b64 %t1, {{%lo, %hi}};"
    " sub.s64 %t0, %own, %t1; add.u64 {d}, %t0, {at};",
    # Shared offsets, which the reference counts from the start of the array.
    "add.u64 %t0, %own, {at}; TO_OFFSET %t0; FROM_OFFSET %t0; mov.b64 {d}, %t0;",
    "mov.b64 %t0, %own; TO_OFFSET %t0; cvt.u32.u64 %lo, %t0; add.u32 %lo, %lo, {at};"
    " cvt.u64.u32 %t0, %lo; FROM_OFFSET %t0; sub.u64 %t0, %t0, %own; add.u64 {d}, %buffer, %t0;",
    "mov.b64 %t0, %own; TO_OFFSET %t0; st.global.u32 [%spare], %t0; ld.global.u32 %t1, [%spare];"
    " add.u64 %t0, %t0, {at}; sub.u64 %t0, %t0, %t1; add.u64 {d}, %buffer, %t0;",
    "mov.b64 %t0, %own; TO_OFFSET %t0; and.b64 %t0, %t0, 65535; FROM_OFFSET %t0;"
    " sub.u64 %t0, %own, %t0; cvt.u32.u64 %lo, %t0; and.b32 %lo, %lo, 255; cvt.u64.u32 %t0, %lo;"
    " add.u64 %t0, %t0, {at}; add.u64 {d}, %t0, %buffer;",
    # Comparisons and differences.
    "selp.b64 %t0, {a}, 0, %q; setp.ne.u64 %q, %t0, 0; @%q ld{space}.u32 %v, [%t0];"
    " @%q add.u32 %sum, %sum, %v;",
    "and.b64 %t0, {a}, -256; setp.eq.u64 %q, %t0, 0; @%q add.u32 %sum, %sum, 5;",
    "setp.eq.u64 %q, {a}, {b}; @%q add.u32 %sum, %sum, 7;",
    "sub.s64 %t0, {a}, 2048; setp.lt.u64 %q, %t0, {a}; @%q add.u32 %sum, %sum, 9;",
    "and.b64 %t0, {a}, -256; cvt.u32.u64 %lo, %t0; cvt.u32.u64 %hi, {a}; sub.u32 %v, %hi, %lo;"
    " add.u32 %sum, %sum, %v;",
    # Memory.
    "st.local.u64 [stack], {a}; ld.local.u64 {d}, [stack];",
    "mov.u64 %t0, stack; cvta.local.u64 %t0, %t0; st.u64 [%t0+8], {a}; ld.u64 {d}, [%t0+8];",
    "st.local.v2.u64 [stack+16], {{{a}, {b}}}; selp.b64 %t0, 16, 24, %q; mov.u64 %t1, stack;"
    " add.u64 %t0, %t0, %t1; ld.local.u64 {d}, [%t0];",
    "st.local.u64 [stack], {a}; ld.local.v2.u32 {{%lo, %hi}}, [stack];"
    " st.local.u32 [stack+8], %lo; st.local.u32 [stack+12], %hi; ld.local.u64 {d}, [stack+8];",
    "st.global.u64 [%spare], {a}; ld.global.u64 {d}, [%spare];",
    "atom.global.exch.b64 %t0, [%spare], {a}; atom.global.add.u64 {d}, [%spare], 0;",
    "st.global.u64 [%spare], {a}; ld.global.u32 %lo, [%spare]; ld.global.u32 %hi, [%spare+4];"
    " cvt.u64.u32 %t0, %hi; shl.b64 %t0, %t0, 32; cvt.u64.u32 %t1, %lo; add.u64 {d}, %t0, %t1;",
    "mov.u32 %v, board; mad.lo.u32 %v, %tid0, 8, %v; st.shared.u64 [%v], {a};"
    " ld.shared.u64 {d}, [%v];",
    # Calls.
    "st.local.u64 [stack], {b}; cvta.local.u64 %t0, stack; call child, ({a}, %t0);",
    "st.global.u64 [%spare], {b}; st.local.u32 [stack+8], %sum; cvta.local.u64 %t0, stack+8;"
    " call child, (%t0, %spare);",
    "{{ .param .b64 a; .param .b64 b; .param .b32 w; .param .b64 r; selp.b32 %v, 0, 1, %q;"
    " st.param.b64 [a], {a}; st.param.b64 [b], {b}; st.param.b32 [w], %v;"
    " call (r), pick, (a, b, w); ld.param.b64 {d}, [r]; }}",
    "call ({d}), poke, ({a}, %sum);",
    "{{ .param .align 8 .b8 a[16]; .param .align 8 .b8 r[16]; st.param.b64 [a], {a};"
    " st.param.b64 [a+8], {b}; call (r), swap, (a); ld.param.b64 {d}, [r]; }}",
    "and.b32 %v, %sum, 3; call ({d}), descend, ({a}, {b}, %v);",
    "{{ .param .b64 s; .param .b64 a; cvta.local.u64 %t0, stack; st.param.b64 [s], %t0;"
    " st.param.b64 [a], {a}; call assign, (s, a); ld.local.u64 {d}, [stack]; }}",
    "{{ .param .b64 a; .param .b64 b; .param .b64 r; selp.b64 %t0, 0, 8, %q; mov.u64 %t1, table;"
    " add.u64 %t0, %t0, %t1; ld.global.u64 %t0, [%t0]; st.param.b64 [a], {a};"
    " st.param.b64 [b], {b};"
    " shape: .callprototype (.param .b64 _) _ (.param .b64 _, .param .b64 _);"
    " call (r), %t0, (a, b), shape; ld.param.b64 {d}, [r]; }}",
]

# {0} and {1} are nested code, and {n} is a number of the construct's own.
CONTROL = [
    "@%q bra else{n};\n{0}\nbra end{n};\nelse{n}:\n{1}\nend{n}:",
    "{{ .reg .b32 %count; mov.u32 %count, 3;\nagain:\n{0}\n"
    "sub.u32 %count, %count, 1; setp.ne.u32 %q, %count, 0; @%q bra again; }}",
    "{{ jumps: .branchtargets one, two, over; rem.u32 %v, %sum, 3; brx.idx %v, jumps;\n"
    "one:\n{0}\ntwo:\n{1}\nover: }}",
    "mov.b64 %t0, {a}; {{ .reg .b64 {d}; mov.b64 {d}, %t0;\n{0}\n}}",
]

KERNEL = """
.visible .entry k(.param .u64 out, .param .u64 buffer, .param .u64 spare)
{{
	.local .align 16 .b8 stack[32];
	.shared .align 8 .b8 board[256];
	.reg .pred %q;
	.reg .b32 %sum, %v, %lo, %hi, %tid0, %i;
	.reg .b64 %p<{pool}>, %t<2>, %slice, %buffer, %spare, %own;
	mov.u32 %tid0, %tid.x; mad.lo.u32 %sum, %tid0, 2654435761, {seed};
	mul.wide.u32 %slice, %tid0, 256;
	ld.param.u64 %buffer, [buffer]; add.u64 %buffer, %buffer, %slice;
	ld.param.u64 %spare, [spare]; mad.wide.u32 %spare, %tid0, 8, %spare;
	mov.u64 %own, smem; add.u64 %own, %own, %slice; mov.u32 %i, 0;
fill:
	mad.wide.u32 %t0, %i, 4, %own; mad.lo.u32 %v, %i, 977, %sum; st.global.u32 [%t0], %v;
	add.u32 %i, %i, 1; setp.lt.u32 %q, %i, 64; @%q bra fill;
{body}
	mov.u32 %i, 0;
total:
	mad.wide.u32 %t0, %i, 4, %own; ld.global.u32 %v, [%t0]; mad.lo.u32 %sum, %sum, 33, %v;
	add.u32 %i, %i, 1; setp.lt.u32 %q, %i, 64; @%q bra total;
	st.global.u64 [%spare], 0;
	ld.param.u64 %t0, [out]; mad.wide.u32 %t0, %tid0, 4, %t0; st.global.u32 [%t0], %sum;
	ret;
}}
"""


class Writer:
    """Uses only a few kinds of flow, so that an inexact one does not hide a fault in another."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.flows = self.random.sample(FLOWS, self.random.randint(1, 5))
        self.constructs = 0

    def fill(self, template: str, *nested: str) -> str:
        choose = self.random
        self.constructs += 1
        d, a, b = (f"%p{choose.randrange(POOL)}" for _ in range(3))
        condition = f"and.b32 %v, %sum, {1 << choose.randrange(12)}; setp.ne.u32 %q, %v, 0;\n"
        return (condition if "%q" in template else "") + template.format(
            *nested,
            d=d,
            a=a,
            b=b,
            n=self.constructs,
            off=4 * choose.randint(-16, 16),
            at=4 * choose.randint(16, 47),
            space=choose.choice([".global", ".global", ""]),
        )

    def code(self, length: int, depth: int = 0) -> str:
        lines = []
        for _ in range(length):
            roll = self.random.random()
            if roll < 0.12 and depth < 3:
                nested = [self.code(self.random.randint(1, 4), depth + 1) for _ in range(2)]
                lines.append(self.fill(self.random.choice(CONTROL), *nested))
            else:
                lines.append(self.fill(self.random.choice(self.flows if roll < 0.6 else ACCESSES)))
        return "\n".join(lines)

    def start(self) -> str:
        ways = [FLOWS[0], FLOWS[1], FLOWS[3], "add.u64 {d}, %own, {at};"]
        return "\n".join(
            self.fill(self.random.choice(ways).replace("{d}", f"%p{i}")) for i in range(POOL)
        )


def program(seed: int, declaration: str, is_reference: bool = False) -> str:
    """The program of that seed, with `declaration` for its array `smem`."""
    writer = Writer(seed)
    body = writer.start() + "\n" + writer.code(writer.random.randint(4, 24))
    child = CHILD if "child" in body else ""
    to_offset, from_offset = r"cvta.to.shared.u64 \1, \1", r"cvta.shared.u64 \1, \1"
    if is_reference:
        child = re.sub(r"\.global|\.nc", "", child.replace("cvta.to", "mov"))
        child = child.replace(".entry", ".func")
        to_offset = r"mov.u64 %t1, smem; sub.u64 \1, \1, %t1"
        from_offset = r"mov.u64 %t1, smem; add.u64 \1, \1, %t1"
    body = re.sub(r"FROM_OFFSET (%t0)", from_offset, re.sub(r"TO_OFFSET (%t0)", to_offset, body))
    return (
        f".version 7.4\n.target sm_80\n.address_size 64\n\n{declaration}\n{HELPERS}{child}"
        + (TABLE if "table" in body else "")
        + KERNEL.format(pool=POOL, seed=seed, body=body).replace("; ", ";\n\t")
    )


def steps(seed: int) -> list[list[str]]:
    """The options of one or more rewrites, which between them clone and move the array."""
    choose = random.Random(seed)
    shared = choose.choice([["--shared", "smem"]] * 3 + [["--shared", f"smem={ARRAY_BYTES}"]])
    middle = [shared, *choose.sample([["--prune"], ["--format"], ["--strip-debug"]], 1)]
    choose.shuffle(middle)
    # An array that becomes dynamic later would overlap what --dynamic has moved.
    moved = choose.choice([[], [], ["board"], ["smem"] if "=" in shared[1] else []])
    middle += [["--dynamic", name] for name in moved if "--prune" not in str(middle)]
    rewrites = [["--entry-calls", "clone"]]
    for options in middle:
        if choose.random() < 0.3:
            rewrites.append([])
        rewrites[-1] += options
    return rewrites
