"""Makes instructions from the rows of the table: legal ones, and near misses of them."""

import re
from pathlib import Path
from typing import NamedTuple

DECLARATIONS = (
    ".global .texref image; .global .surfref surface; "
    ".global .b32 g[4]; .entry k(.param .b64 pa) { .reg .pred p; .reg .b8 b; .reg .b16 h; "
    ".reg .b32 r; .reg .b64 d; .reg .u32 u32; .reg .s64 s64; .reg .f32 f32; .reg .f64 f64; "
    ".shared .b32 sh[4]; L:"
)
WRONG_OPERANDS = (
    "p b h r d u32 s64 f32 f64 1 1.5 g _ !p %laneid [d] [sh] sh[1] r.b1 {r} {r,r} r|p".split()
)
COMMON_MODIFIERS = (
    "ftz sat rn rz rm rni approx global shared v2 sync aligned uni cc relaxed".split()
)
TYPES = Path(__file__).parents[2].joinpath("isa/types.h").read_text()
BITS = {name: int(bits) for name, bits in re.findall(r'X\(\w+, "\.(\w+)", (\d+),', TYPES)}


class Row(NamedTuple):
    name: str
    slots: list  # of lists of words; "" is among them if the slot is optional
    operands: str


def read_rows(build):
    text = Path(build, "generated/instructions.c").read_text()
    for name, slots, operands in re.findall(r'\{"([\w.:]+)", "(.*?)", "(.*?)", \{.*RULES', text):
        choices = [s.strip("[]").split("|") + [""] * s.startswith("[") for s in slots.split()]
        if name != "call":  # which takes declarations: see calls()
            yield Row(name, choices, operands)


