"""Core operators with drawn shapes and attributes, against ONNX Runtime."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.random import Generator
from onnx import helper, numpy_helper

import harness
from harness import Array

DRAWS = 150  # nodes in each model


@dataclass
class Draw:
    op: str
    inputs: list[Array]
    constants: list[Array] = field(default_factory=list)  # the operands after those
    attributes: dict[str, Any] = field(default_factory=dict)
    n_outputs: int = 1


def floats(rng: Generator, shape: Any) -> Array:
    return np.asarray(rng.standard_normal(tuple(shape)), np.float32)


def any_shape(rng: Generator) -> Array:
    return rng.integers(1, 6, rng.integers(1, 5))


def some_axes(rng: Generator, rank: int) -> Array:
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)]
    return axes - rank * rng.integers(0, 2, len(axes))


def narrowed(rng: Generator, shape: Array) -> Array:
    """A shape that broadcasts to the given one."""
    tail = shape[rng.integers(0, len(shape) + 1) :]
    return np.where(rng.random(len(tail)) < 0.4, 1, tail)


def switches(rng: Generator, *names: str) -> dict[str, Any]:
    return {name: int(rng.integers(2)) for name in names}


def window(rng: Generator) -> tuple[Array, dict[str, Any]]:
    """Spatial sizes and attributes. ONNX Runtime wants pads below the kernel, and SAME without gaps."""
    rank = rng.integers(1, 4)
    kernel = rng.integers(1, 4, rank)
    if rng.random() < 0.3:
        dilations = np.ones(rank, int)
        lists = {"strides": rng.integers(1, kernel + 1)}
        attributes = {"auto_pad": str(rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))}
    else:
        dilations = rng.integers(1, 3, rank)
        pads = rng.integers(0, np.tile(kernel, 2))
        lists = {"strides": rng.integers(1, 4, rank), "dilations": dilations, "pads": pads}
        attributes = {}
    sizes = (kernel - 1) * dilations + rng.integers(1, 6, rank)
    lists["kernel_shape"] = kernel
    return sizes, attributes | {name: items.tolist() for name, items in lists.items()}


def conv(rng: Generator) -> Draw:
    sizes, attributes = window(rng)
    batch, groups, channels, filters = (int(size) for size in rng.integers(1, 4, 4))
    x = floats(rng, [batch, groups * channels, *sizes])
    w = floats(rng, [groups * filters, channels, *attributes["kernel_shape"]])
    bias = [floats(rng, [groups * filters])] if rng.integers(2) else []
    return Draw("Conv", [x], [w, *bias], attributes | {"group": groups})


def conv_transpose(rng: Generator) -> Draw:
    sizes, attributes = window(rng)
    if "pads" in attributes:
        attributes["output_padding"] = rng.integers(0, attributes["strides"]).tolist()
    batch, groups, channels, filters = (int(size) for size in rng.integers(1, 4, 4))
    x = floats(rng, [batch, groups * channels, *sizes])
    w = floats(rng, [groups * channels, filters, *attributes["kernel_shape"]])
    bias = [floats(rng, [groups * filters])] if rng.integers(2) else []
    return Draw("ConvTranspose", [x], [w, *bias], attributes | {"group": groups})


def top_k(rng: Generator) -> Draw:
    shape = 3 * any_shape(rng)[:3]
    axis = int(some_axes(rng, len(shape))[0])
    with_ties = np.round(2 * floats(rng, shape))
    return Draw(
        "TopK",
        [with_ties],
        [rng.integers(1, shape[axis] + 1, 1)],
        switches(rng, "largest") | {"axis": axis},
        2,
    )


def max_pool(rng: Generator) -> Draw:
    sizes, attributes = window(rng)
    attributes |= switches(rng, "ceil_mode", "storage_order")
    return Draw("MaxPool", [floats(rng, [2, 3, *sizes])], [], attributes, int(rng.integers(1, 3)))


def average_pool(rng: Generator) -> Draw:
    sizes, attributes = window(rng)
    attributes |= switches(rng, "ceil_mode", "count_include_pad")
    return Draw("AveragePool", [floats(rng, [2, 3, *sizes])], [], attributes)


def slicing(rng: Generator) -> Draw:
    shape = any_shape(rng)
    axes = some_axes(rng, len(shape))
    starts, ends = rng.integers(-7, 8, (2, len(axes)))
    steps = rng.choice([-3, -2, -1, 1, 1, 2, 3], len(axes))
    ends = np.where(rng.random(len(axes)) < 0.4, np.sign(steps) * (2**63 - 1), ends)
    return Draw("Slice", [floats(rng, shape)], [starts, ends, axes, steps])


def pad(rng: Generator) -> Draw:
    shape = any_shape(rng)
    axes = some_axes(rng, len(shape))
    pads = rng.integers(0, np.tile(shape[axes], 2))
    mode = str(rng.choice(["constant", "reflect", "edge", "wrap"]))
    return Draw("Pad", [floats(rng, shape)], [pads, floats(rng, []), axes], {"mode": mode})


def transpose(rng: Generator) -> Draw:
    shape = any_shape(rng)
    return Draw("Transpose", [floats(rng, shape)], [], {"perm": rng.permutation(len(shape)).tolist()})


def reduction(rng: Generator) -> Draw:
    shape = any_shape(rng)
    op = "Reduce" + str(rng.choice(["Sum", "Mean", "Max", "Min", "Prod"]))
    return Draw(op, [floats(rng, shape)], [some_axes(rng, len(shape))], switches(rng, "keepdims"))


def along_an_axis(rng: Generator) -> Draw:
    shape = any_shape(rng)
    op = str(rng.choice(["Softmax", "LogSoftmax", "ArgMax", "ArgMin", "Flatten"]))
    return Draw(op, [floats(rng, shape)], [], {"axis": int(some_axes(rng, len(shape))[0])})


def broadcast(rng: Generator) -> Draw:
    shape = any_shape(rng)
    op = str(rng.choice(["Add", "Sub", "Mul", "Div", "Less", "Max", "Min", "Sum", "Mean"]))
    count = rng.integers(1, 4) if op in ("Max", "Min", "Sum") else 2
    return Draw(op, [floats(rng, narrowed(rng, shape)) for _ in range(count)])


def matmul(rng: Generator) -> Draw:
    batch = any_shape(rng)
    rows, depth, columns = rng.integers(1, 6, 3)
    a = [*narrowed(rng, batch), rows, depth] if rng.random() < 0.8 else [depth]
    b = [*narrowed(rng, batch), depth, columns] if rng.random() < 0.8 else [depth]
    return Draw("MatMul", [floats(rng, a), floats(rng, b)])


def gemm(rng: Generator) -> Draw:
    rows, depth, columns = rng.integers(1, 6, 3)
    attributes = switches(rng, "transA", "transB") | {"alpha": rng.random(), "beta": rng.random()}
    a = floats(rng, [depth, rows] if attributes["transA"] else [rows, depth])
    b = floats(rng, [columns, depth] if attributes["transB"] else [depth, columns])
    return Draw("Gemm", [a], [b, floats(rng, narrowed(rng, np.array([rows, columns])))], attributes)


def make_model(draws: list[Draw], is_symbolic: bool) -> tuple[onnx.ModelProto, dict[str, Array]]:
    graph = onnx.GraphProto(name="draws")
    feeds = {}
    for number, draw in enumerate(draws):
        names = [f"x{number}_{index}" for index in range(len(draw.inputs) + len(draw.constants))]
        for name, value in zip(names, draw.inputs):
            dims = [f"{name}_{axis}" for axis in range(value.ndim)] if is_symbolic else value.shape
            graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims))
            feeds[name] = value
        for name, value in zip(names[len(draw.inputs) :], draw.constants):
            graph.initializer.append(numpy_helper.from_array(value, name))
        outputs = [f"y{number}_{index}" for index in range(draw.n_outputs)]
        graph.node.append(helper.make_node(draw.op, names, outputs, **draw.attributes))
        graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10), feeds


FAMILIES = [conv, max_pool, average_pool, slicing, pad, transpose, reduction, along_an_axis]
FAMILIES += [broadcast, matmul, gemm, conv_transpose, top_k]


@pytest.mark.parametrize("is_symbolic", [False, True], ids=["static", "symbolic"])
@pytest.mark.parametrize("family", FAMILIES)
def test_drawn_nodes(family: Callable[[Generator], Draw], is_symbolic: bool, tmp_path: Path) -> None:
    rng = np.random.default_rng(int(is_symbolic))
    draws = [family(rng) for _ in range(DRAWS)]
    model, feeds = make_model(draws, is_symbolic)
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(path, options).run(None, feeds)

    labels = [
        f"{draw.op} of {[x.shape for x in draw.inputs]} with {draw.attributes}"
        for draw in draws
        for _ in range(draw.n_outputs)
    ]
    for flags in ([], ["--reference"]):
        actual = harness.run(path, feeds, *flags)
        assert len(actual) == len(expected)
        for got, wanted, label in zip(actual, expected, labels):
            harness.assert_close(got, wanted, f"{label} {flags}")
