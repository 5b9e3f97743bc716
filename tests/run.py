#!/usr/bin/env python3
"""Runs the tests: tests/unit/test_*.c, tests/cases/GROUP/*.ptx and tests/scripts/GROUP/test_*.

docs/building.md says how to write each kind.
"""

import argparse
import contextlib
import difflib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KEYS = "RUN|EXIT|STDOUT|STDOUT-NOT|STDERR|STDERR-NOT|OUTPUT|ASSEMBLE|NEEDS"
DIRECTIVE = re.compile(rf"^[ \t]*// ({KEYS}):(.*)\n?".encode(), re.MULTILINE)
EMPTY_KERNEL = b".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }\n"
OLDEST_ARCHITECTURE = 75
SKIPPED_STATUS = 77
# What a ptxas older than OWN_RELEASE says of PTX or a GPU that came after it.
OWN_RELEASE = 13
TOO_NEW = re.compile(
    r"Unsupported \.version [\d.]+"
    r"|(?:does not know |Value ')sm_(?:90a|88|1\d\d\w?)"
)
# A sanitizer's usual status is 1, which a test of refused input would take for success.
SANITIZER_OPTIONS = "exitcode=99:halt_on_error=1:print_stacktrace=1"


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


@dataclass
class Check:
    """A RUN line and the directives under it."""

    command: str
    directives: dict = field(default_factory=dict)

    def all(self, key):
        return self.directives.get(key, [])


def show(data):
    return data.decode(errors="backslashreplace")


def execute(command, stdin=b"", **more):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **{**pipes, **more}) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout=args.timeout)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise Failed(f"no answer in {args.timeout} s") from None
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def read_checks(path):
    data = path.read_bytes()
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        data = data.decode("utf-16", errors="replace").encode()
    checks = []
    for key, value in DIRECTIVE.findall(data.replace(b"\xef\xbb\xbf", b"", 1)):
        if key == b"RUN":
            checks.append(Check(show(value.strip())))
        elif not checks:
            raise Failed(f"{show(key)} stands before any RUN line")
        else:
            checks[-1].directives.setdefault(show(key), []).append(value.strip())
    if not checks:
        raise Failed("it has no RUN line")
    return checks


def compare_output(stdout, expected_path):
    found = DIRECTIVE.sub(b"", stdout)
    if args.update:
        expected_path.write_bytes(found)
    if not expected_path.exists():
        raise Failed(f"{expected_path} is missing; --update writes it")
    expected = DIRECTIVE.sub(b"", expected_path.read_bytes())
    if found != expected:
        lines = (show(text).splitlines(keepends=True) for text in (expected, found))
        raise Failed("".join(difflib.unified_diff(*lines, str(expected_path), "standard output")))


def find_ptxas():
    homes = [f"{os.environ[name]}/bin" for name in ("CUDA_HOME", "CUDA_PATH") if name in os.environ]
    path = os.pathsep.join([os.environ["PATH"], *homes])
    return shutil.which(os.environ.get("PTXAS") or "ptxas", path=path)


def assemble(text, scratch):
    ptxas = find_ptxas()
    if not ptxas:
        raise Skipped("the text is right, but there is no ptxas to assemble it")
    target = re.search(rb"^\s*\.target\s[^\n]*?(?:sm|compute)_((\d+)\w*)", text, re.MULTILINE)
    recent = target and int(target[2]) >= OLDEST_ARCHITECTURE
    architecture = show(target[1]) if recent else OLDEST_ARCHITECTURE
    path = Path(scratch, "output.ptx")
    path.write_bytes(text)
    # Only the device runtime may stay unresolved: -c would hide any other missing function.
    link_later = ["-c"] if re.search(rb"\.extern\s+\.func[^;{]*?\b(__)?cuda[A-Z]", text) else []
    done = execute([ptxas, f"-arch=sm_{architecture}", *link_later, path, "-o", f"{path}.cubin"])
    if done.returncode:
        raise Failed(f"ptxas refuses the output:\n{show(done.stdout + done.stderr)}")


def run_check(path, check):
    if check.all("NEEDS") not in ([], [b"gpu"]):
        raise Failed("NEEDS knows only 'gpu'")
    if check.all("NEEDS") and args.device != "gpu":
        raise Skipped("it needs a GPU")
    with tempfile.TemporaryDirectory() as scratch:
        words = [word.replace("$SCRATCH", scratch) for word in shlex.split(check.command)]
        if words[0] == "run" and not any(word.startswith("--device") for word in words):
            words = [word for word in words if word != "--races" or args.device == "cpu"]
            words += ["--device", args.device]
        done = execute([args.ptxfix, *words, path])
        status = int((check.all("EXIT") or [0])[-1])
        if done.returncode != status:
            raise Failed(f"exit {done.returncode}, not {status}\n{show(done.stderr)}")
        # A rewrite repeats the directives, which must not satisfy themselves.
        streams = {"STDOUT": DIRECTIVE.sub(b"", done.stdout), "STDERR": done.stderr}
        for name, stream in streams.items():
            for key, wanted, verb in ((name, True, "lacks"), (f"{name}-NOT", False, "has")):
                for text in check.all(key):
                    if (text in stream) != wanted:
                        raise Failed(f"{name} {verb} '{show(text)}'\n{show(stream)}")
        for name in check.all("OUTPUT"):
            compare_output(done.stdout, path.with_name(show(name)))
        prints_ptx = words[0] == "rewrite" and not {"--diff", "--help"} & set(words)
        if prints_ptx and status == 0 and done.stdout and not check.all("ASSEMBLE"):
            assemble(done.stdout, scratch)


