"""`verify`, on an accelerator that is faulty on purpose; see tests/verify/faulty_plugin.c."""

from __future__ import annotations

import json
import os
import shlex
import struct
from pathlib import Path
from typing import Any

from command_case import BOTH, CAFFE2, ONNX, CommandCase
from files import Op, Port, Tensor, caffe2_init_net, caffe2_net, onnx_model

PLUGIN = str(Path(os.environ["FAULTY_PLUGIN"]).resolve())
LENGTH = 200


def card(flaws: str = "") -> list[str]:
    return ["--backend", f"{PLUGIN}:{flaws}" if flaws else PLUGIN]


def places(found: Any) -> list[list[int]]:
    return [[op["net_pos"] for op in fault["ops"]] for fault in found["faults"]]


class Verify(CommandCase):
    def write_nets(self, ops: list[Op], weights: dict[str, Tensor] | None = None) -> list[list[str]]:
        """The same ops in both formats, from x to y."""
        weights = weights or {"one": Tensor([1], [1])}
        self.write("model.onnx", onnx_model(ops, [Port("x", ["n", 3])], [Port("y", ["n", 3])], weights))
        self.write("net.pb", caffe2_net(ops, ["x", *weights], ["y"]))
        self.write("init.pb", caffe2_init_net(weights))
        return [[*net, "--input", "x=x.npy"] for net in BOTH]

    def write_chain(self) -> list[list[str]]:
        """Each op multiplies by 1, so y is x, and an error reaches it unchanged."""
        names = ["x", *(f"v{i}" for i in range(1, LENGTH)), "y"]
        return self.write_nets([Op("Mul", [a, "one"], [b]) for a, b in zip(names, names[1:])])

    def failing(self, *words: str) -> Any:
        result = self.execute(words[0], "--json", *words[1:])
        self.assertEqual((result.returncode, result.stderr), (1, ""), words)
        found = json.loads(result.stdout)
        self.assertEqual(found["result"], "failed")
        return found

    def find(self, *words: str) -> Any:
        """Also runs each reproducer's command, and the net with the blocklist."""
        found = self.failing("verify", *words, "--reproducer-dir", "my faults")
        for fault in found["faults"]:
            self.assertTrue(fault["reproducer"]["reproduces"])
            again = self.failing(*shlex.split(fault["reproducer"]["command"])[1:])
            self.assertEqual(
                (again["faults"][0]["ops"], again["faults"][0]["kind"]), (fault["ops"], fault["kind"])
            )
            self.assertLessEqual(again["offloaded_ops"], len(fault["ops"]))
        if found["passes_blocked"]:
            self.assertEqual(self.json("verify", *words, "--block", found["block"])["result"], "passed")
        return found

    def test_a_right_net_passes_in_one_run_of_each_kind(self) -> None:
        for net in BOTH:
            for backend in ([], card()):
                found = self.json("verify", *net, *backend, "--shape", "x:2,3")
                self.assertEqual((found["result"], found["runs"], found["reference_runs"]), ("passed", 1, 1))
                self.assertEqual([(d["name"], d["count"]) for d in found["outputs"]], [("y", 4)])
        self.assert_says(self.text("verify", *ONNX), "Every op is on cpu", "y: matches", "Passed")

    def test_one_wrong_op_among_many_is_found_in_few_runs(self) -> None:
        for net in self.write_chain():
            found = self.find(*net, *card("wrong=57"))
            self.assertEqual((places(found), found["block"], found["passes_blocked"]), ([[57]], "57", True))
            self.assertEqual((found["faults"][0]["kind"], found["faults"][0]["backend"]), ("alone", "faulty"))
            self.assertLessEqual(found["runs"], LENGTH.bit_length() + 6)
            self.assertEqual(found["reference_runs"], 1)
            (y,) = found["outputs"]
            self.assertEqual((y["mismatched"], y["max_absolute"], y["max_relative"]), (1, 1, 0.5))
            self.assertEqual((y["max_absolute_at"], y["max_relative_at"]), ("[1,2]", "[1,2]"))
            self.assertIn(struct.pack("<6f", 1, 2, 3, 4, 0, 2), self.read("my faults/fault_1/output_0.pb"))

    def test_the_first_and_last_ops_and_a_nan_are_found(self) -> None:
        for net in self.write_chain():
            found = self.find(*net, *card("wrong=0+199,nan=100"))
            self.assertEqual((places(found), found["block"]), ([[0], [100], [199]], "0,100,199"))
            self.assertEqual(found["outputs"][0]["max_absolute"], "Infinity")
            self.assertTrue(found["passes_blocked"])

    def test_the_search_stops_at_its_limit(self) -> None:
        net = self.write_chain()[0]
        found = self.find(*net, *card("wrong=5+6+90"), "--max-faults", "2")
        self.assertEqual(
            (found["block"], found["has_more_faults"], found["passes_blocked"]), ("5-6", True, False)
        )
        self.assertEqual(self.failing("verify", *net, *card("wrong=5"), "--max-faults", "0")["runs"], 1)

    def test_a_fault_of_fusion_is_kept_and_stripped_of_bystanders(self) -> None:
        ops = [
            Op("Mul", ["x", "one"], ["a"]),
            Op("Tanh", ["a"], ["b"]),
            Op("Sigmoid", ["a"], ["c"]),
            Op("Relu", ["b"], ["d"]),
            Op("Add", ["c", "d"], ["y"]),
        ]
        for net in self.write_nets(ops):
            found = self.find(*net, *card("fused=Relu"))
            self.assertEqual((places(found), found["faults"][0]["kind"]), ([[1, 3]], "fused"))
            self.assertEqual((found["block"], found["passes_blocked"]), ("3", True))

    def test_small_errors_that_add_up_are_told_apart_and_may_be_allowed(self) -> None:
        """The element 4 may be off by 1e-4 * (1 + 4), which takes five errors of 3e-5 * 4."""
        self.write("x.npy", Tensor([1, 3], [1, 1, 4]))
        for net in self.write_chain():
            words = [*net, *card("drifting=Mul")]
            found = self.find(*words, "--max-faults", "1")
            self.assertEqual((places(found), found["faults"][0]["kind"]), ([[0, 1, 2, 3, 4]], "accumulated"))
            self.text("verify", *words, "--tolerance-scale", "100")
            self.text("verify", *words, "--rtol", "0.007")
            self.text("verify", *words, "--atol", "0.025")
            self.failing("verify", *words, "--rtol", "0.005", "--max-faults", "0")

    def test_an_error_that_a_host_op_magnifies_is_the_backends(self) -> None:
        ops = [Op("Mul", ["x", "one"], ["a"]), Op("Sub", ["a", "x"], ["b"]), Op("Mul", ["b", "big"], ["y"])]
        for net in self.write_nets(ops, {"one": Tensor([1], [1]), "big": Tensor([1], [1000])}):
            found = self.find(*net, *card("drifting=0"), "--block", "1-2", "--atol", "0.001")
            self.assertEqual((places(found), found["faults"][0]["backend"]), ([[0, 1, 2]], "faulty"))
            self.assertEqual((found["block"], found["passes_blocked"]), ("0", True))

    def test_a_failing_run_or_compile_is_traced_to_its_op(self) -> None:
        for net in self.write_chain():
            for flaw, message in (("failing", "the device hung"), ("broken", "the compiler gave up")):
                found = self.find(*net, *card(f"{flaw}=120,wrong=130"))
                self.assertEqual((places(found), found["passes_blocked"]), ([[120], [130]], True))
                self.assertIn(message, found["failure"])
                self.assertIn(message, found["faults"][0]["failure"])
                self.assertEqual(found["fails_to_compile"], flaw == "broken")

    def test_a_fault_of_cpu_gets_no_blocklist(self) -> None:
        """With no tolerance, cpu's fast Tanh differs from the C library's."""
        self.write("x.npy", Tensor([100, 3], [i / 97 for i in range(300)]))
        for net in self.write_nets([Op("Mul", ["x", "one"], ["a"]), Op("Tanh", ["a"], ["y"])]):
            words = [*net, *card(), "--block", "1", "--atol", "0"]
            found = self.find(*words)
            self.assertEqual(
                (places(found), found["faults"][0]["backend"], found["block"]), ([[1]], "cpu", None)
            )
            self.assert_says(
                self.execute("verify", *words).stdout, "on cpu: op 1 (Tanh)", "no blocklist avoids"
            )

    def test_the_blocklist_adds_to_the_users(self) -> None:
        for net in self.write_chain():
            found = self.find(*net, *card("wrong=3+9"), "--block", "3", "--require", "faulty")
            self.assertEqual((found["block"], found["passes_blocked"]), ("9", True))

    def test_a_saved_cut_is_verified_as_saved_or_cut_afresh(self) -> None:
        for net in BOTH:
            self.text("transform", *net, *card(), "--shape", "x:2,3", "--block", "1", "-o", "cut")
            words = ["cut", *net[1:], *card("wrong=Tanh"), "--input", "x=x.npy"]
            self.assertEqual(self.json("verify", *words, "--as-saved")["offloaded_ops"], 3)
            self.assertEqual(places(self.find(*words)), [[1]])
            found = self.failing("verify", "cut", *net[1:], *card("wrong=Sub"), "--as-saved")
            self.assertEqual(places(found), [[3]])

    def test_float16_inputs_show_their_error_and_blame_no_backend(self) -> None:
        """float16 has only even numbers from 2048 on."""
        self.write("x.npy", Tensor([1, 3], [1, 2049, 3]))
        for net in self.write_nets([Op("Mul", ["x", "one"], ["y"])]):
            for option in ("merge", "enforce"):
                words = [*net, "--option", f"{option}_fp32_inputs_into_fp16=1"]
                found = self.json("verify", *words, *card())
                self.assertEqual((found["result"], found["outputs"][0]["max_absolute"]), ("passed", 0))
                (added,) = found["fp16_errors"]
                self.assertEqual((added["max_absolute"], added["max_absolute_at"]), (1, "[0,1]"))
                self.assertEqual(places(self.find(*words, *card("wrong=0"))), [[0]])

    def test_the_ops_after_a_random_one_are_still_compared(self) -> None:
        ops = [Op("RandomUniformLike", ["x"], ["a"]), Op("Add", ["a", "x"], ["y"])]
        net = self.write_nets(ops)[0]
        found = self.json("verify", *net, *card())
        self.assertEqual(([op["net_pos"] for op in found["random_ops"]], len(found["outputs"])), ([0], 1))
        found = self.find(*net, *card("wrong=Add"))
        self.assertEqual((places(found), found["passes_blocked"]), ([[1]], True))
        net = self.write_nets([Op("RandomUniformLike", ["x"], ["y"])])[0]
        self.assert_says(self.text("verify", *net), "Random, so not compared", "no output could be compared")

    def test_integers_must_be_exact_and_a_nan_may_be_right(self) -> None:
        ports = [Port("x", [1], "int64")], [Port("y", [1], "int64")]
        self.write("big.onnx", onnx_model([Op("Abs", ["x"], ["y"])], *ports))
        words = ["big.onnx", "--input", "x=" + self.write("big.npy", Tensor([1], [2**60], "int64"))]
        self.assertEqual(places(self.find(*words, *card("wrong=Abs"), "--rtol", "1")), [[0]])
        self.write("x.npy", Tensor([1, 3], [-1, 0, 1]))
        self.text("verify", *self.write_nets([Op("Log", ["x"], ["y"])])[0], *card())

    def test_a_size_computed_from_shapes_is_a_constant_of_the_reproducer(self) -> None:
        ops = [Op("Shape", ["x"], ["s"]), Op("Relu", ["x"], ["a"]), Op("Reshape", ["a", "s"], ["y"])]
        net = self.write_nets(ops)[0]
        self.assertEqual(places(self.find(*net, *card("wrong=Reshape"), "--bound", "n=4")), [[2]])

    def test_a_wrong_op_on_shapes_is_found_alone_and_after_another_fault(self) -> None:
        ops = [
            Op("Relu", ["x"], ["a"]),
            Op("Shape", ["a"], ["s"]),
            Op("Abs", ["s"], ["t"]),
            Op("Cast", ["t"], ["u"], {"to": 1}),
            Op("ReduceMax", ["u"], ["most"]),
            Op("Add", ["a", "most"], ["y"]),
        ]
        found = self.find(*self.write_nets(ops)[0], *card("wrong=0+2"), "--bound", "n=4")
        self.assertEqual((places(found), found["passes_blocked"]), ([[0], [2]], True))

    def test_a_reproducer_replaces_an_earlier_one_with_more_inputs(self) -> None:
        for flaw in ("wrong=Sub", "wrong=Tanh"):
            self.assertEqual(len(self.find(*CAFFE2, "--input", "x=x.npy", *card(flaw))["faults"]), 1)

    def test_the_text_names_the_op_the_command_and_the_blocklist(self) -> None:
        words = ["verify", *ONNX, "--input", "x=x.npy", *card("wrong=Tanh"), "--reproducer-dir"]
        self.assert_says(
            self.execute(*words, "out").stdout,
            "y: WRONG in 1 of 4; largest error 1 at [1,1]",
            "Fault 1, on faulty: op 1 (Tanh)",
            "Reproduce it: nettransform verify --input-dir out/fault_1",
            "passed: --block 1\n",
        )
        self.assert_says(self.execute(*words, "x.npy").stdout, "There is no reproducer: x.npy", "--block 1\n")

    def test_bad_flags_and_inputs_are_refused(self) -> None:
        for flag, value in (
            ("--atol", "-1"),
            ("--rtol", "nan"),
            ("--tolerance-scale", "0"),
            ("--max-faults", "x"),
        ):
            self.assert_exits(2, ["verify", *ONNX, flag, value], flag)
        self.assert_exits(2, ["verify", *ONNX, "--reference"], "nothing to compare")
        self.assert_exits(2, ["verify", *ONNX, "--as-saved", "--block", "1"], "--as-saved")
        ops = [Op("Gather", ["x", "at"], ["y"])]
        self.write(
            "model.onnx",
            onnx_model(ops, [Port("x", [2])], [Port("y", [1])], {"at": Tensor([1], [5], "int64")}),
        )
        self.assert_exits(1, ["verify", *ONNX], "Gather")
