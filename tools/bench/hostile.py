"""Inputs that would cost a careless tool its stack, its memory or hours.

limits.py measures them, and tests/scripts/robustness/test_limits.py checks how each one ends.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MILLION = 10**6
HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
NESTING = "limit of 1000 levels of nesting"
RANGES = "bytes in the names that these ranges stand for"
TOO_MANY = "only the first 100 errors are shown"
RUN = "run --device cpu"
RULES = "rewrite --rules OTHER"
LINK = "rewrite --link OTHER"
LOWER = "rewrite --lower --target sm_75"


class Case(NamedTuple):
    text: Callable[[], str]
    message: str  # "" if there is no error
    command: str = "check"
    status: int = 1
    other: Callable[[], str] = str  # a second file, which the command calls OTHER

    def words(self, folder: str) -> list[str]:
        """The command's arguments, once the second file has been written to the folder."""
        path = Path(folder, "other")
        path.write_text(self.other(), encoding="utf-8")
        return [str(path) if word == "OTHER" else word for word in self.command.split()]


def kernel(body: str, before: str = "") -> str:
    registers = ".reg .b32 %r;\n.reg .b64 %rd;\n.reg .pred %p;"
    return f"{HEADER}{before}\n.visible .entry k()\n{{\n{registers}\n{body}\nret;\n}}\n"


def value(expression: str) -> str:
    return kernel(f"mov.u64 %rd, {expression};")


def numbered(pattern: str, count: int) -> str:
    """Copies of the pattern, with # as each one's number and #+ as the next."""
    return "".join(pattern.replace("#+", str(i + 1)).replace("#", str(i)) for i in range(count))


def nested(left: str, middle: str, right: str) -> str:
    return left * MILLION + middle + right * MILLION


def rules(text: Callable[[], str], message: str, body: str = "") -> Case:
    return Case(lambda: kernel(body), message, RULES, 1 if message else 0, text)


def private_names() -> str:
    return HEADER + numbered(".global .u32 v#, v#_1;\n.func f#(){st.u32 [v#], 1;}\n", 20000)


