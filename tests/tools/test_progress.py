"""The progress bar and Ctrl-C, on a terminal."""

import contextlib
import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time

from command_case import COMMAND, ONNX, CommandCase

ERASE = b"\r\x1b[K"
PATIENCE_S = 60
LONGER_THAN_THE_BAR_WAITS_S = 0.5


class Progress(CommandCase):
    def start_on_terminal(self, *words, columns=80, term="xterm"):
        self.screen, terminal = pty.openpty()
        self.addCleanup(os.close, self.screen)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        process = subprocess.Popen(
            [COMMAND, *words],
            cwd=self.folder,
            stdout=terminal,
            stderr=terminal,
            env={**os.environ, "TERM": term},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(terminal)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def read_screen(self, until=None):
        shown = b""
        with contextlib.suppress(OSError):  # the command has closed its end
            while until is None or until not in shown:
                self.assertTrue(select.select([self.screen], [], [], PATIENCE_S)[0], shown)
                piece = os.read(self.screen, 4096)
                if not piece:
                    break
                shown += piece
        return shown

    @contextlib.contextmanager
    def slow_model(self):
        """The command that reads slow.onnx is held in its load until the block ends."""
        with (self.folder / "slow.onnx").open("wb") as pipe:
            yield
            pipe.write(self.read("model.onnx"))

    def setUp(self):
        super().setUp()
        os.mkfifo(self.folder / "slow.onnx")

    def test_the_bar_is_erased_before_the_results(self):
        process = self.start_on_terminal("transform", "slow.onnx", columns=20)
        with self.slow_model():
            time.sleep(LONGER_THAN_THE_BAR_WAITS_S)
        first, *bars, results = self.read_screen().split(ERASE)
        self.assertEqual((process.wait(), first), (0, b""))
        self.assertTrue(bars)
        for bar in bars:
            self.assertRegex(bar, rb"\A[ -~]{1,19}\Z")
        self.assertIn(b"4 ops", results)

    def test_no_bar_on_a_pipe_or_a_dumb_terminal(self):
        self.start_on_terminal("transform", "slow.onnx", term="dumb")
        with self.slow_model():
            time.sleep(LONGER_THAN_THE_BAR_WAITS_S)
        self.assertNotIn(ERASE, self.read_screen())

        words = [COMMAND, "transform", "slow.onnx"]
        with subprocess.Popen(
            words, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as piped:
            with self.slow_model():
                time.sleep(LONGER_THAN_THE_BAR_WAITS_S)
            self.assertEqual(piped.communicate()[1], b"")

    def test_ctrl_c_leaves_a_clean_line_and_no_file(self):
        before = set(self.folder.iterdir())
        process = self.start_on_terminal("bench", *ONNX, "--runs", "20000000", "--trace", "trace.json")
        self.assertRegex(self.read_screen(until=b"%"), rb"time +\[#*\.+\] +\d+%")
        process.send_signal(signal.SIGINT)
        self.assertTrue(self.read_screen().endswith(ERASE))
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.assertEqual(set(self.folder.iterdir()), before)

    def test_ctrl_c_during_a_load_saves_nothing(self):
        self.write("cut.onnx", b"old")
        process = self.start_on_terminal("transform", "slow.onnx", "-o", "cut.onnx")
        with self.slow_model():
            process.send_signal(signal.SIGINT)
        self.assertNotIn(b"\n", self.read_screen())
        self.assertEqual((process.wait(), self.read("cut.onnx")), (-signal.SIGINT, b"old"))
