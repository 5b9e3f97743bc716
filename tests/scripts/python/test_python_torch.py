"""PyTorch's tensors as a kernel's arguments, on the host and, if there is one, on a GPU."""

import importlib
from pathlib import Path

from python_support import DEVICE, need_module, need_packages

need_module()
need_packages("torch")
torch, ptxfix = map(importlib.import_module, ("torch", "ptxfix"))

for place in ["cpu", "cuda"] if DEVICE == "gpu" else ["cpu"]:
    x = torch.tensor([7, 3, 5, 9], dtype=torch.bfloat16, device=place)
    halve = Path("examples/lowering/halve.ptx")
    assert "1.5, 2.5" in ptxfix.run(halve, args=[x[1:3]], block=2, print=0, device=DEVICE)
    assert x.tolist() == [7, 1.5, 2.5, 9], x