def run_script(path):
    interpreter = sys.executable if path.suffix == ".py" else "bash"
    helpers = os.pathsep.join(filter(None, [str(ROOT / "tests/scripts"), os.getenv("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": helpers}
    done = execute([interpreter, path], stderr=subprocess.STDOUT, env=environment)
    said = show(done.stdout).strip()
    if done.returncode == SKIPPED_STATUS:
        raise Skipped(said.rpartition("\n")[2])
    if done.returncode:
        raise Failed(f"exit {done.returncode}\n{said}")


def run_unit(path):
    program = args.build / path.with_suffix("")
    if not program.exists():
        raise Failed(f"{program} is not built")
    environment = {**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"}
    done = execute([program], stderr=subprocess.STDOUT, env=environment)
    said = show(done.stdout)
    found = re.findall(r"^(not )?ok \d+ (# SKIP|-) (.*)", said, re.MULTILINE)
    if done.returncode or not found or any(bad and mark == "-" for bad, mark, _ in found):
        raise Failed(f"exit {done.returncode}\n" + re.sub(r"(?m)^ok \d+ - .*\n", "", said))
    return [
        ("passed" if mark == "-" else "skipped", f"{path}: {name}", "") for _, mark, name in found
    ]


def throw(error):
    raise error


def discover():
    """Yields (name, function) for each test, the slow kinds first."""
    for path in sorted(Path("tests/scripts").glob("*/test_*")):
        yield str(path), partial(run_script, path)
    for path in [] if args.no_unit else sorted(Path("tests/unit").glob("test_*.c")):
        yield str(path), partial(run_unit, path)
    for path in sorted(Path("tests/cases").glob("*/*.ptx")):
        try:
            for check in read_checks(path):
                yield f"{path}: {check.command}", partial(run_check, path, check)
        except Failed as why:
            yield str(path), partial(throw, why)


def ptxas_is_old():
    ptxas = find_ptxas()
    release = ptxas and re.search(rb"release (\d+)", execute([ptxas, "--version"]).stdout)
    return bool(release) and int(release[1]) < OWN_RELEASE


def attempt(test):
    name, function = test
    try:
        return function() or [("passed", name, "")]
    except Skipped as why:
        return [("skipped", name, str(why))]
    except (Failed, OSError, ValueError) as why:
        if (too_new := TOO_NEW.search(str(why))) and ptxas_is_old():
            return [("skipped", name, f"it needs a newer ptxas: {too_new[0]}")]
        return [("failed", name, str(why))]


def missing_gpu():
    """Why no kernel can be launched on a GPU, or None. Other failures are left to the tests."""
    done = execute([args.ptxfix, "run", "--device", "gpu", "-"], stdin=EMPTY_KERNEL)
    return show(done.stderr).strip() if done.returncode == 3 else None


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", help="run the tests whose path holds one of these words")
    add("--build", type=Path, default="build", help="the build folder, from the project's root")
    add("--ptxfix", type=Path, help="the command to test (default: BUILD/ptxfix)")
    add("--device", choices=["cpu", "gpu"], default="cpu")
    add("--no-unit", action="store_true", help="leave out the cmocka programs")
    add("--update", action="store_true", help="rewrite the files that OUTPUT lines name")
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--timeout", type=int, default=600, help="seconds for each test")
    add("-v", "--verbose", action="store_true", help="also list what passed")
    return parser.parse_intermixed_args()


def set_environment():
    args.ptxfix = (args.ptxfix or ROOT / args.build / "ptxfix").resolve()
    os.chdir(ROOT)
    os.environ.update(PTXFIX=str(args.ptxfix), BUILD=str(args.build), DEVICE=args.device)
    os.environ["PTXFIX_KEEP_THREADS"] = "1"  # or a busy machine would test only one thread
    os.environ["PATH"] += f"{os.pathsep}{ROOT}/.tools/bin"
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        os.environ[name] = f"{SANITIZER_OPTIONS}:{os.environ.get(name, '')}"
    # A test that runs make starts afresh, without the variables of the make that runs us.
    for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL"):
        os.environ.pop(name, None)


def main():
    set_environment()
    if not os.access(args.ptxfix, os.X_OK):
        sys.exit(f"{args.ptxfix} is not built")
    words = args.only or [""]
    tests = [test for test in discover() if any(word in test[0].split(":")[0] for word in words)]
    if not tests:
        sys.exit("no test matches")
    counts = Counter()
    if args.device == "gpu" and (why := missing_gpu()):
        print(f"SKIPPED every test, since no GPU can be used:\n{why}")
        counts["skipped"], tests = len(tests), []
    with ThreadPoolExecutor(args.jobs) as pool:
        for results in pool.map(attempt, tests):
            for verdict, name, detail in results:
                counts[verdict] += 1
                if verdict != "passed" or args.verbose:
                    lines = [f"{verdict.upper()} {name}", *detail.splitlines()]
                    print("\n    ".join(lines), flush=True)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in ("passed", "failed", "skipped")))
    return bool(counts["failed"])


if __name__ == "__main__":
    args = parse_arguments()
    sys.exit(main())
