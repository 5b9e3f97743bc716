"""Signals reach the program once, and `exec` ends as the program does and leaves nothing behind."""

import os
import pty
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from python_support import BUILD, DEVICE, skip

EXEC = [os.environ["PTXFIX"], "exec", "--device", DEVICE, "--", sys.executable, "-uSc"]
# Says which signals came before SIGUSR2.
LISTENER = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print(os.getpid())
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGUSR2:
    print("got", int(number))
raise SystemExit(7)
"""
SLEEPER = "import os, time; print(os.getpid()); time.sleep(60)"


class Signals(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        os.environ.update(TMPDIR=folder.name, PTXFIX_CACHE_DIR=f"{folder.name}/cache")

    def start(self, program):
        process = subprocess.Popen([*EXEC, program], stdout=subprocess.PIPE, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        process.stdout.readline()
        return process

    def test_sent_signals_are_passed_on(self):
        process = self.start(LISTENER)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1:
            process.send_signal(number)
            self.assertEqual(process.stdout.readline(), f"got {int(number)}\n")
        process.send_signal(signal.SIGUSR2)
        self.assertEqual(process.wait(), 7)

    def test_ctrl_c_comes_once(self):
        pid, terminal = pty.fork()
        if pid == 0:
            os.execv(EXEC[0], [*EXEC, LISTENER])
        with open(terminal, "r+b", buffering=0) as screen:
            screen.readline()
            screen.write(b"\3")
            self.assertIn(b"got 2", screen.readline())
            os.kill(pid, signal.SIGUSR1)
            self.assertIn(b"got %d" % signal.SIGUSR1, screen.readline())
            os.kill(pid, signal.SIGUSR2)
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 7)

    def test_it_ends_by_the_same_signal(self):
        process = self.start(SLEEPER)
        process.terminate()
        self.assertEqual(process.wait(), -signal.SIGTERM)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["cache"])

    def test_the_program_does_not_outlive_a_kill(self):
        process = self.start(SLEEPER)
        process.kill()
        self.assertEqual(process.communicate(timeout=30)[0], "")


if __name__ == "__main__":
    library = BUILD / "exec/libcuda.so.1"
    if not library.exists() or b"san_init" in library.read_bytes():
        skip("there is no library that can be preloaded")
    unittest.main()
