"""ptxfix-ptxas patches, and is otherwise ptxas."""

import os
import re
import shutil
import unittest

from python_support import ADD, BUILD, Case, skip

STAND_IN = (BUILD / "ptxfix-ptxas").resolve()
REAL = shutil.which(os.getenv("PTXAS") or "ptxas")
RULE = "--replace 'add.f32 => sub.f32'"
if not STAND_IN.exists() or not REAL:
    skip("it needs ptxfix-ptxas and ptxas")


class StandIn(Case):
    def setUp(self):
        super().setUp()
        self.source, self.out = self.write("a.ptx", ADD), self.scratch / "a.cubin"
        self.words = ["-arch", "sm_80", "--opt-level", "3", self.source, "-o", self.out]

    def stand_in(self, options, *words, program=STAND_IN, **more):
        return self.execute(program, *(words or self.words), PTXFIX_OPTIONS=options, **more)

    def real_cubin(self, text):
        self.execute(REAL, *self.words[:4], self.write("b.ptx", text), "-o", self.out)
        cubin = self.out.read_bytes()
        self.out.unlink()
        return cubin

    def test_patches(self):
        patched = ADD.replace("add.f32", "sub.f32")
        wanted = self.real_cubin(patched)
        kept = self.scratch / "kept"
        done = self.stand_in(f"{RULE} --replace 'sin => cos' --keep-dir {kept}")
        self.assertEqual((self.out.read_bytes(), done.stdout + done.stderr), (wanted, ""))
        self.assertEqual([path.read_text() for path in sorted(kept.iterdir())], [patched, ADD])
        self.assertEqual(self.source.read_text(), ADD)

    def test_names_have_to_match(self):
        for name in "--shared absent", "--max-registers absent=32", f"{RULE} --in absent":
            options = f"{name} --replace 'sin => cos'"
            self.assertIn("--if-present", self.stand_in(options, status=1).stderr)
            self.stand_in(f"{options} --if-present")

    def test_options_for_ptxas(self):
        self.assertIn("registers", self.stand_in("-Xptxas -O1,-v").stderr)
        for options in "-Xptxas -arch=sm_90", "-Xptxas=-v,--gpu-name=sm_90", "--drop-cubins":
            self.stand_in(options, status=2)

    def test_spellings(self):
        wanted = self.real_cubin(ADD.replace("add.f32", "sub.f32"))
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.scratch)
        self.write("3", "not an input")
        self.write("#it's.ptx", ADD)
        self.write("one", '\r\n#it\'s.ptx -o "a.cubin"')
        self.write("two", "-arch sm_80 --opt-level 3 -o overridden")
        for words in (
            [*self.words[:4], "-", f"--output-file={self.out}"],
            ["-optf", "two,one"],
            ["--options-file=two", "-ias", ADD, "-o=a.cubin"],
            ["--gpu-name=sm_80", "-O3", f"--input-as-string={ADD}", "--output-file", "a.cubin"],
        ):
            self.stand_in(RULE, *words, stdin=ADD)
            self.assertEqual(self.out.read_bytes(), wanted)
            self.out.unlink()

    def test_untouched_module(self):
        words = "-g", "-arch=sm_80", self.source, "-o", self.out
        self.execute(REAL, *words)
        wanted = self.out.read_bytes()
        self.stand_in("--replace 'sin => cos'", *words)
        self.assertEqual(self.out.read_bytes(), wanted)

    def test_lowers(self):
        newer = ADD.replace("sm_75", "sm_80").replace("add.f32", "max.NaN.f32")
        words = "-arch=sm_75", self.write("b.ptx", newer), "-o", self.out
        self.stand_in("", *words, status=255)
        self.stand_in("--lower --target sm_75", *words)

    def test_same_messages(self):
        for text in ADD.replace("%n, 1", "%m, 1"), ADD + "}", "":
            self.source.write_text(text)
            wanted = self.execute(REAL, *self.words, status=255)
            for options in "", RULE:
                self.assertEqual(self.stand_in(options, status=255).stderr, wanted.stderr)
        for options, *words in (
            ("", "--version"),
            (RULE, "--help"),
            (RULE, "--nonsense"),
            (RULE, "-optf", "absent"),
            (RULE, self.scratch),
            (RULE, self.source, "-o"),
            (RULE, "-ias", ADD.replace("%n, 1", "%m, 1")),
            # How XLA learns the newest PTX version.
            ("--check --lower", "--input-as-string", ".version 99.99"),
        ):
            wanted = self.execute(REAL, *words, status=None)
            found = self.stand_in(options, *words, status=wanted.returncode)
            self.assertEqual((found.stdout, found.stderr), (wanted.stdout, wanted.stderr))

    def test_messages_name_the_lines_of_the_input(self):
        """The faults are before, in, just after and far after the lines that change."""
        fault, blanks = "    mov.b32 %n, %absent;\n", "\n" * 9
        lines = f"{fault}{blanks}    add.f32 %x, %x, %gone;\n{fault}{blanks}{fault}"
        self.source.write_text(ADD.replace("    add.f32 %x, %x, %s;\n", lines))
        wanted = self.execute(REAL, *self.words, status=255).stderr
        rule = "add.f32 ?d, ?a, ?b => { neg.f32 ?d, ?a; neg.f32 ?d, ?d; sub.f32 ?d, ?d, ?b; }"
        options = f"--replace '{rule}' --launch-bounds add=32 --keep-dir {self.scratch}"
        found = self.stand_in(options, status=255).stderr
        after = next(self.scratch.glob("*.after.ptx")).read_text()
        self.assertGreater(after.count("\n"), self.source.read_text().count("\n") + 1)
        self.assertEqual(*({*re.findall(r"\S+, line \d+", said)} for said in (found, wanted)))

    def test_refusal_makes_no_cubin(self):
        for options, status, message in (
            ("--replace 'add.f32 => add.f33'", 1, "f33"),
            ("--shard a", 2, "PTXFIX_OPTIONS"),
            ("--replace add => sub", 2, "in quotes"),
            ("--replace 'add", 2, "'PTXFIX_OPTIONS' ends inside"),
            ("--diff", 2, "--diff is for"),
            ("--keep-dir", 2, "needs a value"),
        ):
            self.assertIn(message, self.stand_in(options, status=status).stderr)
        self.source.write_text(ADD.replace("%n, 1", "%m, 1"))
        self.assertIn("a.ptx:11:", self.stand_in("--check", status=1).stderr)
        self.assertIn("a.ptx (patched):11:", self.stand_in(f"--check {RULE}", status=1).stderr)
        self.source.write_text(ADD.replace(".version 7.0", ".version 6.0"))
        self.assertIn("passes to PTXFIX_OPTIONS", self.stand_in("--check", status=1).stderr)
        self.assertFalse(self.out.exists())

    def test_version_follows_the_rules(self):
        real, rules = self.execute(REAL, "--version").stdout, self.scratch / "a.rules"
        versions = []
        for rule in "add => sub", "add => mul", "add => sub":
            rules.write_text(rule)
            versions.append(self.stand_in(f"--rules={rules}", "--version").stdout)
        versions += [self.stand_in(options, "-V").stdout for options in (RULE, "--nonsense")]
        self.assertEqual(versions[0], versions[2])
        self.assertEqual(len(set(versions)), 4)
        self.assertTrue(all(version.startswith(real) for version in versions))
        for pattern in r"release (\d+\.\d+)", r"\bV(\d+\.\d+\.\d+)\b":  # Triton's and XLA's
            self.assertEqual(re.findall(pattern, versions[0]), [re.search(pattern, real)[1]])
            # Or they would pass over the stand-in without a word.
            self.assertRegex(self.stand_in("--ptxas absent", "--version").stdout, pattern)
        self.assertIn("absent", self.stand_in("--ptxas absent", status=3).stderr)

    def test_never_finds_itself(self):
        """Applied twice, these rules would undo each other."""
        swap = f"{RULE} --replace 'sub.f32 => add.f32'"
        wanted = self.real_cubin(ADD.replace("add.f32", "sub.f32"))
        script = self.write("script/ptxas", f'#!/bin/sh\nexec {STAND_IN} "$@"\n')
        script.chmod(0o755)
        link, copy, real = (self.write(f"{name}/ptxas", "") for name in ("link", "copy", "real"))
        shutil.copy(STAND_IN, copy)
        for path, target in (link, STAND_IN), (real, REAL):
            path.unlink()
            path.symlink_to(target)
        alone = ":".join(str(path.parent) for path in (link, copy, script))
        blank = {"PTXAS": "", "CUDA_HOME": "", "CUDA_PATH": ""}
        for program in link, copy, script:
            self.stand_in(swap, program=program, PATH=f"{alone}:{real.parent}", **blank)
            self.assertEqual(self.out.read_bytes(), wanted)
        said = self.stand_in(swap, PATH=alone, status=3, **{**blank, "PTXAS": link}).stderr
        self.assertIn("cannot find ptxas", said)


unittest.main()
