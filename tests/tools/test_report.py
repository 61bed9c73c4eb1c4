"""The report of `nettransform transform`: its figures, and its picture."""

import re
import shutil
import subprocess
import unittest
from xml.etree import ElementTree

from command_case import ONNX, CommandCase
from files import Op, Port, onnx_model

AWKWARD_NAMES = ['a"b\\N\\', "<b>&lt;]>", "new\nline", "bad@@"]


class Report(CommandCase):
    def write_chain(self, types):
        ops = [Op(kind, [f"v{i}"], [f"v{i + 1}"]) for i, kind in enumerate(types)]
        self.write("model.onnx", onnx_model(ops, [Port("v0", [250])], [Port(f"v{len(ops)}", [250])]))

    def write_awkward_names(self):
        inputs = [Port(name, [2]) for name in AWKWARD_NAMES]
        model = onnx_model([Op("Sum", AWKWARD_NAMES, ["y"])], inputs, [Port("y", [2])])
        self.write("model.onnx", model.replace(b"@@", b"\xff\xc3"))

    def picture(self, *flags):
        self.text("transform", *ONNX, *flags, "--dot", "cut.dot")
        return self.read("cut.dot").decode()

    def test_figures(self):
        words = ["transform", *ONNX, "--bound", "n=10", "--block-op", "Tanh"]
        report = self.json(*words)
        self.assertEqual((report["flops"], report["is_guess"]), (120 + 3 * 20, False))
        self.assertEqual(report["offloaded_share"], 0)  # cpu is the host's own backend
        self.assertEqual(report["boundary_bytes"], 120 + 4 * 80)
        places = [(op["type"], op["partition"], op["flops"]) for op in report["partition_ops"]]
        self.assertEqual(places, [("Gemm", 0, 120), ("Relu", 1, 20), ("Sub", 1, 20)])
        (blocker,) = report["blockers"]
        self.assertEqual((blocker["type"], blocker["partitions_saved"]), ("Tanh", 1))
        self.assert_says(
            self.text(*words),
            "180 FLOP: 89% on cpu, 11% on the host",
            "120 FLOP (67%), 120 B in, 80 B out",
            "1 of 2, if cpu took 1 Tanh",
        )

    def test_a_guess_is_owned_up_to(self):
        self.assertTrue(self.json("transform", *ONNX)["is_guess"])
        self.assertIn("no --bound", self.text("transform", *ONNX))
        self.assertIn("no bound", self.picture())

    def test_a_small_net_is_drawn_op_by_op(self):
        picture = self.picture("--bound", "n=10", "--block", "1")
        self.assert_says(picture, "0: Gemm", "1: Tanh", "Partition 1 on cpu", "blocklist")
        self.assertEqual(sorted(re.findall(r'" (\d+) B "', picture)), ["120", *["80"] * 5])

    def test_what_repeats_is_drawn_once(self):
        self.write_chain(["Relu", "Abs", "Tanh"] * 500)
        picture = self.picture("--block-op", "Tanh")
        self.assert_says(picture, "500 times over", "partitions 0-499", "1 Abs, 1 Relu", "1.0 kB")
        self.assertEqual(picture.count("<b>Partition"), 1)

    def test_a_net_with_no_pattern_is_cut_short(self):
        self.write_chain([kind for length in range(1, 41) for kind in [*["Relu"] * length, "Tanh"]])
        picture = self.picture("--block-op", "Tanh")
        self.assertEqual(picture.count("<b>Partition"), 16)
        self.assertIn("The rest, with 24 partitions", picture)

    def test_names_stay_text_in_json(self):
        self.write_awkward_names()
        (partition,) = self.json("transform", *ONNX)["partitions"]
        self.assertEqual(partition["inputs"], [*AWKWARD_NAMES[:3], "bad\ufffd\ufffd"])

    def test_names_are_escaped_in_the_picture(self):
        self.write_awkward_names()
        self.assert_says(self.picture(), r"a&#34;b\\N\\<", "&#60;b&#62;&amp;lt;", r"new\\x0aline")

    @unittest.skipUnless(shutil.which("dot"), "needs Graphviz")
    def test_graphviz_shows_names_as_they_are(self):
        self.write_awkward_names()
        drawn = subprocess.run(
            ["dot", "-Tsvg"], input=self.picture().encode(), capture_output=True, check=True
        )
        shown = {element.text for element in ElementTree.fromstring(drawn.stdout).iter()}
        self.assertLessEqual({*AWKWARD_NAMES[:2], "new\\x0aline", "bad\ufffd\ufffd"}, shown)

    def test_the_picture_replaces_no_other_file(self):
        self.assert_exits(1, ["transform", *ONNX, "--dot", "model.onnx"], "is a file of the model")
        self.assert_exits(1, ["transform", *ONNX, "--dot", "a", "-o", "a"], "the cut and the picture")
        self.assert_exits(1, ["transform", *ONNX, "--dot", "a", "--export-onnx", "a"], "the export and")
        self.assert_exits(1, ["transform", *ONNX, "--dot", "missing/cut.dot"], "missing/cut.dot")
