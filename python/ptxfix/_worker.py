"""Kernels run in a child process. On a GPU, a fault ruins every context of its process, and only
the end of the process stops a kernel."""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

from ._library import Input, Setting, call
from ._report import UNAVAILABLE, Outcome, refusal

START = "import sys; sys.path.append(sys.argv[1]); from ptxfix import _worker; _worker.serve()"
PR_SET_PDEATHSIG = 1


def run_apart(command: str, source: Input, settings: list[Setting], folder: Path) -> Outcome:
    """The worker's temporary files go to `folder`, so that killing it leaves none behind."""
    answer = folder / "answer"
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", START, Path(__file__).parent.parent, answer],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(folder)},
    ) as worker:
        try:
            printed, errors = worker.communicate(pickle.dumps((command, source, settings)))
        finally:
            worker.kill()
            worker.wait()
    said = errors.decode(errors="replace")
    if worker.returncode == -signal.SIGINT:
        raise KeyboardInterrupt
    if worker.returncode:
        message = f"the process that ran the kernel ended with status {worker.returncode}\n{said}"
        raise refusal(message.strip(), "device", UNAVAILABLE)
    outcome: Outcome = pickle.loads(answer.read_bytes())
    # The driver itself prints a kernel's printf, and its failed assertions.
    return outcome._replace(output=printed + outcome.output, text=said + outcome.text)


def serve() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    command, source, settings = pickle.load(sys.stdin.buffer)
    Path(sys.argv[2]).write_bytes(pickle.dumps(call(command, [source], settings)))
    ctypes.CDLL(None).fflush(None)
    os._exit(0)  # an orderly exit might wait for a kernel that timed out
