"""NumPy's arrays and scalars as a kernel's arguments."""

import importlib
import unittest

from python_support import ADD, DEVICE, Case, need_module, need_packages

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

    def test_a_slice_ends_where_it_ends(self):
        x = numpy.zeros(8, "f")
        with self.assertRaisesRegex(ptxfix.Error, "argument 0"):
            ptxfix.run(ADD, args=[x[:2], x[4:], 1, 3], device="cpu")
        self.assertFalse(x.any())


unittest.main()
