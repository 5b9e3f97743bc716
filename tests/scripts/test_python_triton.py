"""Triton, compiling ahead of time: through the stand-in, and onto the CPU device."""

import unittest

from python_support import BUILD, Case, example, need_module, need_packages

need_module()
need_packages("triton", "numpy")


class Triton(Case):
    def test_manual(self):
        self.python(example("A Triton kernel"))

    def test_changed_rule_misses_the_cache(self):
        compiles = example("A Triton kernel").split("x = numpy")[0]
        rules, kept = self.scratch / "a.rules", self.scratch / "kept"

        def cubin(rule):
            rules.write_text(rule)
            return self.python(
                compiles + "print(kernel.asm['cubin'].hex())",
                TRITON_PTXAS_PATH=BUILD / "ptxfix-ptxas",
                PTXFIX_OPTIONS=f"--rules {rules} --keep-dir {kept}",
            )

        self.assertNotEqual(cubin("add.f32 => sub.f32"), cubin("add.f32 => max.f32"))
        self.assertIn("max.f32", next(kept.glob("*.after.ptx")).read_text())


unittest.main()
