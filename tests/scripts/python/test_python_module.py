"""The Python module gives what the command gives."""

import array
import ctypes
import importlib
import json
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path
from unittest import mock

import containers
from python_support import ADD, DEVICE, HEADER, REVERSE, Case, need_module

need_module()
ptxfix = importlib.import_module("ptxfix")
TABLE = (
    HEADER
    + """.extern .global .u32 table[];
.visible .entry k(.param .align 4 .b8 pair[8]) {
    .reg .b32 %a; ld.param.u32 %a, [pair+4]; st.global.u32 [table+4], %a;
}"""
)


class Commands(Case):
    def test_manual(self):
        self.execute(sys.executable, "tests/scripts/manual/test_readme.py", ".", "docs/python.md")

    def test_each_kind_of_source(self):
        wanted = self.execute("ptxfix", "rewrite", "--shared", "tile", REVERSE).stdout
        self.assertIn("st.shared", wanted)
        for source in REVERSE, REVERSE.read_text(), REVERSE.read_bytes():
            self.assertEqual(ptxfix.rewrite(source, shared="tile", prune=False), wanted)
        self.assertRaisesRegex(TypeError, "pass Path", ptxfix.rewrite, str(REVERSE))
        self.assertRaises(TypeError, ptxfix.rewrite, 7)

    def test_other_bytes_stay(self):
        text = ADD.replace("\n", "\r\n")
        self.assertEqual(ptxfix.rewrite(text), text)
        self.assertEqual(ptxfix.rewrite(text.encode("utf-16")), text)

    def test_keywords(self):
        text = ptxfix.rewrite(
            ADD,
            replace=["add.f32 => sub.f32", "setp.ne => setp.gt"],
            in_="ad*",
            launch_bounds={"add": (128, 2)},
            ptx_version=7.1,
        )
        for wanted in "sub.f32", "setp.gt", ".maxntid 128", ".minnctapersm 2", ".version 7.1":
            self.assertIn(wanted, text)
        self.assertRaisesRegex(ptxfix.Error, "mean 'shared'", ptxfix.rewrite, ADD, shard="a")
        self.assertRaisesRegex(ptxfix.Error, "no option 'grid'", ptxfix.rewrite, ADD, grid=1)
        self.assertRaisesRegex(ptxfix.Error, "takes no value", ptxfix.rewrite, ADD, prune="a")
        self.assertRaisesRegex(ptxfix.Error, "--shared takes", ptxfix.rewrite, ADD, shared="")
        self.assertRaises(ValueError, ptxfix.rewrite, ADD, shared="a\0b")
        self.assertIn("shared_bytes=N: dynamic shared memory", ptxfix.run.__doc__)

    def test_replay(self):
        record = {"record": "tests/record/version1", "only": "add", "device": DEVICE}
        (kernel,) = ptxfix.replay(**record, target="sm_75", lower=True)
        self.assertEqual((kernel["name"], kernel["result"]), ("add", "equal"))
        with self.assertRaisesRegex(ptxfix.Error, "got 0.75, recorded 1.25"):
            ptxfix.replay(**record, replace="add.f32 => sub.f32")
        self.assertEqual(len(ptxfix.info(Path(record["record"]))["launches"]), 6)

    def test_refusal(self):
        said = self.execute("ptxfix", "rewrite", "--shared", "til", REVERSE, status=1).stderr
        with self.assertRaises(ptxfix.Error) as caught:
            ptxfix.rewrite(REVERSE, shared="til")
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((f"{error}\n", error.status), (said, 1))
        self.assertIn("'tile'", error.diagnostics[0].notes[0].message)

    def test_check(self):
        broken = self.write("a.ptx", REVERSE.read_text().replace("n .global", "n .shared"))
        printed = self.execute("ptxfix", "check", "--json", broken, status=1).stdout
        wanted, found = json.loads(printed)["diagnostics"][0], ptxfix.check(broken)[0]._asdict()
        self.assertEqual({**found, "notes": 0}, {**wanted, "notes": 0})
        self.assertEqual(ptxfix.check(ADD), [])
        self.assertEqual(ptxfix.check(HEADER + "}")[0].line, 4)
        self.assertRaises(ptxfix.Error, ptxfix.check, Path("absent.ptx"))

    def test_info_grep_diff(self):
        printed = self.execute("ptxfix", "info", "--json", REVERSE).stdout
        self.assertEqual(ptxfix.info(REVERSE), json.loads(printed))
        self.assertEqual([match.line for match in ptxfix.grep(["add.f32", "st"], ADD)], [9, 10])
        self.assertEqual(ptxfix.grep("ld.param", ADD, totals=True)[0].count, 4)
        self.assertEqual(ptxfix.grep("mul", ADD), [])
        self.assertEqual(ptxfix.diff(ADD, ADD.replace("%x", "%y")), "")
        self.assertIn("mul.f32", ptxfix.diff(ADD, ADD.replace("add.f32", "mul.f32")))

    def test_assemble_and_bind(self):
        self.assertEqual(ptxfix.assemble(ADD, arch="sm_80")[:4], b"\x7fELF")
        template = ptxfix.assemble(TABLE, address={"table": "late"})
        one, other = (ptxfix.bind(template, address={"table": n << 32}) for n in (1, 2))
        self.assertEqual(one[:4], b"\x7fELF")
        self.assertNotEqual(one, other)

    def test_binary(self):
        fatbin = self.scratch / "a.fatbin"
        fatbin.write_bytes(
            containers.fatbin(containers.entry(containers.PTX, ADD.encode(), 75, "zstd"))
        )
        patched = ptxfix.rewrite(fatbin, replace="add.f32 => sub.f32")
        self.assertEqual(len(ptxfix.grep("sub.f32", patched)), 1)
        ptxfix.extract(patched, self.scratch / "out")
        self.assertIn("sub.f32", next((self.scratch / "out").iterdir()).read_text())


