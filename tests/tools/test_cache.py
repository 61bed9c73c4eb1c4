"""Compiling on a machine with no device, and running on one with no compiler."""

from __future__ import annotations

import hashlib
import os
import struct
from pathlib import Path

from command_case import BOTH, ONNX, CommandCase, Y
from files import Op, Port, Tensor, fields, onnx_node, onnx_value_info, operator, tensor_proto

PLUGIN = Path(os.environ["SAVING_PLUGIN"]).resolve()
SHAPES = ["--shape", "x:n,3", "--bound", "n=8", "--block-op", "Tanh"]


def on(machine: str, *arguments: str) -> list[str]:
    return ["--backend", f"{PLUGIN}:{','.join([f'machine={machine}', *arguments])}"]


def build(model: list[str], *arguments: str) -> list[str]:
    return ["transform", *model, *SHAPES, *on("build", *arguments), "--cache-dir", "built/programs"]


def serve(model: list[str], *arguments: str, x: str = "x.npy") -> list[str]:
    cache = ["--cache-dir", "built/programs", "--cache-mode", "load_only"]
    return [*model, *SHAPES, *on("server", *arguments), *cache, "--input", f"x={x}"]


def model_with_branches(weight: float) -> bytes:
    """y = x + weight, by either branch of an If, which holds the weight."""

    def branch(name: str) -> bytes:
        graph = (
            fields(1, onnx_node(Op("Add", ["x", f"{name}_w"], [f"{name}_y"])))
            + fields(2, name)
            + fields(5, tensor_proto(Tensor([1], [weight]), f"{name}_w"))
            + fields(12, onnx_value_info(Port(f"{name}_y", [1])))
        )
        return fields(1, name) + fields(6, graph) + fields(20, 5)

    choice = operator(Op("If", ["flag"], ["y"]), [branch("then_branch"), branch("else_branch")])
    graph = (
        fields(1, onnx_node(Op("Cast", ["x"], ["flag"], {"to": 9})), choice)
        + fields(2, "branches")
        + fields(11, onnx_value_info(Port("x", [1])))
        + fields(12, onnx_value_info(Port("y", [1])))
    )
    return fields(1, 8) + fields(7, graph) + fields(8, fields(1, "") + fields(2, 17))


class Cache(CommandCase):
    def entries(self) -> list[Path]:
        return sorted((self.folder / "built/programs").iterdir())

    def test_a_server_runs_what_was_built(self) -> None:
        for model in BOTH:
            self.assert_exits(1, ["run", *serve(model)], "load_only", "no such entry")
            self.assert_says(self.text(*build(model), "--compile"), "Compiled into built/programs")
            self.assert_computes(serve(model))
        # Gemm and FC differ, but the partition of Relu and Sub is the same in both formats.
        self.assertEqual(len(self.entries()), 3)

    def test_a_saved_cut_finds_the_same_programs(self) -> None:
        report = self.json(*build(ONNX), "--compile", "-o", "cut.onnx")
        self.assertEqual(report["cache_dir"], "built/programs")
        self.assert_computes(serve(["cut.onnx"]))

    def test_only_options_that_shape_a_program_are_in_the_key(self) -> None:
        self.text(*build(ONNX, "level=2"), "--compile")
        self.assert_computes(serve(ONNX, "level=2", "card=3"))
        self.assert_exits(1, ["run", *serve(ONNX, "level=3")], "no such entry")

    def test_nested_graphs_are_in_the_key(self) -> None:
        for weight, count in [(1, 1), (1, 1), (2, 2)]:
            model = self.write("if.onnx", model_with_branches(weight))
            report = self.json("transform", model, *on("build"), "--cache-dir", "built/programs", "--compile")
            self.assertEqual((report["host_ops"], len(self.entries())), ([], count))

    def test_fixed_shapes_are_built_for_the_listed_sizes(self) -> None:
        self.text(*build(ONNX, "shapes=fixed"), "--compile-for", "n=1", "--compile-for", "n=2")
        self.assertEqual(len(self.entries()), 4)
        self.assert_computes(serve(ONNX, "shapes=fixed"))
        one = self.write("one.npy", Tensor([1, 3], [1, 2, 3]))
        self.assert_computes(serve(ONNX, "shapes=fixed", x=one), Tensor([1, 2], Y.values[:2]))
        eight = self.write("eight.npy", Tensor([8, 3], [0] * 24))
        self.assert_exits(1, ["run", *serve(ONNX, "shapes=fixed", x=eight)], "no such entry")

    def test_fixed_shapes_are_built_for_the_bounds_by_default(self) -> None:
        self.text(*build(ONNX, "shapes=fixed"), "--compile")
        eight = self.write("eight.npy", Tensor([8, 3], [1, 2, 3] * 8))
        self.assert_computes(serve(ONNX, "shapes=fixed", x=eight), Tensor([8, 2], [*Y.values[:2]] * 8))
        unbounded = ["transform", *ONNX, *on("build", "shapes=fixed"), "--cache-dir", "other", "--compile"]
        self.assert_exits(1, unbounded, "--compile-for n=N")

    def test_an_entry_is_laid_out_as_documented(self) -> None:
        self.text(*build(ONNX, "level=25"), "--compile")
        entry = self.entries()[0]
        digests = bytes.fromhex(entry.stem) + hashlib.sha256(b"25").digest()
        self.assertEqual(
            entry.read_bytes(), b"NTPROGRM" + struct.pack("<QQ", 1, 2) + digests + bytes(40) + b"25"
        )

    def test_a_folder_that_cannot_be_written(self) -> None:
        words = [*ONNX, *on("both"), "--cache-dir", "x.npy/programs"]
        self.assert_exits(1, ["transform", *words, "--compile", "-o", "cut.onnx"], "can't create the folder")
        self.assertFalse((self.folder / "cut.onnx").exists())
        result = self.execute("run", *words, "--input", "x=x.npy")
        self.assertEqual(result.returncode, 0)
        self.assert_says(result.stderr, "warning: can't save the compiled program")

    def test_bad_flags(self) -> None:
        self.assert_exits(2, ["transform", *ONNX, "--compile"], "--cache-dir")
        self.assert_exits(1, ["transform", *ONNX, "--compile", "--cache-dir", "d"], "nothing to compile")
        self.assert_exits(2, [*build(ONNX), "--compile", "--cache-mode", "load_only"], "load_only")
        for sizes in ["n", "=2", "n=", "n=-1", "n=2,", "n=1,n=2", "n=99999999999999999999"]:
            self.assert_exits(2, [*build(ONNX), "--compile-for", sizes], "SYMBOL=N")
        self.assert_exits(1, [*build(ONNX), "--compile-for", "m=2"], "no input has the symbol 'm'")
        self.assert_exits(1, [*build(ONNX), "--compile-for", "n=9"], "--compile-for n=9")
