#!/usr/bin/env python3
"""`run` says when a comparison shows nothing, and compares all that a kernel leaves."""

import os
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

KERNEL = """.version 7.0
.target sm_75
.address_size 64
{top}
.visible .entry k(.param .u64 out) .reqntid 4
{{
.reg .pred p;
.reg .b32 i, x;
.reg .b64 at, y;
ld.param.u64 at, [out];
mov.u32 i, %tid.x;
mad.wide.u32 at, i, 4, at;
ld.global.b32 x, [at];
{body}
st.global.b32 [at], x;
}}
"""
PRINTF = """.extern .func (.param .b32 n) vprintf(.param .b64 format, .param .b64 arguments);
.global .b8 text[3] = {%d, 10, 0};"""
PRINT = "cvta.global.u64 y, text; call (i), vprintf, (y, 0);"


def npy(descr, shape, data, order=False):
    header = f"{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}"
    return b"\x93NUMPY\1\0\x76\0" + header.ljust(117).encode() + b"\n" + data


class Verdicts(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def kernel(self, body, top=""):
        path = self.folder / f"{len(list(self.folder.iterdir()))}.ptx"
        path.write_text(KERNEL.format(top=top, body=body))
        return path

    def check(self, status, says, *words, device=os.environ["DEVICE"]):
        command = [os.environ["PTXFIX"], "run", "--device", device, *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn(says, done.stderr if status else done.stdout)

    def test_vacuous(self):
        for body, says in (
            ("", "changed nothing"),
            ("mov.b32 x, 0;", "only zeros or NaNs"),
            ("mov.b32 x, 0f80000000;", "only zeros or NaNs"),
            ("mov.b32 x, 0f7FC00000;", "only zeros or NaNs"),
        ):
            path = self.kernel(body)
            self.check(1, says, path, "--arg", "f32:8=random", "--against", path)
        self.check(1, "[vacuous]", self.kernel(""), "--arg", "u32:4=7", "--expect", "0=7")
        idle = self.kernel(""), "--arg", "u32:4=7", "--expect", "0=7", "--allow-vacuous"
        self.check(0, "as expected", *idle)
        self.check(1, "[vacuous]", *idle, "--werror")
        relu = self.kernel("max.f32 x, x, 0.0;")
        self.check(0, "agrees", relu, "--arg", "f32:4=-1,1,-1,1", "--against", relu)

    def test_one_expected_value_stands_for_all(self):
        add = self.kernel("add.u32 x, x, 1;")
        self.check(0, "4 of 4 values", add, "--arg", "u32:4=6", "--expect", "0=7")
        self.check(1, "3 of 4 values differ", add, "--arg", "u32:4=iota", "--expect", "0=1")
        self.check(0, "1 of 4 values", add, "--arg", "u32:4=iota", "--expect", "0=1,...")

    def test_variables(self):
        def pair(status, says, ours, theirs, tops=("", "")):
            top = ".global .u32 result; .global .u64 pointer; .global .u32 other = 5;"
            paths = self.kernel(ours, tops[0] + top), self.kernel(theirs, tops[1] + top)
            self.check(status, says, paths[0], "--arg", "u32:4", "--against", paths[1])

        one, two = "st.global.u32 [result], 1;", "st.global.u32 [result], 2;"
        pair(0, "variable 'result': agrees", one, one)
        pair(1, "variable 'result': 1 of 1 values differs", one, two)
        pair(1, "variable 'result'", "mov.b32 x, 0;", one)
        point = "mov.u64 y, {}; st.global.u64 [pointer], y;".format
        moved = "ld.global.u32 i, [other];" + point("result")
        pair(0, "variable 'pointer': agrees", point("result"), moved)
        pair(1, "variable 'pointer'", point("result"), point("other"))
        buffer = "ld.param.u64 y, [out]; st.global.u64 [pointer], y;"
        pair(0, "variable 'pointer': agrees", buffer, buffer)
        extra = one + "red.global.add.u32 [calls], 1;"
        pair(0, "agrees", extra, one, (".global .u32 calls;", ""))
        pair(0, "agrees", one, extra, (".shared .u32 calls;", ".global .u32 calls;"))
        pair(1, "[not-compared]", one, extra, ("", ".global .u32 calls;"))

    def test_printed_text(self):
        a, b = self.kernel(PRINT, PRINTF % 97), self.kernel(PRINT, PRINTF % 98)
        self.check(0, "a\n" * 8, a, "--arg", "u32:4", "--against", a)
        self.check(0, "printed text: agrees", a, "--arg", "u32:4", "--against", a)
        self.check(1, "lacks the line 'a'", a, "--arg", "u32:4", "--against", b)

    def test_tolerances(self):
        run = self.kernel("add.f32 x, x, x;"), "--arg", "f32:4=1e-6,2e-6", "--expect", "0=2e-6,2e-6"
        self.check(0, "largest error 2e-06 at index 1", *run, "--tolerance", "0.01")
        self.check(1, "[mismatch]", *run, "--rtol", "0.01")
        self.check(0, "largest relative error 1 at index 1", *run, "--rtol", "1")
        self.check(1, "[mismatch]", *run, "--atol", "1.5e-6")
        self.check(0, "as expected", *run, "--atol", "1.5e-6", "--rtol", "0.5")
        self.check(2, "either --tolerance", *run, "--atol", "1", "--tolerance", "1")

    def test_doubts_of_the_cpu_device(self):
        def compare(status, says, ours, theirs, *options):
            words = ours, "--arg", "f32:4=2", "--against", theirs, *options
            self.check(status, says, *words, device="cpu")

        exact, rough = self.kernel("sqrt.rn.f32 x, x;"), self.kernel("sqrt.approx.f32 x, x;")
        compare(1, "differ in 'sqrt.approx.f32' (0 against 1)", exact, rough)
        compare(1, "only --device gpu shows", exact, rough, "--rtol", "1e-12")
        compare(0, "agrees", exact, rough, "--rtol", "1e-6", "--allow-vacuous")
        compare(0, "agrees", rough, rough)
        for limit, status, says in (3, 0, "agrees"), (4, 1, ":15:1: error: a pass edited"):
            body = f"setp.ge.u32 p, i, {limit}; mov.b32 x, 1;\n@p ld.global.u32 i, [g];"
            path = self.kernel(body, ".global .u32 g;")
            compare(status, says, path, path, "--rename", "g=h")
            body = f"setp.lt.u32 p, i, {limit}; @p bra end;\nmembar.gl;\n"
            path = self.kernel(body + "mov.b32 i, 0; end: mov.b32 x, 1;")
            compare(status, says, path, path, "--replace", "membar.gl => {}")

    @unittest.skipUnless(shutil.which(os.environ.get("PTXAS", "ptxas")), "there is no ptxas")
    def test_cpu_run_assembles(self):
        path = self.kernel("st.shared.u32 [huge], x;", ".shared .u32 huge[20000];")
        self.check(1, "ptxas does not assemble it", path, "--arg", "u32:4", device="cpu")
        self.check(1, "too much shared data", path, "--arg", "u32:4", device="cpu")

    def test_text_is_not_raw_numbers(self):
        given, idle = self.folder / "in.txt", self.kernel("")
        for text in (
            b"1.5\n2.5\n3.5\n4.5\n",
            b"x;y\r\n1;2\r\n3;40\r\n",
            "1 2 3 4".encode("utf-16"),
        ):
            given.write_bytes(text)
            self.check(2, "is text, not raw f32", idle, "--arg", f"f32:4=@{given}")
            self.check(2, "is text", idle, "--arg", "u32:4", "--expect", f"0=@{given}")
            self.check(0, "0x", idle, "--arg", f"b8:16=@{given}", "--print=0")
        given.write_bytes(b"any words at all")
        self.check(0, "97, 110, 121", idle, "--arg", f"u8:16=@{given}", "--print=0")

    def test_npy(self):
        given, saved = self.folder / "in.npy", self.folder / "out.npy"
        double = self.kernel("add.f32 x, x, x;")
        values = struct.pack("<4f", 1, 2, 3, 4)
        given.write_bytes(npy("<f4", (2, 2), values))
        self.check(0, "2, 4, 6, 8", double, "--arg", f"@{given}", "--print=0", f"--save=0={saved}")
        self.assertEqual(saved.read_bytes(), npy("<f4", (2, 2), struct.pack("<4f", 2, 4, 6, 8)))
        self.check(0, "as expected", double, "--arg", f"f32:4=@{given}", f"--expect=0=@{saved}")
        self.check(2, "holds f32:4, not s32:4", double, "--arg", f"s32:4=@{given}")
        self.check(0, "", self.kernel(""), "--arg", "e4m3:16=1", f"--save=0={saved}")
        self.assertEqual(saved.read_bytes(), npy("|u1", (16,), b"\x38" * 16))
        self.check(0, ": 1, 1", self.kernel(""), "--arg", f"e4m3:16=@{saved}", "--print=0")
        for content, says in (
            (npy(">f4", (4,), values), "big-endian"),
            (npy("<f4", (2, 2), values, True), "Fortran order"),
            (npy("<c8", (2,), values), "dtype '<c8'"),
            (npy("<f4", (5,), values), "not that of its shape"),
            (npy("<f4", (4,), values)[:40], "cut short"),
            (values, "not a .npy file"),
        ):
            given.write_bytes(content)
            self.check(2, says, double, "--arg", f"@{given}")


if __name__ == "__main__":
    unittest.main()
