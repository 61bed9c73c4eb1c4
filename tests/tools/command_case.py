"""What the tests of the command share: a folder to work in, and one small net in both formats.

The net is y = Relu(Tanh(x W' + b)) - x W' - b, as four ops. Blocking the Tanh, op 1, cuts it in two.
"""

from __future__ import annotations

import json
import math
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from files import Op, Port, Tensor, caffe2_init_net, caffe2_net, npy, onnx_model, parse_npy

COMMAND = Path(os.environ["NETTRANSFORM"]).resolve()
SOURCE_ROOT = Path(__file__).resolve().parents[2]

WEIGHTS = {"W": Tensor([2, 3], [1, 0, -1, 0.5, 0.25, 0]), "b": Tensor([2], [0.5, -1])}
X = Tensor([2, 3], [1, 2, 3, 4, 0, 2])
DENSE = [-1.5, 0, 2.5, 1]
Y = Tensor([2, 2], [max(math.tanh(value), 0) - value for value in DENSE])

TAIL = [Op("Tanh", ["dense"], ["bent"]), Op("Relu", ["bent"], ["kept"]), Op("Sub", ["kept", "dense"], ["y"])]
ONNX_OPS = [Op("Gemm", ["x", "W", "b"], ["dense"], {"transB": 1}), *TAIL]
CAFFE2_OPS = [Op("FC", ["x", "W", "b"], ["dense"]), *TAIL]

ONNX = ["model.onnx"]
CAFFE2 = ["net.pb", "--init", "init.pb"]
BOTH = [ONNX, CAFFE2]


def reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


class CommandCase(unittest.TestCase):
    """Each test runs commands in a folder of its own, with model.onnx, net.pb, init.pb and x.npy."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.write("model.onnx", onnx_model(ONNX_OPS, [Port("x", ["n", 3])], [Port("y", ["n", 2])], WEIGHTS))
        self.write("net.pb", caffe2_net(CAFFE2_OPS, ["x", "W", "b"], ["y"]))
        self.write("init.pb", caffe2_init_net(WEIGHTS))
        self.write("x.npy", X)

    def write(self, name: str, content: bytes | Tensor) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(npy(content) if isinstance(content, Tensor) else content)
        return name

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def execute(self, *words: str, stdout: Any = subprocess.PIPE) -> subprocess.CompletedProcess[str]:
        """Decoding is strict, so anything printed that is not UTF-8 fails the test."""
        return subprocess.run(
            [COMMAND, *words],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            check=False,
        )

    def text(self, *words: str) -> str:
        result = self.execute(*words)
        self.assertEqual((result.returncode, result.stderr), (0, ""), words)
        return result.stdout

    def json(self, *words: str) -> Any:
        return json.loads(self.text(*words, "--json"), parse_constant=reject_constant)

    def assert_says(self, text: str, *phrases: str) -> None:
        for phrase in phrases:
            self.assertIn(phrase, text)

    def assert_exits(self, status: int, words: list[str], *phrases: str) -> None:
        """It prints nothing but its own messages, so a sanitizer's report does not pass for one."""
        with self.subTest(words=words):
            result = self.execute(*words)
            self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
            self.assertRegex(result.stderr, r"\A(nettransform: .+\n)+\Z")
            self.assert_says(result.stderr, *phrases)

    def assert_close(self, actual: Any, expected: Any) -> None:
        self.assertEqual(len(actual), len(expected))
        for got, wanted in zip(actual, expected):
            self.assertAlmostEqual(got, wanted, places=5)

    def assert_computes(self, words: list[str], expected: Tensor = Y) -> None:
        """`run` with these words writes `expected` as its first output."""
        with self.subTest(words=words), tempfile.TemporaryDirectory() as results:
            self.text("run", *words, "--output-dir", results)
            actual = parse_npy((Path(results) / "output_0.npy").read_bytes())
            self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
            self.assert_close(actual.values, expected.values)
