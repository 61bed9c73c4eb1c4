"""Caffe2 nets, hints and flags as their owners have them."""

from command_case import BOTH, CAFFE2, CAFFE2_OPS, WEIGHTS, CommandCase, X
from files import Op, Tensor, caffe2_init_net, caffe2_net, zeros

GIVEN = ["--input", "x=x.npy"]
TYPED_NET = """\ufeff# Trained on a GPU.\r
device_option { device_type: 1 cuda_gpu_id: 3 }\r
op { input: ["x", 'W', "b"] output: "dense" type: "FC" engine: "CUDNN" device_option < device_type: 1 > }\r
op { input: "dense" output: "bent" type: "Tanh" engine: "CUDNN" }\r
op { input: "bent" output: "bent" type: "Relu" }  # in place\r
op { input: "bent" input: "dense" output: "y" type: "Sub" }\r
"""
HINTS = b"""
shapes { name: "x" shape { dims: [4, 3] } dim_type: [BATCH, CONSTANT] }
max_batch_size: 4
"""


class Nets(CommandCase):
    def input_names(self, *words):
        return [port["name"] for port in self.json("inspect", *words)["inputs"]]

    def test_a_typed_net_with_no_ports_and_with_gpu_options(self):
        model = [self.write("net.txt", TYPED_NET.encode()), "--init", "init.pb"]
        self.assertEqual(self.input_names(*model), ["x"])
        self.assert_computes([*model, *GIVEN])
        for saved in ["cut.pb", "cut.pbtxt"]:
            self.text("transform", *model, "--shape", "x:batch,3", "--block", "1", "-o", saved)
            self.assert_computes([saved, "--init", "init.pb", *GIVEN])
        self.assert_says(
            self.read("cut.pbtxt").decode(),
            'external_input: "x"',
            'external_output: "y"',
            'engine: "CUDNN"',
            "device_id: 3",
        )

    def test_the_older_caffe_and_slips_are_named(self):
        for content, phrase in [
            (b'name: "LeNet"\nlayer { }', "line 2, column 1: a Caffe2 net has no field 'layer'"),
            (b'\n  nmae: "net"', "line 2, column 3: unknown field 'nmae'"),
            (TYPED_NET.encode("utf-16"), "UTF-16"),
            (HINTS, "shape hints"),
        ]:
            self.assert_exits(1, ["inspect", self.write("net.prototxt", content)], phrase)

    def test_a_placeholder_is_an_input_with_no_hint(self):
        for placeholder in [zeros(1), zeros(1, 1), Tensor([1], [1.0])]:
            self.write("init.pb", caffe2_init_net({**WEIGHTS, "x": placeholder}))
            self.assertEqual(self.input_names(*CAFFE2), ["x"])
            self.assertEqual(len(self.json("transform", *CAFFE2, "--max-batch", "4")["partitions"]), 1)
            self.assert_computes([*CAFFE2, *GIVEN])
            self.assert_exits(1, ["run", *CAFFE2], "'x'", "missing")

    def test_a_weight_of_one_element_is_no_placeholder(self):
        ops = [Op("Relu", ["x"], ["r"]), Op("Sub", ["zero", "r"], ["n"]), Op("FC", ["n", "W", "b"], ["y"])]
        weights = {"zero": zeros(1), "W": Tensor([1, 3], [1, 1, 1]), "b": zeros(1)}
        self.write("net.pb", caffe2_net(ops, [], ["y"]))
        for placeholders in [{}, {"x": zeros(1)}]:
            self.write("init.pb", caffe2_init_net({**weights, **placeholders}))
            self.assertEqual(self.input_names(*CAFFE2), ["x"])
            self.assert_computes([*CAFFE2, *GIVEN], Tensor([2, 1], [-6, -6]))

    def test_weight_names_keeps_what_looks_like_a_placeholder(self):
        self.write("net.pb", caffe2_net([Op("Exp", ["w"], ["y"])], [], ["y"]))
        self.write("init.pb", caffe2_init_net({"w": zeros(1)}))
        self.assertEqual(self.input_names(*CAFFE2), ["w"])
        self.assertEqual(self.input_names(*CAFFE2, "--option", "weight_names=w"), [])

    def test_an_init_net_in_the_wrong_place(self):
        self.assert_exits(1, ["transform", "init.pb", "--init", "net.pb"], "swapped")
        for command in ["inspect", "transform", "run"]:
            self.assert_says(self.execute(command, "init.pb").stderr, "seems to be an init net", "--init")


class Flags(CommandCase):
    def test_each_form_of_hint_bounds_the_batch(self):
        self.write("five.npy", zeros(5, 3))
        for flags in [
            ["--shape-hints", "x,4,3"],
            ["--shape-hints", "x,4,3,FLOAT#"],
            ["--shape-hints", "x:4,3"],
            ["--shape-hints-file", self.write("hints.pbtxt", HINTS)],
        ]:
            self.assertEqual(self.json("transform", *CAFFE2, *flags)["host_ops"], [])
            self.assert_computes([*CAFFE2, *GIVEN, *flags])
            self.assert_exits(1, ["run", *CAFFE2, "--input", "x=five.npy", *flags], "'x'", "4")
        self.text("run", *CAFFE2, "--input", "x=five.npy", *flags, "--max-batch", "8")

    def test_bad_hints(self):
        self.assert_exits(2, ["transform", *CAFFE2, "--shape-hints", "x,4,3,flaot"], "'flaot'")
        for name in ["net.pb", "model.onnx", "x.npy"]:
            self.assert_exits(
                1, ["transform", *CAFFE2, "--shape-hints-file", name], name, "TensorBoundShapes"
            )

    def test_max_batch_holds_an_input_that_has_no_hint(self):
        self.assert_computes([*CAFFE2, *GIVEN, "--max-batch", "2"])
        for flags in [["--max-batch", "1"], ["--option", "max_batch_size=1"]]:
            self.assert_exits(1, ["run", *CAFFE2, *GIVEN, *flags], "'x' has a batch of 2")

    def test_a_list_of_ids_may_be_longer_than_the_batch(self):
        lookup = Op("SparseLengthsSum", ["table", "ids", "lengths"], ["y"])
        self.write("net.pb", caffe2_net([lookup], ["ids", "lengths"], ["y"]))
        self.write("init.pb", caffe2_init_net({"table": X}))
        self.write("in/input_0.npy", Tensor([3], [0, 1, 1], "int64"))
        self.write("in/input_1.npy", Tensor([2], [1, 2], "int32"))
        words = [*CAFFE2, "--input-dir", "in", "--max-batch"]
        self.assert_computes([*words, "2"], Tensor([2, 3], [1, 2, 3, 8, 0, 4]))
        self.assert_exits(1, ["run", *words, "1"], "'lengths' has a batch of 2")

    def test_a_block_that_matches_nothing_gets_a_warning(self):
        last = len(CAFFE2_OPS) - 1
        for model in BOTH:
            flags = ["--block", f"0, {last} - 9,7-8", "--block-op", "Tanh, relu "]
            result = self.execute("run", *model, *GIVEN, *flags)
            self.assertEqual(result.returncode, 0)
            self.assertEqual(
                result.stderr.splitlines(),
                [
                    f"nettransform: warning: {entry} matches no op"
                    for entry in ["--block 7-8", "--block-op relu"]
                ],
            )
