"""`nettransform transform`."""

from command_case import BOTH, CAFFE2, ONNX, WEIGHTS, CommandCase
from files import Op, Port, onnx_model

HINT = ["--shape", "x:2,3"]


class Transform(CommandCase):
    def cut(self, *words):
        """The positions in each partition, and those in none."""
        report = self.json("transform", *words)
        return [p["ops"] for p in report["partitions"]], [op["net_pos"] for op in report["host_ops"]]

    def test_report(self):
        for model in BOTH:
            report = self.json("transform", *model, *HINT, "--block", "1")
            self.assertEqual(report["ops"], 4)
            self.assertGreater(report["transform_ms"], 0)
            first, second = report["partitions"]
            boundary = {"inputs": ["x"], "outputs": ["dense"], "input_bytes": 24, "output_bytes": 16}
            self.assertEqual(first, {"backend": "cpu", "ops": [0], "flops": 2 * 2 * 3 * 2, **boundary})
            self.assertEqual((sorted(second["inputs"]), second["outputs"]), (["bent", "dense"], ["y"]))
            (host_op,) = report["host_ops"]
            self.assertEqual((host_op["net_pos"], host_op["type"]), (1, "Tanh"))
            self.assertIn("block", host_op["reason"])

    def test_account(self):
        self.assert_says(
            self.text("transform", *ONNX, "--block-op", "Tanh"),
            "3 in 2 partitions, 1 on the host, 0 folded",
            "Partition 1 on cpu: 2 ops, at 2-3",
            "1 Relu, 1 Sub",
            "1 Tanh, at 1: ",
        )

    def test_it_names_the_flags_that_a_caffe2_net_lacks(self):
        self.assert_says(self.text("transform", *CAFFE2), "No shape is given for x: pass --shape")
        self.assert_says(self.text("transform", "net.pb", *HINT), "given for W, b: ", "--init FILE")
        for words in [ONNX, [*CAFFE2, *HINT]]:
            self.assertNotIn("--shape", self.text("transform", *words, "--block", "1"))

    def test_blocklists_add_up(self):
        for model in BOTH:
            self.assertEqual(self.cut(*model, *HINT), ([[0, 1, 2, 3]], []))
            self.assertEqual(self.cut(*model, *HINT, "--block", "0,2-3"), ([[1]], [0, 2, 3]))
            self.assertEqual(self.cut(*model, *HINT, "--block-op", "Tanh,Sub"), ([[0], [2]], [1, 3]))
            flags = ["--block", "0", "--block", "1", "--block-op", "Sub"]
            self.assertEqual(self.cut(*model, *HINT, *flags), ([[2]], [0, 1, 3]))

    def test_an_option_reaches_the_library(self):
        self.assertEqual(self.cut(*ONNX, "--block", "1", "--option", "min_ops=2"), ([[2, 3]], [0, 1]))

    def test_backends(self):
        self.assertEqual(self.cut(*ONNX, "--backend", "cpu"), ([[0, 1, 2, 3]], []))
        self.assert_exits(1, ["transform", *ONNX, "--backend", "abacus"], "abacus")
        self.assert_exits(1, ["transform", *ONNX, "--backend", "abacus", "--backend", "cpu"], "abacus")

    def test_folded_ops(self):
        ops = [Op("Tanh", ["b"], ["t"]), Op("Add", ["x", "t"], ["y"])]
        self.write("model.onnx", onnx_model(ops, [Port("x", [2])], [Port("y", [2])], WEIGHTS))
        (folded,) = self.json("transform", *ONNX)["host_ops"]
        self.assertEqual((folded["net_pos"], folded["type"], folded["reason"]), (0, "Tanh", "folded"))
        self.assertIn("Folded: 1 op", self.text("transform", *ONNX))

    def test_the_account_of_a_large_net_is_short(self):
        count = 4000
        ops = [Op(["Relu", "Tanh"][i % 2], [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
        self.write("model.onnx", onnx_model(ops, [Port("v0", [2])], [Port(f"v{count}", [2])]))
        for flags in [["--block-op", "Tanh"], ["--block", f"0-{count - 1}"]]:
            self.assertLess(len(self.text("transform", *ONNX, *flags)), 2000)
        self.assertIn("2000 Tanh, at 1,3,5,7,9,11,...: ", self.text("transform", *ONNX, "--block-op", "Tanh"))
        partitions, host_ops = self.cut(*ONNX, "--block-op", "Tanh")
        self.assertEqual((len(partitions), len(host_ops)), (2000, 2000))


class Saving(CommandCase):
    def test_nothing_is_written_unless_asked(self):
        before = set(self.folder.iterdir())
        self.text("transform", *ONNX)
        self.assertEqual(set(self.folder.iterdir()), before)

    def test_a_saved_cut_runs(self):
        for model in BOTH:
            self.assertEqual(
                self.json("transform", *model, *HINT, "--block", "1", "--output", "cut")["file"], "cut"
            )
            self.assertIn(b"Onnxifi", self.read("cut"))
            self.assert_computes(["cut", *model[1:], "--input", "x=x.npy"])

    def test_a_model_may_replace_itself(self):
        self.text("transform", *ONNX, "-o", "model.onnx")
        self.assert_computes([*ONNX, "--input", "x=x.npy"])

    def test_caffe2_weights_stay_in_the_init_net(self):
        init = self.read("init.pb")
        self.assertIn("--init init.pb", self.text("transform", *CAFFE2, *HINT, "-o", "cut.pb"))
        self.assert_exits(1, ["transform", *CAFFE2, *HINT, "-o", "./init.pb"], "is the init net")
        self.assertEqual(self.read("init.pb"), init)

    def test_failures_leave_no_file(self):
        before = set(self.folder.iterdir())
        self.assert_exits(1, ["transform", *ONNX, "-o", "absent/cut.onnx"], "absent/cut.onnx")
        self.assert_exits(1, ["transform", *ONNX, "--shape", "x:2,4", "-o", "cut.onnx"], "'x'")
        self.assertEqual(set(self.folder.iterdir()), before)