CASES = {
    "braces": Case(lambda: kernel(nested("{", "", "}")), NESTING),
    "unclosed-braces": Case(lambda: kernel("{" * MILLION), NESTING),
    "initializer-braces": Case(
        lambda: f"{HEADER}.global .u32 a[1] = {nested('{', '1', '}')};", NESTING
    ),
    "parentheses": Case(lambda: value(nested("(", "1", ")")), NESTING),
    "minus-signs": Case(lambda: value(nested("-", "1", "")), NESTING),
    "conditionals": Case(lambda: value(nested("1?1:", "1", "")), NESTING),
    "shared-jump-table": Case(
        lambda: kernel(
            f"t: .branchtargets {numbered('L#,', 20000)}L20000;\nmov.u32 %r, 0;\n"
            + numbered("L#: add.u32 %r, %r, 1; brx.idx %r, t;\n", 20000)
            + "L20000: trap;"
        ),
        "[trap]",
        RUN,
    ),
    "registers": Case(lambda: kernel(".reg .b32 %q<2000000000>;"), "limit of 16777216 registers"),
    "registers-within": Case(
        lambda: HEADER + numbered(".func f#(){.reg .b32 q<16000000>; mov.u32 q15999999, 1;}", 2000),
        "",
        "check --races",
        0,
    ),
    "variable-ranges": Case(
        lambda: HEADER + numbered(".func f#(){.local .u32 v<1024>;}\n", 5000), RANGES
    ),
    "long-label-range": Case(
        lambda: kernel(f"table: .branchtargets {'L' * 30000}<30000>;"), RANGES
    ),
    "array-size": Case(
        lambda: HEADER + ".global .u64 a[4294967296][4294967296];", "bytes in one variable"
    ),
    "division": Case(lambda: value("1 / 0"), "division by zero"),
    "remainder": Case(lambda: value("1 % (2 - 2)"), "division by zero"),
    "division-overflow": Case(lambda: value("(-9223372036854775807 - 1) / -1"), "", status=0),
    "syntax-errors": Case(lambda: kernel("a a a;\n" * MILLION), TOO_MANY),
    "broken-functions": Case(lambda: HEADER + numbered(".func f#(){a a a;}\n", 100000), TOO_MANY),
    "undeclared-names": Case(
        lambda: kernel(numbered("mov.u32 %r, u#;", 20000), numbered(".global .u32 v#;", 20000)),
        TOO_MANY,
    ),
    "foreign-bytes": Case(lambda: kernel("é" * MILLION), TOO_MANY),
    "long-line": Case(lambda: kernel("add.u32 %r, %r, 1; " * 200000 + "a a a;"), "\n... add.u32"),
    "long-name": Case(lambda: value("v" * MILLION), "v...v"),
    "call-doubling": Case(
        lambda: kernel(
            "call f40;", ".func f0(){}" + numbered(".func f#+(){call f#; call f#;}", 40)
        ),
        "",
        "check --races",
        0,
    ),
    "kernel-chain": Case(
        lambda: HEADER + ".entry e0(){}\n" + numbered(".entry e#+(){call e#;}\n", 20000),
        "",
        "rewrite --entry-calls clone",
        0,
    ),
    "many-rules": rules(
        lambda: numbered("add.u32 ?d, ?a, # => sub.u32 ?d, ?a, #\n", 20000),
        "",
        numbered("add.u32 %r, %r, #;\n", 20000),
    ),
    "idle-rules": rules(lambda: numbered("add.u32 ?d, ?a, # => {}\n", 20000), TOO_MANY),
    "rule-captures": rules(lambda: "add.u32 ?d" + numbered(", ?a#", 64) + " => {}", "limit of 64"),
    "rule-definitions": rules(lambda: numbered(".global .u32 v#;\n", 1001), "limit of 1000"),
    "macro-chain": rules(
        lambda: ".macro m0() {}" + numbered(".macro m#+() { m#(); }", 500) + "ret => m500()",
        "limit of 400",
    ),
    "rule-growth": rules(
        lambda: "add => { .for ?i < 1 << 20 { } }", "limit of", "add.u32 %r, %r, 1;" * 2000
    ),
    "lowered-instructions": Case(
        lambda: kernel("@%p redux.sync.add.u32 %r, %r, -1;\n" * 2000), "", LOWER, 0
    ),
    "lowering-obstacles": Case(
        lambda: kernel("barrier.cluster.wait;\n" * 20000), "cannot be lowered", LOWER
    ),
    "lowering-cycle": Case(
        lambda: kernel("redux.sync.add.u32 %r, %r, -1;"),
        "cannot be lowered",
        f"{LOWER} --rules OTHER",
        other=lambda: "redux => { ?this; barrier.cluster.wait; } barrier => { ?this; ?this; }",
    ),
    "linked-private-names": Case(private_names, "", LINK, 0, private_names),
    "linked-twice": Case(
        lambda: HEADER + numbered(".visible .func f#(){}\n", 20000),
        TOO_MANY,
        LINK,
        other=lambda: HEADER + numbered(".visible .func f#(){}\n", 20000),
    ),
    "linked-nesting": Case(
        lambda: HEADER, NESTING, LINK, other=lambda: kernel(nested("{", "", "}"))
    ),
    "launch-size": Case(
        lambda: kernel(""), "threads in all", f"{RUN} --grid 2147483647,65535 --block 1024", 3
    ),
    "buffer-size": Case(
        lambda: kernel(""), "from 1 to 536870912", f"{RUN} --arg f64:99999999999", 2
    ),
    "local-size": Case(
        lambda: kernel(".local .b8 a[100000000000];\nst.local.u8 [a], 1;"), "limit", RUN, 3
    ),
    "endless-recursion": Case(
        lambda: kernel("call f;", ".func f(){call f;}"), "[stack-overflow]", RUN
    ),
}