class Run(Case):
    def add(self, *args):
        return ptxfix.run(ADD, args=args, device=DEVICE)

    def test_results_land(self):
        x = array.array("I", range(4))
        said = ptxfix.run(REVERSE, shared="tile", block=(4, 1), shared_bytes=16, args=[x], print=0)
        self.assertEqual(x.tolist(), [3, 2, 1, 0])
        self.assertIn("argument 0: 3, 2, 1, 0", said)

    def test_overlapping_buffers(self):
        x = array.array("f", [0] * 5)
        self.add(memoryview(x)[:4], memoryview(x)[1:], 1.0, 4)
        self.assertEqual(x.tolist(), [0, 1, 2, 3, 4])
        self.add(x, x, ctypes.c_float(2), 5)
        self.assertEqual(x.tolist(), [2, 3, 4, 5, 6])

    def test_read_only_buffer(self):
        out = (ctypes.c_float * 1)()
        self.add(bytes(4), out, 1.5, 1)
        self.assertEqual(out[0], 1.5)
        self.assertRaisesRegex(ptxfix.Error, "1, which is read-only", self.add, out, bytes(4), 1, 1)
        self.assertRaisesRegex(TypeError, "argument 0 is of type set", self.add, {1}, out, 1, 1)

    def test_structure_and_binding(self):
        class Pair(ctypes.Structure):
            _fields_ = [("a", ctypes.c_uint32), ("b", ctypes.c_uint32)]

        table = bytearray(8)
        ptxfix.run(TABLE, args=[Pair(1, 7)], bind={"table": table}, device=DEVICE)
        self.assertEqual(table, b"\0\0\0\0\7\0\0\0")

    def test_fault_harms_nothing(self):
        x = array.array("f", [1])
        with self.assertRaises(ptxfix.Error) as caught:
            self.add(x, None, 1, 1)
        self.assertIn(caught.exception.diagnostics[0].code, ("fault", "out-of-bounds"))
        self.add(x, x, 1, 1)
        self.assertEqual(x[0], 2)

    def test_warning(self):
        with self.assertWarnsRegex(ptxfix.PtxWarning, "shows nothing") as caught:
            ptxfix.run(
                ADD,
                args=["f32:1", "f32:1", 0, 1],
                expect={1: [0]},
                allow_vacuous=True,
                device=DEVICE,
            )
        self.assertEqual(caught.filename, __file__)

    def test_interrupt(self):
        """The timer's thread also shows that the GIL is free."""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        start = time.monotonic()
        with (
            mock.patch("tempfile.tempdir", str(self.scratch)),
            self.assertRaises(KeyboardInterrupt),
        ):
            ptxfix.run(HEADER + ".entry k() { a: bra a; }", timeout=500, device="cpu")
        self.assertLess(time.monotonic() - start, 400)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_kernel_ends_with_the_interpreter(self):
        """The worker waits for its source in a pipe, which then loses its reader."""
        pipe = self.scratch / "a.ptx"
        os.mkfifo(pipe)
        code = f"import pathlib, ptxfix; ptxfix.run(pathlib.Path({str(pipe)!r}))"
        environment = {**os.environ, "TMPDIR": str(self.scratch)}
        with subprocess.Popen([sys.executable, "-c", code], env=environment) as interpreter:
            with open(pipe, "wb") as writer:
                interpreter.kill()
                watch = select.poll()
                watch.register(writer, select.POLLERR)
                self.assertTrue(watch.poll(100_000))


unittest.main()
