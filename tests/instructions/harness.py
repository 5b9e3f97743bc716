"""What the tests of instructions and lowerings share: options, launches and stored answers."""

import argparse
import os
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

not_assembled = set()


def option_parser(description, has_answers=True):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--ptxfix", default="build/ptxfix", type=os.path.abspath)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    if has_answers:
        parser.add_argument("--update", action="store_true", help="store the GPU's answers")
    return parser


def parse_options(parser):
    args = parser.parse_args()
    if getattr(args, "update", False) and args.device != "gpu":
        parser.error("--update takes its answers from --device gpu")
    return args


def succeed(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}:\n{done.stderr[:3000]}")
    return done


def launch(ptxfix, device, kernel, grid, block, *buffers):
    """Runs the text of a kernel, and returns the bytes that it leaves in each buffer.

    A buffer is given as its bytes, or as a number of zero bytes.
    """
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, str(index)) for index in range(len(buffers))]
        command = [ptxfix, "run", "-", "--device", device, "--timeout", "300"]
        command += ["--grid", str(grid), "--block", str(block)]
        for index, (file, buffer) in enumerate(zip(files, buffers, strict=True)):
            file.write_bytes(bytes(buffer))
            command += ["--arg", f"u8:{file.stat().st_size}=@{file}"]
            command += ["--save", f"{index}={file}.out"]
        # The CPU device is shown no ptxas: no one target has all of the forms, and it is slow.
        kept = {name: value for name, value in os.environ.items() if name.startswith("PTXFIX_")}
        succeed(command, input=kernel, env=kept | {"PATH": scratch} if device == "cpu" else None)
        return [Path(f"{file}.out").read_bytes() for file in files]


def assemble(kernel, target):
    """By a ptxas that has the target. CUDA 13 has none before sm_75, and report() then says so."""
    for ptxas in os.environ.get("PTXAS"), shutil.which("ptxas"), shutil.which("ptxas-12"):
        if not ptxas or f"'{target}'" not in succeed([ptxas, "--help"]).stdout:
            continue
        if "release 11" in succeed([ptxas, "--version"]).stdout:
            continue
        with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
            file.write(kernel)
            file.flush()
            succeed([ptxas, "-O0", f"-arch={target}", file.name, "-o", os.devnull])
        return
    not_assembled.add(target)


def checksum(data):
    return f"{zlib.crc32(data):08x}"


def read_answers(path):
    return dict(line.split("\t") for line in path.read_text().splitlines())


def write_answers(path, results):
    path.write_text("".join(f"{name}\t{checksum(data)}\n" for name, data in results.items()))


def report(faults):
    """Prints what was skipped and what is wrong, and returns the exit status."""
    for target in sorted(not_assembled):
        print(
            f"skipped: assembling for {target}, as there is no ptxas for it (see make test-ptxas)"
        )
    for fault in faults:
        print(fault)
    return bool(faults)
