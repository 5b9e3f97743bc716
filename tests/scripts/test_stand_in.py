"""ptxfix-ptxas patches, and is otherwise ptxas."""

import os
import shutil
import unittest

from python_support import ADD, BUILD, Case, skip

STAND_IN = BUILD / "ptxfix-ptxas"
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
        done = self.stand_in(f"{RULE} --shared absent --replace 'sin => cos' --keep-dir {kept}")
        self.assertEqual((self.out.read_bytes(), done.stdout + done.stderr), (wanted, ""))
        self.assertEqual([path.read_text() for path in sorted(kept.iterdir())], [patched, ADD])
        self.assertEqual(self.source.read_text(), ADD)
        listed = self.write("options", " ".join(map(str, self.words)))
        for words in [*self.words[:4], "-", f"--output-file={self.out}"], ["-optf", listed]:
            self.out.unlink()
            self.stand_in(RULE, *words, stdin=ADD)
            self.assertEqual(self.out.read_bytes(), wanted)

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
        for text in ADD.replace("%n, 1", "%m, 1"), ADD + "}":
            self.source.write_text(text)
            wanted = self.execute(REAL, *self.words, status=255)
            for options in "", RULE:
                self.assertEqual(self.stand_in(options, status=255).stderr, wanted.stderr)
        for word, options in ("--help", RULE), ("--version", ""), ("--nonsense", RULE):
            wanted = self.execute(REAL, word, status=None)
            found = self.stand_in(options, word, status=wanted.returncode)
            self.assertEqual((found.stdout, found.stderr), (wanted.stdout, wanted.stderr))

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
        self.assertIn("in a string", self.stand_in(RULE, "-ias", ADD, status=2).stderr)
        self.source.write_text(ADD.replace("%n, 1", "%m, 1"))
        self.assertIn("a.ptx:11:", self.stand_in("--check", status=1).stderr)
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
