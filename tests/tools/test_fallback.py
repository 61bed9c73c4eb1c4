"""The command, with a backend that accepts an op and then can't compile it."""

from __future__ import annotations

import json
import os
from pathlib import Path

from command_case import BOTH, ONNX, CommandCase, Y

PLUGIN = Path(os.environ["SAVING_PLUGIN"]).resolve()
FAULTY = ["--backend", f"{PLUGIN}:breaks_on=Tanh", "--input", "x=x.npy"]


class Fallback(CommandCase):
    def test_a_fallback_is_told_on_standard_error_and_in_json(self) -> None:
        for model in BOTH:
            for command in (["run"], ["bench", "--runs", "1"]):
                result = self.execute(*command, *model, *FAULTY, "--json")
                self.assertEqual(result.returncode, 0, result.stderr)
                (warning,) = json.loads(result.stdout)["warnings"]
                self.assert_says(warning, "(Tanh) doesn't compile", "internal compiler error")
                self.assertEqual(result.stderr, f"nettransform: warning: {warning}\n")

    def test_the_answer_is_right_and_only_the_final_partitions_are_cached(self) -> None:
        for _ in range(2):
            result = self.execute("run", *ONNX, *FAULTY, "--cache-dir", "programs", "--json")
            self.assert_close(json.loads(result.stdout)["outputs"][0]["first_values"], Y.values)
            self.assertEqual(len(list((self.folder / "programs").iterdir())), 2)

    def test_strictness_and_demands_fail_the_run(self) -> None:
        run = ["run", *ONNX, *FAULTY]
        self.assert_exits(1, [*run, "--strict"], "strict_compile is set", "(Tanh) doesn't compile")
        self.assert_exits(1, [*run, "--cache-dir", "c", "--cache-mode", "build"], "(Tanh) doesn't compile")
        self.assert_exits(1, [*run, "--min-offload", "100"], "% of the FLOPs", "op 1 (Tanh): it doesn't")
        self.assert_exits(1, [*run, "--require", "npu"], "backend 'npu' is required")
        self.assert_exits(2, [*run, "--min-offload", "101"], "from 0 to 100")

    def test_the_host_alone_offloads_nothing(self) -> None:
        self.assert_exits(1, ["transform", *ONNX, "--min-offload", "1"], "only 0.0% of the FLOPs")
