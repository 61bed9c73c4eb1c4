"""Bad files, nets, hints and inputs: each gives exit status 1 and a message that names the cause."""

from command_case import BOTH, CAFFE2, ONNX, TAIL, WEIGHTS, CommandCase, X
from files import Op, Port, caffe2_net, npy, onnx_model, zeros

COMMANDS = ["inspect", "transform", "run", "bench"]
GIVEN = ["--input", "x=x.npy"]


class BadFiles(CommandCase):
    def assert_refused(self, name, *phrases):
        """As a model and as an init net."""
        for command in COMMANDS:
            self.assert_exits(1, [command, name, "--json"], name, *phrases)
            self.assert_exits(1, [command, "net.pb", "--init", name], name, *phrases)

    def test_missing(self):
        self.assert_refused("absent.onnx", "No such file")

    def test_a_folder(self):
        (self.folder / "models").mkdir()
        self.assert_refused("models")

    def test_empty(self):
        self.assert_refused(self.write("nothing.pb", b""), "empty")

    def test_truncated(self):
        for name in ["model.onnx", "net.pb", "init.pb"]:
            content = self.read(name)
            for size in [len(content) // 2, len(content) - 1]:
                partial = self.write("partial.pb", content[:size])
                if name == "model.onnx":  # as an init net, its format is the first thing wrong with it
                    self.assert_exits(1, ["run", partial], partial, "truncated")
                else:
                    self.assert_refused(partial, "truncated")

    def test_foreign(self):
        for content in [
            b"Dear reader,\nthis is a letter.\n",
            b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
            npy(X),
        ]:
            self.assert_refused(self.write("other.bin", content), "Caffe2")

    def test_an_init_net_goes_only_with_a_caffe2_net(self):
        self.assert_exits(1, ["inspect", *ONNX, "--init", "init.pb"], "model.onnx", "init net")
        self.assert_exits(1, ["inspect", "net.pb", "--init", "model.onnx"], "model.onnx", "ONNX")


class BadNets(CommandCase):
    def assert_refused(self, ops, onnx_phrases, caffe2_phrases):
        self.write("model.onnx", onnx_model(ops, [Port("x", [2, 3])], [Port("y", [2, 3])]))
        self.write("net.pb", caffe2_net(ops, ["x"], ["y"]))
        for words in [["inspect"], ["transform"], ["run"], ["run", *GIVEN], ["bench", *GIVEN]]:
            self.assert_exits(1, [*words, *ONNX], *onnx_phrases)
            self.assert_exits(1, [*words, *CAFFE2], *caffe2_phrases)

    def test_a_cycle(self):
        """Caffe2's ops run in the order given, so there a cycle is a name read before it is written."""
        ops = [Op("Add", ["x", "later"], ["y"]), Op("Relu", ["y"], ["later"])]
        self.assert_refused(ops, ["cycle"], ["'later'"])

    def test_an_undefined_input(self):
        self.assert_refused([Op("Add", ["x", "ghost"], ["y"])], ["'ghost'", "Add"], ["'ghost'", "Add"])

    def test_an_undefined_output(self):
        self.assert_refused([Op("Relu", ["x"], ["z"])], ["'y'"], ["'y'"])


class BadHints(CommandCase):
    def assert_refused(self, model, hint, *phrases):
        for command in ["transform", "run", "bench"]:
            self.assert_exits(1, [command, *model, "--shape", hint], *phrases)

    def test_against_a_declaration(self):
        self.assert_refused(ONNX, "x:2,4", "'x'", "4", "3")
        self.assert_refused(ONNX, "x:2,3,1", "'x'")
        self.assert_refused(ONNX, "x:2,3,int64", "'x'", "int64", "float32")

    def test_against_an_op(self):
        self.assert_refused(CAFFE2, "x:2,4", "FC", "4", "3")
        self.assert_refused(CAFFE2, "x:2,3,int64", "FC", "int64")

    def test_for_a_name_that_the_net_lacks(self):
        for model in BOTH:
            self.assert_refused(model, "ghost:2,3", "'ghost'")


class BadInputs(CommandCase):
    def assert_refused(self, words, *phrases):
        for command in ["run", "bench"]:
            self.assert_exits(1, [command, *words], *phrases)

    def test_wrong_name(self):
        for model in BOTH:
            self.assert_refused(
                [*model, "--input", "data=x.npy"], "no input called 'data'", "its inputs are: x"
            )
            self.assert_refused([*model, "--input", "dense=x.npy"], "no input called 'dense'")

    def test_wrong_type(self):
        self.write("x.npy", zeros(2, 3, dtype="float64"))
        self.assert_refused(
            [*ONNX, *GIVEN], "'x' has the wrong type", "float32 [n,3]", "x.npy holds float64 [2,3]"
        )
        self.assert_refused([*CAFFE2, *GIVEN], "'x' float64", "float32")
        self.assert_refused([*CAFFE2, *GIVEN, "--shape", "x:2,3"], "'x'", "float64", "float32")

    def test_wrong_shape(self):
        for shape, shown in [((2, 4), "[2,4]"), ((6,), "[6]")]:
            self.write("x.npy", zeros(*shape))
            self.assert_refused([*ONNX, *GIVEN], "'x' has the wrong shape", "[n,3]", shown)
            self.assert_refused([*CAFFE2, *GIVEN], "'x'", "FC", shown)
            self.assert_refused([*CAFFE2, *GIVEN, "--shape", "x:2,3"], "'x'", "[2,3]", shown)

    def test_paths_and_names_may_hold_spaces_and_any_utf8(self):
        x, y, folder = "entr\u00e9e \u65e5\u672c", "la sortie \U0001f600", "mod\u00e8les \u65e5 1"
        ops = [
            Op("Gemm", [x, "W", "b"], ["dense"], {"transB": 1}),
            *TAIL[:-1],
            Op("Sub", ["kept", "dense"], [y]),
        ]
        model = self.write(
            f"{folder}/{y}.onnx", onnx_model(ops, [Port(x, ["n", 3])], [Port(y, ["n", 2])], WEIGHTS)
        )
        given = ["--input", f"{x}={self.write(f'{folder}/{x}.npy', X)}"]
        cut = f"{folder}/coup\u00e9 1.onnx"
        self.text("transform", model, "--shape", f"{x}:2,3", "--option", "external_data=always", "-o", cut)
        self.assert_computes([cut, *given])
        self.assert_says(self.text("run", cut, *given), f"{y}: float32")
        self.assert_exits(1, ["run", cut], f"input '{x}'")

    def test_missing(self):
        self.assert_exits(1, ["run", *ONNX], "input 'x' (float32 [n,3]) is missing", "--input x=FILE")
        self.assert_exits(1, ["run", *CAFFE2], "input 'x'", "is missing")

    def test_given_twice(self):
        self.assert_refused([*ONNX, *GIVEN, *GIVEN], "'x' is given twice")

    def test_bad_files(self):
        self.assert_refused([*ONNX, "--input", "x=absent.npy"], "'x'", "absent.npy", "No such file")
        for content in [b"", npy(X)[:-1], b"1,2,3\n4,0,2\n", self.read("model.onnx")]:
            self.assert_refused([*ONNX, "--input", "x=" + self.write("bad.npy", content)], "'x'", "bad.npy")
