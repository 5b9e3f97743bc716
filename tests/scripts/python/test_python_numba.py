"""The manual's example for Numba, which needs no GPU."""

import importlib

from python_support import example, need_module, need_packages, skip

need_module()
need_packages("numba", "numba_cuda")
try:
    importlib.import_module("numba.cuda.cudaimpl")
except AttributeError as error:
    skip(f"this Numba does not work with this NumPy: {error}")
exec(example("Numba"))