def count(formula, words):
    numbers = {"v": 1} | dict(zip("ab", (BITS[w] for w in words if w in BITS), strict=False))
    for word in words:
        if re.fullmatch(r"([mnkvx]\d+)+", word):
            numbers |= {letter: int(n) for letter, n in re.findall(r"(\D)(\d+)", word)}
        elif sparsity := re.fullmatch(r"sp::(\d):(\d+)", word):
            numbers |= {"s": int(sparsity[1]), "t": int(sparsity[2])}
        elif re.fullmatch(r"\dd", word):
            numbers["d"] = int(word[0])
    value = 1
    for operation, term in re.findall(r"(\W)(\w+)", "*" + formula):
        n = int(term) if term.isdigit() else numbers.get(term, 1)
        value = {"*": value * n, "/": -(-value // n), "-": value - n}[operation]
    return max(value, 1)


def register(word, words):
    types = [w for w in words if w in BITS] + ["b32"] * 5
    name = types[int(word[1:] or 1) - 1] if re.fullmatch(r"[tw]\d?", word) else word
    bits = BITS[name] * (2 if word == "w" else 1)
    return "p" if name == "pred" else {16: "h", 32: "r", 64: "d", 128: "q"}.get(bits, "b")


def operand(parts, words, rng):
    while "if" in parts:
        wanted = parts[-1]
        if bool(set(wanted.lstrip("!").split("|")) & set(words)) == wanted.startswith("!"):
            return None
        parts = parts[:-2]
    if "handle" in parts:
        return "d"
    plain = {"label": "L", "_": "_", "tmem": "r", "shared": "r", "element": "d", "targets": "T"}
    if parts[-1] in plain:
        return plain[parts[-1]]
    if "const" in parts:
        return rng.choice(re.split(r"\||\.\.", parts[-1].split("/")[0])).replace("const", "0")
    text = register(parts[-2] if parts[-1][0].isdigit() else parts[-1], words)
    if "pieces" in parts:
        text = "{%s, %s}" % (({"h": "b", "r": "h", "d": "r"}.get(text, "d"),) * 2)
    for formula in (part[1:-1] for part in parts if part.startswith("{")):
        length = count(rng.choice(formula.split("|")), words)
        if length > 1 or formula != "v":
            text = "{%s}" % ", ".join([text] * length)
    for selectors in (part for part in parts if part.startswith(".")):
        text += rng.choice(selectors.split("|") + [""] * ("out" not in parts))
    return text + "|p" * ("paired" in parts or ("pair" in parts and rng.random() < 0.5))


def operands(tokens, words, rng):
    found, parts = [], []
    for token in tokens:
        if token == "[":
            found.append("[%s]" % (", ".join(operands(tokens, words, rng)) or "d"))
        elif token in ",]":
            if parts[:1] == ["if"]:  # of the brackets before it
                found[-1] = operand(["_", *parts], words, rng) and found[-1]
            elif parts:
                found.append(operand(parts, words, rng))
            parts = []
            if token == "]":
                break
        else:
            parts.append(token)
    return [text for text in found if text]


def instruction(row, words, rng):
    return ".".join(words), operands(iter([*row.operands.split(), "]"]), words, rng)


def choose_words(row, rng, density):
    """`density` is the chance that an optional modifier is there."""
    kept = [slot for slot in row.slots if slot[-1] or rng.random() < density]
    return row.name.split(".") + [rng.choice([word for word in slot if word]) for slot in kept]


def near_miss(row, words, vocabulary, rng):
    words = list(words)
    at = rng.randrange(1, len(words)) if len(words) > 1 else 1
    kind = rng.choice(
        "drop double swap add add retype retype replace count operand operand".split()
    )
    if kind == "drop":
        del words[at : at + 1]
    elif kind == "double":
        words[at:at] = words[at : at + 1]
    elif kind == "swap":
        words[at : at + 2] = words[at : at + 2][::-1]
    elif kind == "add":
        words.insert(
            len(row.name.split(".")), rng.choice(rng.choice([vocabulary, COMMON_MODIFIERS]))
        )
    elif kind == "retype":
        types = [i for i, word in enumerate(words) if word in BITS] or [len(words)]
        at = rng.choice(types)
        words[at : at + 1] = [rng.choice(list(BITS)[: rng.choice([25, len(BITS)])])]
    elif kind == "replace":
        words[at : at + 1] = [rng.choice(vocabulary)]
    opcode, given = instruction(row, words, rng)
    if kind == "count":
        given = rng.choice([given[:-1], [*given, "r"], [*given, "1"]])
    elif kind == "operand" and given:
        given[rng.randrange(len(given))] = rng.choice(WRONG_OPERANDS)
    return opcode, given


def spell(opcode, given):
    return f"{opcode} {', '.join(given)}".strip()


def handles():
    """Each kind of handle in each place that takes one."""
    kinds = "d r g image sampler surface".split()
    for one in kinds:
        for query in "width normalized_coords filter_mode force_unnormalized_coords".split():
            yield f"txq.{query}.b32 r, [{one}]"
        yield from (f"suq.width.b32 r, [{one}]", f"suld.b.1d.b32.trap r, [{one}, {{r}}]")
        yield from (f"istypep.texref p, {one}", f"tex.1d.v4.u32.s32 {{r, r, r, r}}, [{one}, {{r}}]")
        for other in "d r sampler".split():
            yield f"tex.cube.v4.u32.f32 {{r, r, r, r}}, [{one}, {other}, {{r, r, r, r}}]"


def calls():
    """Each kind of argument and result against each kind of declaration."""
    arrays = [".align 4 .b8 _[4]", ".align 4 .b8 _[8]", ".align 8 .b8 _[8]"]
    formals = [f".{name} _" for name in "b32 u32 f32 b64".split()] + arrays
    for formal in formals:
        takes = f"P: .callprototype _ (.param {formal}); call"
        gives = f"P: .callprototype (.param {formal}) _ (); call"
        yield from (
            f"{takes} d, ({given}), P" for given in [*"p h r d u32 f32 g 1".split(), "r, r"]
        )
        yield from (f"{takes} {target}, (r), P" for target in "h r f32".split())
        yield from (f"{gives} ({given}), d, (), P" for given in "h r d u32 f32".split())
        for actual in (".param " + other.replace("_", "a") for other in formals):
            yield from (f"{actual}; {takes} d, (a), P", f"{actual}; {gives} (a), d, (), P")
