"""Triton, compiling ahead of time: through the stand-in, and onto the CPU device."""

import unittest

from python_support import Case, example, need_module, need_packages

need_module()
need_packages("triton", "numpy")
NAMES_STAND_IN = example("Triton").split('os.environ["PTXFIX_OPTIONS"]')[0]
COMPILES = NAMES_STAND_IN + example("A Triton kernel").split("x = numpy")[0]


class Triton(Case):
    def test_manual(self):
        self.python(example("A Triton kernel"))

    def test_changed_rule_misses_the_cache(self):
        rules, kept = self.scratch / "a.rules", self.scratch / "kept"

        def cubin(rule):
            rules.write_text(rule)
            return self.python(
                COMPILES + "print(kernel.asm['cubin'].hex())",
                PTXFIX_OPTIONS=f"--rules {rules} --keep-dir {kept}",
            )

        self.assertNotEqual(cubin("add.f32 => sub.f32"), cubin("add.f32 => max.f32"))
        self.assertIn("max.f32", next(kept.glob("*.after.ptx")).read_text())

    def test_each_generation_is_patched(self):
        for gpu in "90", "100":
            kept = self.scratch / gpu
            self.python(COMPILES.replace("80", gpu), PTXFIX_OPTIONS=f"--keep-dir {kept}")
            self.assertIn(f"sm_{gpu}", next(kept.glob("*.after.ptx")).read_text())

    def test_no_real_ptxas(self):
        """Triton must not go on with its own, unpatched."""
        with self.assertRaisesRegex(AssertionError, "PTXASError(.|\n)*/absent"):
            self.python(COMPILES, PTXFIX_OPTIONS="--ptxas /absent")


unittest.main()
