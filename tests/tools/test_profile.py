"""`nettransform bench --profile` and `--trace`."""

import json
import stat

from command_case import BOTH, ONNX, CommandCase, reject_constant
from files import Op, Port, onnx_model, zeros


class Profile(CommandCase):
    def profile(self, *words):
        return self.json("bench", *words, "--profile", "--runs", "3")["profile"]

    def events(self, name="trace.json"):
        return json.loads(self.read(name).decode(), parse_constant=reject_constant)["traceEvents"]

    def test_steps_lie_in_their_partitions_and_totals_add_up(self):
        for model in BOTH:
            profile = self.profile(*model, "--input", "x=x.npy", "--block", "1")
            parts = profile["partitions"]
            self.assertEqual(profile["runs"], 3)
            self.assertEqual(
                [(part["kind"], part.get("partition"), part["ops"]) for part in parts],
                [("partition", 0, [0]), ("host", None, [1]), ("partition", 1, [2, 3])],
            )
            for part in parts:
                steps = [step for step in profile["steps"] if step["parent"] == part["id"]]
                self.assertEqual([op["net_pos"] for step in steps for op in step["ops"]], part["ops"])
                self.assertLessEqual(sum(step["ms"] for step in steps), part["ms"] + 1e-5)
            dense = profile["steps"][0]
            self.assertEqual((dense["kernel"], dense["nodes"], dense["calls"]), ("dense", ["Gemm"], 1))
            self.assertEqual((dense["output"]["shape"], dense["flops"]), ([2, 2], 2 * 2 * 3 * 2))
            for table in ["steps", "op_types", "kernels"]:
                total = sum(row["ms"] for row in profile[table]) + profile["outside_steps_ms"]
                self.assertAlmostEqual(total, profile["mean_ms"], places=4)

    def test_ops_on_reference_kernels_can_be_listed(self):
        ops = [Op("Conv", ["x", "w"], ["a"]), Op("Relu", ["a"], ["b"]), Op("Atanh", ["b"], ["y"])]
        ports = [Port("x", [1, 2, 4, 4])], [Port("y", [1, 3, 4, 4])]
        self.write("model.onnx", onnx_model(ops, *ports, {"w": zeros(3, 2, 1, 1)}))
        self.assertEqual(
            [(step["kernel"], [op["type"] for op in step["ops"]]) for step in self.profile(*ONNX)["steps"]],
            [
                ("to_channels_last", []),
                ("conv_direct", ["Conv", "Relu"]),
                ("to_channels_first", []),
                ("reference", ["Atanh"]),
            ],
        )
        self.assertEqual(
            [row["kernel"] for row in self.profile(*ONNX, "--reference")["kernels"]], ["reference"]
        )

    def test_tables(self):
        self.assertNotIn("profile", self.json("bench", *ONNX, "--trace", "trace.json"))
        tables = self.text("bench", *ONNX, "--profile", "--runs", "2")
        self.assert_says(
            tables, "2 profiled runs", "partition 0 (cpu), 4 ops", "dense (cpu)", "slowest steps"
        )
        self.assert_says(tables, "Gemm [1,3] [2,3] [2] -> [1,2]")
        self.assertRegex(self.text("bench", *ONNX, "--profile-steps"), r"(?s)in order.*Gemm.*Tanh.*Relu.*Sub")

    def test_the_trace_nests_and_keeps_names_as_text(self):
        odd = 'a"\\\n\x1b' + "é" * 200
        name = "".join(f"\\{byte:03o}" for byte in odd.encode())
        text = f'op {{ type: "Relu" input: "x" output: "y" name: "{name}" }} external_output: "y"'
        self.write("net.pbtxt", text.encode())
        self.text("bench", "net.pbtxt", "--shape", "x:2", "--runs", "2", "--trace", "trace.json")
        events = self.events()
        self.assertEqual([event["name"] for event in events], ["run", "partition 0 (cpu)", "Relu"] * 2)
        self.assertEqual(events[2]["args"]["op"], odd[:52])
        for outer, inner in [events[0:2], events[1:3], events[3:5], events[4:6]]:
            self.assertLessEqual(outer["ts"], inner["ts"])
            self.assertLessEqual(inner["ts"] + inner["dur"], outer["ts"] + outer["dur"] + 1e-6)

    def test_a_long_trace_is_cut_short_with_a_warning(self):
        result = self.execute("bench", *ONNX, "--runs", "30000", "--threads", "1", "--trace", "trace.json")
        self.assertEqual(result.returncode, 0)
        self.assert_says(result.stderr, "only the first 100000 of 120000 spans")
        self.assertEqual(len(self.events()), 100000)

    def test_the_trace_replaces_its_file_whole(self):
        self.write("old.json", b"old")
        (self.folder / "old.json").chmod(0o600)
        (self.folder / "link.json").symlink_to("old.json")
        before = set(self.folder.iterdir())
        self.text("bench", *ONNX, "--runs", "1", "--trace", "link.json")
        self.assertEqual(self.events("old.json")[0]["name"], "run")
        self.assertEqual(stat.S_IMODE((self.folder / "old.json").stat().st_mode), 0o600)
        self.assert_exits(1, ["bench", *ONNX, "--trace", "missing/trace.json"], "missing/trace.json")
        self.assert_exits(1, ["bench", *ONNX, "--trace", "."], "directory")
        self.assertEqual(set(self.folder.iterdir()), before)
