"""`nettransform run`."""

import math

from command_case import BOTH, CAFFE2, CAFFE2_OPS, ONNX, ONNX_OPS, WEIGHTS, CommandCase, X, Y
from files import Op, Port, Tensor, caffe2_init_net, caffe2_net, onnx_model, parse_npy, tensor_proto, zeros

GIVEN = ["--input", "x=x.npy"]


def subtraction(first, second):
    ports = [Port(first, [1]), Port(second, [1])]
    return onnx_model([Op("Sub", [first, second], ["y"])], ports, [Port("y", [1])])


class Inputs(CommandCase):
    def test_every_way_of_running_gives_the_answer(self):
        for model in BOTH:
            for flags in [[], ["--block", "1"], ["--reference"], ["--threads", "1"], ["--threads", "3"]]:
                self.assert_computes([*model, *GIVEN, *flags])

    def test_a_tensor_proto(self):
        self.write("x.pb", tensor_proto(X))
        for model in BOTH:
            self.assert_computes([*model, "--input", "x=x.pb"])

    def test_names_and_paths_may_hold_separators(self):
        self.write("model.onnx", subtraction("a:0", "a:0=b"))
        self.write("k=v/5:0.npy", Tensor([1], [5]))
        self.write("k=v/2:0.npy", Tensor([1], [2]))
        given = ["--input", "a:0=b=k=v/2:0.npy", "--input=a:0=k=v/5:0.npy"]
        self.assert_computes([*ONNX, *given, "--shape", "a:0:1"], Tensor([1], [3]))

    def test_a_folder_follows_the_order_of_the_net(self):
        self.write("model.onnx", subtraction("z", "a"))
        self.write("in/input_0.pb", tensor_proto(Tensor([1], [5])))
        self.write("in/input_1.npy", Tensor([1], [2]))
        self.assert_computes([*ONNX, "--input-dir", "in"], Tensor([1], [3]))
        self.write("one.npy", Tensor([1], [1]))
        self.assert_computes([*ONNX, "--input-dir", "in", "--input", "z=one.npy"], Tensor([1], [-1]))

    def test_a_folder_skips_weights(self):
        self.write(
            "model.onnx",
            onnx_model(ONNX_OPS, [Port("b", [2]), Port("x", [2, 3])], [Port("y", [2, 2])], WEIGHTS),
        )
        self.write("net.pb", caffe2_net(CAFFE2_OPS, ["W", "b", "x"], ["y"]))
        self.write("in/input_0.npy", X)
        for model in BOTH:
            self.assert_computes([*model, "--input-dir", "in"])

    def test_bad_folders(self):
        self.assert_exits(1, ["run", *ONNX, "--input-dir", "absent"], "absent", "No such file")
        self.assert_exits(1, ["run", *ONNX, "--input-dir", "x.npy"], "x.npy is not a folder")
        self.write("in/input_1.npy", X)
        self.assert_exits(1, ["run", *ONNX, "--input-dir", "in"], "in/input_1.npy is one file too many")
        self.assert_exits(1, ["run", *ONNX, "--input-dir", "."], "'x'", "input_0.pb or input_0.npy")

    def test_an_input_replaces_a_weight(self):
        self.write("W.npy", zeros(2, 3))
        self.write("b.npy", Tensor([2], [-1, -2]))
        for model in BOTH:
            given = [*GIVEN, "--input", "W=W.npy", "--input", "b=b.npy"]
            self.assert_computes([*model, *given], Tensor([2, 2], [1, 2, 1, 2]))

    def test_a_placeholder_of_several_elements_in_the_init_net(self):
        self.write("init.pb", caffe2_init_net({**WEIGHTS, "x": zeros(2)}))
        self.write("in/input_0.npy", X)
        self.assert_computes([*CAFFE2, *GIVEN])
        self.assert_computes([*CAFFE2, "--input-dir", "in"])
        self.assert_exits(1, ["run", *CAFFE2], "placeholder", "--input x=FILE")

    def test_a_caffe2_net_that_declares_no_inputs(self):
        self.write("net.pb", caffe2_net(CAFFE2_OPS, [], ["y"]))
        self.write("in/input_0.npy", X)
        self.assert_computes([*CAFFE2, *GIVEN])
        self.assert_computes([*CAFFE2, "--input-dir", "in"])

    def test_missing_weights_suggest_an_init_net(self):
        self.assert_exits(1, ["run", "net.pb", *GIVEN], "'W'", "--init")


