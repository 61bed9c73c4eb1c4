"""`nettransform inspect`, and how every command prints the names in a file."""

from command_case import BOTH, CAFFE2, CAFFE2_OPS, ONNX, ONNX_OPS, WEIGHTS, CommandCase
from files import Op, Port, caffe2_net, onnx_model


class Inspect(CommandCase):
    def test_onnx(self):
        self.assertEqual(
            self.json("inspect", *ONNX),
            {
                "format": "onnx",
                "name": "sample",
                "opsets": [{"domain": "ai.onnx", "version": 17}],
                "inputs": [{"name": "x", "type": "float32", "shape": ["n", 3]}],
                "outputs": [{"name": "y", "type": "float32", "shape": ["n", 2]}],
                "ops": 4,
                "op_types": {"Gemm": 1, "Relu": 1, "Sub": 1, "Tanh": 1},
                "unsupported_ops": [],
                "partitions": [],
                "weights": 2,
                "weight_bytes": 32,
                "quantized_weights": [],
            },
        )
        page = self.text("inspect", *ONNX)
        self.assert_says(page, "ONNX", "ai.onnx 17", "x: float32 [n,3]", "1 Gemm", "2 tensors, 32 bytes")

    def test_caffe2(self):
        answer = self.json("inspect", *CAFFE2)
        self.assertEqual(answer["format"], "caffe2")
        self.assertEqual(answer["inputs"], [{"name": "x", "type": None, "shape": None}])
        self.assertEqual((answer["weights"], answer["weight_bytes"]), (2, 32))

    def test_caffe2_without_its_init_net(self):
        self.assertEqual([port["name"] for port in self.json("inspect", "net.pb")["inputs"]], ["x", "W", "b"])
        self.assertIn("--init", self.text("inspect", "net.pb"))

    def test_caffe2_that_declares_no_inputs(self):
        self.write("net.pb", caffe2_net(CAFFE2_OPS, [], ["y"]))
        self.assertEqual([port["name"] for port in self.json("inspect", *CAFFE2)["inputs"]], ["x"])

    def test_an_initializer_is_no_input(self):
        inputs = [Port("W", [2, 3]), Port("x", ["n", 3])]
        self.write("model.onnx", onnx_model(ONNX_OPS, inputs, [Port("y", ["n", 2])], WEIGHTS))
        self.assertEqual([port["name"] for port in self.json("inspect", *ONNX)["inputs"]], ["x"])

    def test_a_saved_cut(self):
        for model in BOTH:
            self.text("transform", *model, "--shape", "x:rows,3", "--block", "1", "-o", "cut")
            answer = self.json("inspect", "cut", *model[1:])
            self.assertEqual(
                [(p["backend"], p["ops"]) for p in answer["partitions"]], [("cpu", [0]), ("cpu", [2, 3])]
            )
            self.assertEqual(answer["op_types"], self.json("inspect", *model)["op_types"])
            self.assertEqual(answer["inputs"], [{"name": "x", "type": "float32", "shape": ["rows", 3]}])
            self.assertIn("1 on cpu: 1 Relu, 1 Sub", self.text("inspect", "cut", *model[1:]))

    def test_long_lists_are_cut_short(self):
        names = [f"x{i}" for i in range(500)]
        self.write("net.pb", caffe2_net([Op("Sum", names, ["y"])], names, ["y"]))
        page = self.text("inspect", "net.pb")
        self.assertLess(len(page.splitlines()), 50)
        self.assertIn("476 more", page)
        self.assertEqual(len(self.json("inspect", "net.pb")["inputs"]), 500)


class OddNames(CommandCase):
    # Quotes, controls, a stray byte, an overlong slash, a surrogate and a character that is cut short.
    NAME = 'a"b\\c\n\x1b[2J\x9b%s é😀\udcff\udcc0\udcaf\udced\udca0\udc80\udce2\udc82'
    IN_JSON = 'a"b\\c\n\x1b[2J\x9b%s é😀' + "\ufffd" * 8
    ON_TERMINAL = r'a"b\c\x0a\x1b[2J\xc2\x9b%s é😀\xff\xc0\xaf\xed\xa0\x80\xe2\x82'

    def setUp(self):
        super().setUp()
        ops = [Op("Relu", ["x"], [self.NAME])]
        self.write("model.onnx", onnx_model(ops, [Port("x", [2, 3])], [Port(self.NAME, [2, 3])]))

    def test_json_stays_valid(self):
        self.assertEqual(self.json("inspect", *ONNX)["outputs"][0]["name"], self.IN_JSON)
        self.assertEqual(self.json("transform", *ONNX)["partitions"][0]["outputs"], [self.IN_JSON])
        self.assertEqual(self.json("run", *ONNX, "--input", "x=x.npy")["outputs"][0]["name"], self.IN_JSON)

    def test_text_is_escaped(self):
        for words in [["inspect"], ["transform"], ["run", "--input", "x=x.npy"]]:
            self.assertIn(self.ON_TERMINAL, self.text(*words, *ONNX))

    def test_messages_are_escaped(self):
        self.write("model.onnx", onnx_model([Op("Relu", [self.NAME], ["y"])], [], [Port("y", [1])]))
        self.assert_exits(1, ["inspect", *ONNX], self.ON_TERMINAL)
