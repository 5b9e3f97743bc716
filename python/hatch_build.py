"""Has Make build what pip needs: generated sources for an sdist, and binaries for a wheel."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILD = "build/pip"
PROGRAMS = ("ptxfix", "ptxfix-ptxas")
# What binary/codec.c and binary/zip.c load, and the Debian package of each.
CODECS = {"libzstd.so.1": "libzstd1", "liblz4.so.1": "liblz4-1"}
LIBZIP = {"libzip.so.5": "libzip5", "libzip.so.4": "libzip4"}  # a system has one or the other


def make(root: str, *targets: str) -> None:
    if not shutil.which("make"):
        raise SystemExit(
            "Building ptxfix needs GNU Make. On Debian or Ubuntu: apt-get install make"
        )
    command = ["make", "-s", "-C", root, f"BUILD={BUILD}", "LDFLAGS=-s " + os.getenv("LDFLAGS", "")]
    needs = subprocess.run([*command, f"{BUILD}/has-build"], capture_output=True, text=True)
    if needs.returncode:
        missing = needs.stderr.partition("Missing:")[2].partition("\n")[0]
        advice = f"Building ptxfix needs{missing}. On Debian or Ubuntu: apt-get install{missing}"
        raise SystemExit(advice if missing else needs.stderr)
    subprocess.run([*command, f"-j{len(os.sched_getaffinity(0))}", *targets], check=True)


def codec_files() -> dict[str, str]:
    """This machine's codecs and the licences of all libraries, each with its place in the wheel."""
    files = {}
    for library in (*CODECS, *LIBZIP):
        ask = [*shlex.split(os.getenv("CC", "cc")), f"-print-file-name={library}"]
        found = Path(subprocess.check_output(ask, text=True).strip())
        if found.is_absolute():
            files[str(found.resolve())] = f"ptxfix/{library}"
        elif library in CODECS:
            print(f"warning: there is no {library} to put in the wheel")
    if not any("libzip" in place for place in files.values()):
        print("warning: there is no libzip to put in the wheel")
    for package in (*CODECS.values(), *LIBZIP.values(), "libiberty-dev"):
        for licence in Path("/usr/share/doc").glob(f"{package}/copyright"):
            files[str(licence)] = f"ptxfix/licenses/{package}"
    return files


class MakeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "sdist":
            make(self.root, f"{BUILD}/shipped/checksums")
            build_data["force_include"][f"{BUILD}/shipped"] = "generated"
            return
        if version == "editable":
            raise SystemExit("Instead of pip install -e: make python, and PYTHONPATH=build/python")
        files = (f"{BUILD}/{name}" for name in (*PROGRAMS, "libptxfix.so"))
        make(self.root, *files, "exec-libraries")
        build_data["force_include"][f"{BUILD}/libptxfix.so"] = "ptxfix/libptxfix.so"
        build_data["force_include"].update(codec_files())
        build_data["shared_scripts"] = {f"{BUILD}/{name}": name for name in PROGRAMS}
        build_data["shared_data"] = {f"{BUILD}/exec": "lib/ptxfix"}
        # ctypes needs nothing of one Python's ABI.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
