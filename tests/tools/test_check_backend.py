"""check-backend, on cpu and on the example plug-in."""

import os
from pathlib import Path

from command_case import CommandCase


def taken_ops(report):
    return {op["op"]: op["types"] for op in report["ops"] if op["passed"]}


class CheckBackend(CommandCase):
    def test_cpu_passes_at_each_instruction_set(self):
        checked = []
        for isa in ["baseline", "avx2", "avxvnni", "avx512", "avx512vnni", "neon", "neondot"]:
            option = ["--option", f"cpu.isa={isa}"]
            if self.execute("run", "model.onnx", "--input", "x=x.npy", *option).returncode != 0:
                continue
            report = self.json("check-backend", "cpu", *option)
            self.assertEqual((report["result"], report["failed"]), ("passed", 0))
            refused = {op["op"] for op in report["ops"] if op["unsupported"]}
            self.assertEqual(refused, {"NonMaxSuppression", "NonZero", "Unique"})  # their data sizes them
            checked.append(isa)
        self.assertIn("baseline", checked)

    def test_the_example_passes(self):
        if "DENSE_PLUGIN" not in os.environ:
            self.skipTest("the examples are not built")
        report = self.json("check-backend", str(Path(os.environ["DENSE_PLUGIN"]).resolve()))
        for op in ["Gemm", "Relu", "Tanh", "caffe2::Relu", "caffe2::FC"]:
            self.assertEqual(taken_ops(report)[op], ["float32"])
        self.assertNotIn("Conv", taken_ops(report))

    def test_text(self):
        page = self.text("check-backend", "cpu", "--ops", "Tanh,Unique,RandomNormal", "--seed", "5")
        self.assertRegex(page, r"\Aok +Tanh +\d+ passed, 0 failed, 0 unsupported: float32 float16 ")
        self.assert_says(page, "caffe2::Tanh", "Unsupported: Unique\n", "No case for: RandomNormal\n")

    def test_a_failure_is_shown_and_exits_with_1(self):
        lacking = (
            "neon"
            if self.execute("check-backend", "cpu", "--ops=Not", "--option=cpu.isa=neon").returncode
            else "avx2"
        )
        result = self.execute("check-backend", "cpu", "--ops=Not", f"--option=cpu.isa={lacking}")
        self.assertEqual(result.returncode, 1)
        self.assert_says(result.stdout, "FAIL Not", "Not(bool[3,17])", lacking)

    def test_taking_nothing_exits_with_1(self):
        result = self.execute("check-backend", "cpu", "--ops", "Unique", "--json")
        self.assertEqual(result.returncode, 1)
        self.assert_says(result.stderr, "took none")
        self.assert_says(result.stdout, '"failed"}')

    def test_bad_usage(self):
        self.assert_exits(2, ["check-backend"], "needs a BACKEND")
        self.assert_exits(2, ["check-backend", "cpu", "gpu"], "one BACKEND")
        self.assert_exits(2, ["check-backend", "cpu", "--seed", "x"], "--seed x")
        self.assert_exits(2, ["check-backend", "cpu", "--tolerance-scale", "0"], "above 0")
        self.assert_exits(1, ["check-backend", "absent"], "no backend 'absent'")
        self.assert_exits(1, ["check-backend", "cpu", "--ops", "Rleu", "--json"], "'Rleu'")
