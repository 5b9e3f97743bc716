"""NumPy's arrays and scalars as a kernel's arguments."""

import importlib.util
import unittest
from pathlib import Path
from unittest import mock

from python_support import ADD, DEVICE, HEADER, Case, need_module, need_packages

need_module()
need_packages("numpy")
numpy, ptxfix = map(importlib.import_module, ("numpy", "ptxfix"))


class Arrays(Case):
    def add(self, source, out, count):
        arguments = [source, out, numpy.float32(0.1), numpy.int32(count)]
        ptxfix.run(ADD, args=arguments, device=DEVICE)

    def test_layouts(self):
        x = numpy.arange(6, dtype="f").reshape(2, 3)
        out = numpy.zeros_like(x).T
        self.add(x, out, 6)
        self.assertTrue((out.T == x + numpy.float32(0.1)).all())
        self.add(x[:, 1], out[0, 0, ...], 1)
        self.assertEqual(out[0, 0], numpy.float32(1.1))
        self.assertRaisesRegex(ptxfix.Error, "backwards", self.add, x[::-1], out, 1)

    def test_only_its_own_elements_change(self):
        """Another thread may be at work on the next column."""
        x = numpy.zeros((2, 2), "f")

        def run_apart(*arguments):
            x[0, 1] = 7
            return ptxfix._worker.run_apart(*arguments)

        with mock.patch("ptxfix.run_apart", run_apart):
            self.add(x[:, 0], x[:, 0], 1)
        self.assertEqual(x.tolist(), [[numpy.float32(0.1), 7], [0, 0]])
        with self.assertRaisesRegex(ptxfix.Error, "argument 1, between its elements"):
            self.add(numpy.ones(2, "f"), x[:, 0], 2)
        self.assertEqual(x.tolist(), [[numpy.float32(0.1), 7], [0, 0]])

    def test_dlpack(self):
        class Foreign:
            def __init__(self, array):
                self.__dlpack__ = array.__dlpack__

        x, out = numpy.arange(6, dtype="f").reshape(2, 3), numpy.zeros((2, 3), "f")
        self.add(Foreign(x), Foreign(out.T), 6)
        self.assertTrue((out == x + numpy.float32(0.1)).all())
        out[...] = 0
        with self.assertRaisesRegex(ptxfix.Error, "argument 1, between its elements"):
            self.add(Foreign(x), Foreign(out[:, 0]), 2)

    @unittest.skipUnless(importlib.util.find_spec("ml_dtypes"), "ml_dtypes is not installed")
    def test_ml_dtypes(self):
        x = numpy.array([3, 5], importlib.import_module("ml_dtypes").bfloat16)
        halve = Path("examples/lowering/halve.ptx")
        said = ptxfix.run(halve, args=[x], block=2, print=0, device=DEVICE)
        self.assertIn("argument 0: 1.5, 2.5", said)
        self.assertEqual(x.tolist(), [1.5, 2.5])

    def test_list_of_buffers(self):
        copy = (
            HEADER
            + """.visible .entry k(.param .u64 rows) {
            .reg .b64 a, b; .reg .b32 x;
            ld.param.u64 a, [rows]; ld.u64 b, [a+16]; ld.u64 a, [a]; ld.b32 x, [a]; st.b32 [b], x;
        }"""
        )
        text, out = numpy.frombuffer(b"1,2\n", "u1"), numpy.zeros(4, "u1")
        ptxfix.run(copy, args=[[text, None, out]], device=DEVICE)
        self.assertEqual(out.tobytes(), b"1,2\n")
        with self.assertRaisesRegex(ptxfix.Error, "overlaps"):
            ptxfix.run(copy, args=[[out, None, out]], device=DEVICE)
        self.assertRaisesRegex(TypeError, "0.0 is of type int", ptxfix.run, copy, args=[[1, 2]])
        self.assertRaisesRegex(TypeError, "0.0 is a scalar", ptxfix.run, copy, args=[list(out)])

    def test_records(self):
        out = numpy.zeros(1, [("Of", "f")])
        constant = numpy.array(1, "f")
        constant.flags.writeable = False
        step = numpy.ones(1, out.dtype)[0]
        ptxfix.run(ADD, args=[constant, out, step, 1], device=DEVICE)
        self.assertEqual(out["Of"], 2)
        objects = numpy.zeros(1, [("a", "O")])
        self.assertRaisesRegex(ptxfix.Error, "Python objects", self.add, out, objects, 1)

    def test_a_slice_ends_where_it_ends(self):
        x = numpy.zeros(8, "f")
        with self.assertRaisesRegex(ptxfix.Error, "argument 0"):
            ptxfix.run(ADD, args=[x[:2], x[4:], 1, 3], device="cpu")
        self.assertFalse(x.any())


unittest.main()
