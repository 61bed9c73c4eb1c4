"""The demo and the example programs give the right answers."""

import json
import os
import re
import subprocess

from command_case import COMMAND, SOURCE_ROOT, CommandCase

EXAMPLES = SOURCE_ROOT / "examples"
MODEL = str(EXAMPLES / "digits.onnx")
INPUT = str(EXAMPLES / "digits_input.npy")
EXPECTED = json.loads((EXAMPLES / "digits_expected.json").read_text())


def output_of(*words):
    return subprocess.run(words, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


class Examples(CommandCase):
    def test_the_model_agrees_with_onnx_runtime(self):
        for flags in [[], ["--block-op", "Tanh"], ["--reference"]]:
            digit, confidence = self.json("run", MODEL, "--input", f"image={INPUT}", *flags)["outputs"]
            self.assertEqual(digit["first_values"], EXPECTED["digit"])
            self.assert_close(confidence["first_values"], EXPECTED["confidence"])

    def test_demo(self):
        shown = output_of("bash", EXAMPLES / "demo.sh", COMMAND)
        self.assert_says(shown, "$ nettransform run ", "2 partitions, 1 on the host", "\n  3 1 4 1 5 9 2 6\n")

    def test_embed(self):
        self.assertEqual(output_of(os.environ["EMBED"], MODEL), "The picture shows a 4.\n")

    def test_custom_backend(self):
        shown = output_of(os.environ["RUN_PLUGIN"], os.environ["DENSE_PLUGIN"], MODEL, INPUT)
        self.assertRegex(shown, r"Conv +.*no kernel for Conv\nRelu +taken\n")
        self.assertRegex(shown, r"Gemm +taken\nTanh +taken\nGemm +taken\n")
        confidence = [float(number) for number in re.findall(r"confidence (\S+)", shown)]
        self.assert_close(confidence, EXPECTED["confidence"])

    def test_custom_op(self):
        shown = output_of(os.environ["CUSTOM_OP"])
        self.assertRegex(shown, r"Relu +taken\nRepeat +.*com.example::Repeat\nNeg +taken\n")
        self.assertIn("y has 3*batch elements, at most 24\ny = -1 -1 -1 -4 -4 -4\n", shown)
