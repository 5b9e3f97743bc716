"""A kernel that runs forms on the cases of values.py: a row of blocks for each form.

`cell` is the address of 32 bytes of global memory for each thread, `shared_cell` likewise, and
`blocks` is shared by all of a block. `guard` is false in some of the random cases. A form may leave
a second result in `extra`, and use the 8 bytes at `global_cell`, where its result will be stored.
"""

import re
from array import array

from harness import launch
from values import CASES, column, register_bits, without_payloads

BLOCK = 64

KERNEL = """.address_size 64
.visible .entry k(.param .u64 inputs, .param .u64 outputs, .param .u64 scratch)
{{
.shared .align 32 .b8 cells[{cell_bytes}];
.shared .align 8 .b8 blocks[8];
.reg .b64 in, out, cell, global_cell, shared_cell, result, extra;
.reg .b32 x, case, form;
.reg .pred p, guard;
mov.u32 x, %tid.x;
mov.u64 shared_cell, cells;
mad.wide.u32 shared_cell, x, 32, shared_cell;
mov.u32 case, %ctaid.x;
mad.lo.u32 case, case, {block}, x;
and.b32 x, case, {random_half} + 7;
setp.ne.u32 guard, x, {random_half} + 7;
mov.u32 form, %ctaid.y;
ld.param.u64 in, [inputs];
mad.wide.u32 in, case, 8, in;
mad.lo.u32 x, form, {cases}, case;
ld.param.u64 out, [outputs];
mad.wide.u32 out, x, 8, out;
mov.u64 global_cell, out;
ld.param.u64 cell, [scratch];
mad.wide.u32 cell, x, 32, cell;
mov.u64 extra, 0;
{start_turn}
table: .branchtargets {labels};
brx.idx form, table;
{forms}
done:
mad.lo.u64 result, extra, 0x100000000, result;
st.global.u64 [out], result;
{end_turn}
}}
"""
# Around the form, these make the lanes of a warp run it one after another.
START_TURN = """.reg .b32 turn, lane;
mov.u32 lane, %laneid;
mov.u32 turn, 0;
start_turn: setp.ne.u32 p, turn, lane;
@p bra end_turn;"""
END_TURN = """end_turn: add.u32 turn, turn, 1;
setp.lt.u32 p, turn, 32;
@p bra start_turn;"""


def declare(name, kind):
    size = register_bits(kind)
    return f".reg .pred {name};" if size == 1 else f".reg .b{size} {name};"


def module(header, blocks, one_lane_at_a_time=False):
    return header + KERNEL.format(
        start_turn=START_TURN if one_lane_at_a_time else "",
        end_turn=END_TURN if one_lane_at_a_time else "",
        block=BLOCK,
        cell_bytes=32 * BLOCK,
        cases=CASES,
        random_half=CASES // 2,
        labels=", ".join(f"form{i}" for i in range(len(blocks))),
        forms="\n".join(f"form{i}: {{\n{text}\nbra done; }}" for i, text in enumerate(blocks)),
    )


class Inputs:
    """A column of values for each position and type that the sources of some forms have."""

    def __init__(self, forms):
        self.operands = sorted({operand for form in forms for operand in enumerate(form.sources)})
        self.columns = {(at, kind): column(kind, at) for at, kind in self.operands}
        self.data = b"".join(array("Q", values) for values in self.columns.values())

    def describe(self, form, case):
        return ", ".join(hex(self.columns[operand][case]) for operand in enumerate(form.sources))

    def block(self, form, code):
        """Loads the form's sources, runs the code, and keeps d."""
        lines = [declare("d", form.result)]
        for name, operand in zip("abce", enumerate(form.sources), strict=False):
            size = register_bits(operand[1])
            address = f"[in+{8 * CASES * self.operands.index(operand)}]"
            lines.append(declare(name, operand[1]))
            if size == 1:
                lines.append(f"ld.global.u32 x, {address}; setp.ne.u32 {name}, x, 0;")
            else:
                lines.append(f"ld.global.b{size} {name}, {address};")
        size = register_bits(form.result)
        lines.append(code.replace("BITS", f"b{size}"))
        lines.append("selp.u64 result, 1, 0, d;" if size == 1 else f"cvt.u64.u{size} result, d;")
        return "\n".join(lines)

    def run(self, ptxfix, device, kernel, forms):
        """The results of the module of these forms, by name, with every NaN the same."""
        grid, count = f"{CASES // BLOCK},{len(forms)}", CASES * len(forms)
        cells = 32 * count if any(re.search(r"\bcell\b", form.code) for form in forms) else 1
        _, output, _ = launch(ptxfix, device, kernel, grid, BLOCK, self.data, 8 * count, cells)
        words = array("Q", output)
        return {
            form.name: array("Q", without_payloads(form.result, words[i * CASES : (i + 1) * CASES]))
            for i, form in enumerate(forms)
        }
