"""`nettransform tune` and stated costs. The search itself is tested on a simulated clock, in C."""

import os

from command_case import BOTH, ONNX, CommandCase

SLOW = ["--backend", os.environ["SLOW_PLUGIN"]]
COSTLY = ["--backend", os.environ["SLOW_PLUGIN"] + ":costs=stated"]
QUICK = ["--rounds", "3", "--threads", "1"]


class Tune(CommandCase):
    def test_the_blocklist_keeps_the_op_that_sleeps_on_the_host(self):
        for model in BOTH:
            words = [*model, *SLOW, "--shape", "x:2,3"]
            answer = self.json("tune", *words, *QUICK)
            self.assertGreaterEqual(answer["untuned_ms"], 20)
            self.assertEqual(answer["search"], "complete")
            self.assertIn("Tanh", [each["what"] for each in answer["comparisons"]])
            cut = self.json("transform", *words, "--block", answer["block"])
            self.assertIn("Tanh", [op["type"] for op in cut["host_ops"]])
            self.assertEqual(len(cut["partitions"]), answer["partitions"])
            self.assert_computes([*words, "--block", answer["block"], "--input", "x=x.npy"])

    def test_with_no_time_it_still_compares_with_the_cpu(self):
        said = self.text("tune", *ONNX, *SLOW, *QUICK, "--budget", "0")
        self.assert_says(said, "1 comparison of 3 rounds", "The time ran out", "Add --block 0-3\n")

    def test_the_users_blocklist_holds_throughout(self):
        answer = self.json("tune", *ONNX, *SLOW, *QUICK, "--block-op", "Tanh")
        self.assertNotIn("Tanh", [each["what"] for each in answer["comparisons"]])
        self.assert_says(self.text("tune", *ONNX, *SLOW, *QUICK, "--block", "0-3"), "nothing to tune")

    def test_bad_usage(self):
        self.assert_exits(2, ["tune", *ONNX], "needs a --backend")
        for flag, value in [("--rounds", "2"), ("--rounds", "many"), ("--budget", "-1"), ("--budget", "1.5")]:
            self.assert_exits(2, ["tune", *ONNX, *SLOW, flag, value], f"{flag} {value}: ")


class StatedCosts(CommandCase):
    def test_backends_shows_them(self):
        self.assert_says(
            self.text("backends", *COSTLY), "costs: 2000 GFLOP/s, 1e+06 us a partition, 8000 MB of memory\n"
        )
        cpu, slow = self.json("backends", *COSTLY)["backends"]
        self.assertEqual(cpu["costs"], {})
        self.assertEqual(
            slow["costs"], {"flops_per_second": 2e12, "partition_seconds": 1, "memory_bytes": 8e9}
        )

    def test_transform_heeds_them_unless_told_not_to(self):
        self.assert_says(self.text("transform", *ONNX, *COSTLY), "it doesn't pay on slow")
        self.assertEqual(self.json("transform", *ONNX, *COSTLY, "--option", "use_costs=0")["host_ops"], [])

    def test_check_backend_ignores_them(self):
        self.assertGreater(self.json("check-backend", COSTLY[1], "--ops", "Relu")["passed"], 0)
