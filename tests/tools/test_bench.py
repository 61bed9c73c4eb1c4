"""`nettransform bench`."""

from command_case import BOTH, CAFFE2, ONNX, CommandCase
from files import Op, Port, Tensor, caffe2_init_net, caffe2_net, onnx_model, zeros


class Bench(CommandCase):
    def shapes(self, *words):
        return {port["name"]: port["shape"] for port in self.json("bench", *words, "--runs", "1")["inputs"]}

    def test_report(self):
        for model in BOTH:
            answer = self.json("bench", *model, "--input", "x=x.npy", "--runs", "7", "--threads", "2")
            self.assertEqual((answer["runs"], answer["threads"]), (7, 2))
            for field in ["load_ms", "transform_ms", "compile_ms", "first_run_ms", "min_ms"]:
                self.assertGreater(answer[field], 0)
            self.assertLessEqual(answer["min_ms"], answer["median_ms"])
            self.assertLessEqual(answer["median_ms"], answer["p99_ms"])

    def test_defaults(self):
        self.assertRegex(
            self.text("bench", *ONNX), r"50 runs on [1-9]\d* threads?, with input 'x' float32 \[1,3\]"
        )

    def test_a_varying_size_takes_its_bound(self):
        self.assertEqual(self.shapes(*ONNX, "--bound", "n=5"), {"x": [5, 3]})
        self.assertEqual(self.shapes(*CAFFE2, "--shape", "x:6,3", "--max-batch", "6"), {"x": [6, 3]})
        self.assertEqual(self.shapes(*CAFFE2, "--shape", "x:seq,3", "--max-seq", "4"), {"x": [4, 3]})

    def test_a_made_up_input_agrees_with_a_given_one(self):
        inputs = [Port("x", ["n", 3]), Port("other", ["n", 1], "float32")]
        self.write(
            "model.onnx",
            onnx_model([Op("Concat", ["x", "other"], ["y"], {"axis": 1})], inputs, [Port("y", ["n", 4])]),
        )
        self.assertEqual(self.shapes(*ONNX, "--input", "x=x.npy"), {"x": [2, 3], "other": [2, 1]})

    def test_an_unknown_shape_is_asked_for(self):
        self.assert_exits(1, ["bench", *CAFFE2], "'x'", "--shape x:")

    def test_made_up_indices_are_valid(self):
        ops = [Op("Gather", ["table", "ids"], ["y"])]
        model = onnx_model(ops, [Port("ids", [64], "int64")], [Port("y", [64, 2])], {"table": zeros(1, 2)})
        self.write("model.onnx", model)
        self.assertEqual(self.shapes(*ONNX), {"ids": [64]})

    def test_made_up_lengths_add_up(self):
        self.write("init.pb", caffe2_init_net({"table": zeros(5, 2)}))
        hints = ["--shape", "ids:11,int64", "--shape", "lengths:4,int32"]
        for op, more_hints in [
            (Op("SparseLengthsSum", ["table", "ids", "lengths"], ["y"]), []),
            (Op("SparseLengthsWeightedSum", ["table", "w", "ids", "lengths"], ["y"]), ["--shape", "w:11"]),
        ]:
            self.write("net.pb", caffe2_net([op], op.inputs, ["y"]))
            self.assertEqual(self.shapes(*CAFFE2, *hints, *more_hints)["lengths"], [4])

            self.write("lengths.npy", Tensor([4], [1, 1, 1, 1], "int32"))
            self.assert_exits(
                1, ["bench", *CAFFE2, *hints, *more_hints, "--input", "lengths=lengths.npy"], "11"
            )
