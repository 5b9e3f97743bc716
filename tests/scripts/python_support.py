"""What the tests of the Python module and of the stand-in for ptxas share."""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["PTXFIX"]).parent
DEVICE = os.environ["DEVICE"]
REVERSE = Path("examples/make/reverse.ptx")
HEADER = ".version 7.0\n.target sm_75\n.address_size 64\n"
# out[i] = in[i] + step, one thread after another.
ADD = (
    HEADER
    + """.visible .entry add(.param .u64 in, .param .u64 out, .param .f32 step, .param .u32 n) {
    .reg .b64 %a, %b; .reg .f32 %x, %s; .reg .b32 %n; .reg .pred %p;
    ld.param.u64 %a, [in]; ld.param.u64 %b, [out]; ld.param.f32 %s, [step]; ld.param.u32 %n, [n];
again:
    ld.f32 %x, [%a];
    add.f32 %x, %x, %s;
    st.f32 [%b], %x;
    add.u64 %a, %a, 4; add.u64 %b, %b, 4; sub.u32 %n, %n, 1;
    setp.ne.u32 %p, %n, 0;
    @%p bra again;
}
"""
)

# `make setup` puts NumPy in .tools/, if the interpreter has none.
sys.path = [str(BUILD / "python"), *sys.path, str(Path(".tools/numpy").resolve())]
os.environ["PYTHONPATH"] = os.pathsep.join([sys.path[0], os.getenv("PYTHONPATH", ""), sys.path[-1]])
os.environ["PATH"] = f"{BUILD}:{os.environ['PATH']}"


def skip(why):
    print(why)
    sys.exit(77)


def need_packages(*names):
    for name in names:
        if not importlib.util.find_spec(name):
            skip(f"{name} is not installed")


def need_module():
    """A library that was built with a sanitizer ends the interpreter that loads it."""
    if not (BUILD / "python/ptxfix").exists():
        skip(f"the package was not built in {BUILD}")
    if re.search(rb"__[at]san_init", (BUILD / "python/ptxfix/libptxfix.so").read_bytes()):
        skip("the interpreter cannot load a library that was built with a sanitizer")


def example(title):
    """The code under that bold title in the manual."""
    page = Path("docs/python.md").read_text()
    return re.search(rf"^\*\*{title}.*?```python\n(.*?)```", page, re.S | re.M)[1]


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.scratch = Path(folder.name)

    def write(self, name, text):
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def execute(self, *words, status=0, stdin="", **variables):
        environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
        done = subprocess.run(
            words, input=stdin, env=environment, capture_output=True, text=True, timeout=300
        )
        if status is not None:
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def python(self, code, **variables):
        """From a file, where Triton looks for a kernel's source."""
        script = self.write("script.py", code)
        caches = {name: self.scratch / "cache" for name in ("TRITON_CACHE_DIR", "CUPY_CACHE_DIR")}
        return self.execute(sys.executable, script, **caches, **variables).stdout
