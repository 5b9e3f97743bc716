"""The manual's examples for Triton, CuPy and JAX, on a GPU."""

import unittest

from python_support import DEVICE, Case, example, need_module, need_packages, skip

if DEVICE != "gpu":
    skip("it needs a GPU")
need_module()
need_packages("torch", "triton", "cupy", "jax")


class Manual(Case):
    def test_examples(self):
        for title in "Triton", "CuPy", "JAX":
            with self.subTest(title):
                self.python(example(title))


unittest.main()