class Bounds(CommandCase):
    def test_a_smaller_batch_runs(self):
        for model in BOTH:
            self.assert_computes([*model, *GIVEN, "--max-batch", "8"])
            self.assert_computes([*model, *GIVEN, "--max-batch", "2"])
        self.assert_computes([*CAFFE2, *GIVEN, "--shape", "x:8,3", "--max-batch", "8"])

    def test_a_larger_batch_is_refused(self):
        self.write("x.npy", zeros(9, 3))
        self.assert_exits(
            1, ["run", *CAFFE2, *GIVEN, "--shape", "x:8,3", "--max-batch", "8"], "'x'", "9", "8"
        )

    def test_a_bound_on_a_declared_symbol_holds(self):
        self.assert_computes([*ONNX, *GIVEN, "--bound", "n=2"])
        self.assert_exits(1, ["run", *ONNX, *GIVEN, "--bound", "n=1"], "'x'")

    def test_a_saved_cut_keeps_its_hints(self):
        self.text("transform", *CAFFE2, "--shape", "x:8,3", "--max-batch", "8", "-o", "net.pb")
        self.assert_computes([*CAFFE2, *GIVEN])
        self.write("x.npy", zeros(9, 3))
        self.assert_exits(1, ["run", *CAFFE2, *GIVEN], "'x'", "9", "8")

    def test_an_empty_batch(self):
        self.write("x.npy", zeros(0, 3))
        self.assert_computes([*ONNX, *GIVEN], Tensor([0, 2], []))
        self.assertEqual(self.text("run", *ONNX, *GIVEN), "y: float32 [0,2]\n")


class Outputs(CommandCase):
    def pass_through(self, tensor):
        """The words that run a net whose output is `tensor`."""
        ports = [Port(name, tensor.shape, tensor.dtype) for name in "xy"]
        self.write("model.onnx", onnx_model([Op("Identity", ["x"], ["y"])], ports[:1], ports[1:]))
        self.write("x.npy", tensor)
        return ["run", *ONNX, *GIVEN]

    def test_files_follow_the_order_of_the_net(self):
        outputs = [Port("y", [2, 2]), Port("dense", [2, 2])]
        self.write("model.onnx", onnx_model(ONNX_OPS, [Port("x", [2, 3])], outputs, WEIGHTS))
        answer = self.json("run", *ONNX, *GIVEN, "--output-dir", "new/deep")["outputs"]
        self.assertEqual([o["file"] for o in answer], ["new/deep/output_0.npy", "new/deep/output_1.npy"])
        self.assert_close(parse_npy(self.read("new/deep/output_0.npy")).values, Y.values)
        self.assert_close(parse_npy(self.read("new/deep/output_1.npy")).values, [-1.5, 0, 2.5, 1])

    def test_tensor_protos(self):
        self.text(*self.pass_through(X), "--output-dir", "out", "--output-format", "pb")
        self.assertEqual(self.read("out/output_0.pb"), tensor_proto(X, "y"))

    def test_a_folder_that_cannot_be_made(self):
        self.assert_exits(1, ["run", *ONNX, *GIVEN, "--output-dir", "x.npy/out"], "x.npy/out")
        self.assert_exits(1, ["run", *ONNX, *GIVEN, "--output-dir", "x.npy"], "x.npy")

    def test_summary(self):
        words = self.pass_through(Tensor([2, 6], range(-2, 10)))
        self.assertEqual(
            self.text(*words), "y: float32 [2,6]\n  -2 -1 0 1 2 3 4 5 6 7 ...\n  min -2, max 9, mean 3.5\n"
        )
        expected = {"name": "y", "type": "float32", "shape": [2, 6], "first_values": list(range(-2, 8))}
        output = {**expected, "min": -2, "max": 9, "mean": 3.5, "nans": 0}
        self.assertEqual(self.json(*words), {"outputs": [output], "warnings": []})

    def test_values_are_exact_in_json(self):
        for tensor in [
            Tensor([3], [2**63 - 2, 2**63 - 1, -(2**63)], "int64"),
            Tensor([4], [65504, -0.5, 2**-9, 0], "float16"),
            Tensor([2], [0.1, -1e300], "float64"),
            Tensor([], [255], "uint8"),
        ]:
            (output,) = self.json(*self.pass_through(tensor))["outputs"]
            self.assertEqual(output["first_values"], tensor.values)
            self.assertEqual((output["min"], output["max"]), (min(tensor.values), max(tensor.values)))

    def test_values_that_are_not_finite(self):
        for dtype in ["float32", "float16"]:
            words = self.pass_through(Tensor([3], [math.nan, math.inf, -math.inf], dtype))
            (output,) = self.json(*words)["outputs"]
            self.assertEqual(output["first_values"], ["NaN", "Infinity", "-Infinity"])
            self.assertEqual((output["min"], output["max"], output["nans"]), ("-Infinity", "Infinity", 1))
            self.assert_says(self.text(*words), "nan inf -inf", "1 NaN")
